package kernel

import (
	"fmt"

	"github.com/inlay/inlay/internal/raw"
)

// Repeat fills dst with count runs of equal length. Each repeats an element of src, in which they
// lie stride apart. An element has size bytes: 1, 2, 4, 8 or 16. Only the first may lie in dst, at its start.
func Repeat(dst, src []byte, size, run, count, stride int) {
	if size < 1 || size > 16 || size&(size-1) != 0 {
		panic(fmt.Sprintf("kernel: cannot repeat elements of %d bytes", size))
	}
	if run == 0 || count == 0 {
		return
	}
	extent(0).along(count, run*size).along(run, size).along(size, 1).mustFit("dst", len(dst))
	extent(0).along(count, stride*size).along(size, 1).mustFit("src", len(src))
	repeatRuns(dst[:count*run*size], src, size, run, count, stride)
}

func repeatRunsPlain(dst, src []byte, size, run, stride int) {
	switch size {
	case 1:
		repeatElements(dst, src, run, stride)
	case 2:
		repeatElements(raw.As[uint16](dst), raw.As[uint16](src), run, stride)
	case 4:
		repeatElements(raw.As[uint32](dst), raw.As[uint32](src), run, stride)
	case 8:
		repeatElements(raw.As[uint64](dst), raw.As[uint64](src), run, stride)
	default:
		repeatElements(raw.As[[2]uint64](dst), raw.As[[2]uint64](src), run, stride)
	}
}

func repeatElements[T any](dst, src []T, run, stride int) {
	for at := 0; len(dst) > 0; at, dst = at+stride, dst[run:] {
		x, row := src[at], dst[:run]
		for i := range row {
			row[i] = x
		}
	}
}
