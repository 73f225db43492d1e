package kernel

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// CopyStrided copies a block of elements of elemSize bytes (1, 2, 4, 8 or 16) between slices
// that share none of those elements. The loops are given outermost first, with strides in
// elements; no loops at all means one element. A source stride may be zero.
func CopyStrided(dst, src []byte, elemSize int, sizes, dstStrides, srcStrides []int) {
	if elemSize < 1 || elemSize > 16 || elemSize&(elemSize-1) != 0 {
		panic(fmt.Sprintf("kernel: cannot copy elements of %d bytes", elemSize))
	}
	mustMatch("dstStrides", len(dstStrides), len(sizes))
	mustMatch("srcStrides", len(srcStrides), len(sizes))
	var written, read extent
	for d, n := range sizes {
		if n == 0 {
			return
		}
		written, read = written.along(n, dstStrides[d]), read.along(n, srcStrides[d])
	}
	shift := bits.TrailingZeros(uint(elemSize))
	written.mustFit("dst", len(dst)>>shift)
	read.mustFit("src", len(src)>>shift)

	// Adjacent elements at the inside make one run of bytes.
	depth, run := len(sizes), elemSize
	for ; depth > 0; depth-- {
		d := depth - 1
		if sizes[d] > 1 && (dstStrides[d]<<shift != run || srcStrides[d]<<shift != run) {
			break
		}
		run *= sizes[d]
	}
	switch depth {
	case 0:
		copy(dst[:run], src)
	case 1:
		copyPlane(dst, src, run, &copyLoop{size: 1}, &copyLoop{sizes[0], dstStrides[0] << shift, srcStrides[0] << shift})
	default:
		copyNest(dst, src, run, shift, sizes[:depth], dstStrides, srcStrides)
	}
}

// longestCopy is the most elements that are copied in some hundredths of a second, if each misses the cache.
const longestCopy = 1 << 21

// CopyInPieces is CopyStrided that calls between now and then, which may panic to end the copy.
func CopyInPieces(dst, src []byte, elemSize int, sizes, dstStrides, srcStrides []int, between func()) {
	if intmath.Product(sizes) <= longestCopy {
		CopyStrided(dst, src, elemSize, sizes, dstStrides, srcStrides)
		return
	}
	// Halving the longest loop leaves a transposition its blocks.
	d, half := slices.Index(sizes, slices.Max(sizes)), slices.Clone(sizes)
	skip := sizes[d] / 2
	half[d] = skip
	CopyInPieces(dst, src, elemSize, half, dstStrides, srcStrides, between)
	between()
	half[d] = sizes[d] - skip
	CopyInPieces(dst[skip*dstStrides[d]*elemSize:], src[skip*srcStrides[d]*elemSize:], elemSize, half, dstStrides, srcStrides, between)
}

// copyNest copies runs of bytes under two or more loops, whose strides are in units of 2^shift bytes.
func copyNest(dst, src []byte, run, shift int, sizes, dstStrides, srcStrides []int) {
	var few [6]copyLoop
	if len(sizes) > len(few) {
		for i := range sizes[0] {
			copyNest(dst[i*dstStrides[0]<<shift:], src[i*srcStrides[0]<<shift:], run, shift, sizes[1:], dstStrides[1:], srcStrides[1:])
		}
		return
	}
	loops := few[:len(sizes)]
	for d, n := range sizes {
		l := &loops[len(loops)-1-d]
		l.size, l.dst, l.src = n, dstStrides[d]<<shift, srcStrides[d]<<shift
	}
	if run == 1<<shift {
		pairForTranspose(loops, run)
	}
	copyLoops(dst, src, run, loops)
}

// copyLoop is a loop of a copy, with strides in bytes.
type copyLoop struct{ size, dst, src int }

// pairForTranspose looks among loops, innermost first, for one that writes adjacent elements
// and one that reads them, and makes them the inner two in that order.
func pairForTranspose(loops []copyLoop, elemSize int) {
	writer := slices.IndexFunc(loops, func(l copyLoop) bool { return l.size > 1 && l.dst == elemSize })
	reader := slices.IndexFunc(loops, func(l copyLoop) bool { return l.size > 1 && l.src == elemSize })
	if writer < 0 || reader < 0 || writer == reader {
		return
	}
	if reader < writer {
		reader++
	}
	moveToFront(loops, writer)
	moveToFront(loops[1:], reader-1)
}

func moveToFront(loops []copyLoop, i int) {
	l := loops[i]
	copy(loops[1:], loops[:i])
	loops[0] = l
}

// copyLoops copies runs of bytes under two or more loops, innermost first.
func copyLoops(dst, src []byte, run int, loops []copyLoop) {
	outer := &loops[len(loops)-1]
	if len(loops) == 2 {
		copyPlane(dst, src, run, outer, &loops[0])
		return
	}
	for i := range outer.size {
		copyLoops(dst[i*outer.dst:], src[i*outer.src:], run, loops[:len(loops)-1])
	}
}

func copyPlanePlain(dst, src []byte, run int, outer, inner *copyLoop) {
	// Strips of the inner loop keep the lines that a transposition strides over in cache.
	const strip = 64
	for j := 0; j < inner.size; j += strip {
		part := copyLoop{min(strip, inner.size-j), inner.dst, inner.src}
		for i := range outer.size {
			copyRuns(dst[i*outer.dst+j*inner.dst:], src[i*outer.src+j*inner.src:], run, part)
		}
	}
}

func copyRuns(dst, src []byte, run int, l copyLoop) {
	for i := range l.size {
		to, from := dst[i*l.dst:], src[i*l.src:]
		switch run {
		case 1:
			to[0] = from[0]
		case 2:
			*(*[2]byte)(to) = [2]byte(from)
		case 4:
			*(*[4]byte)(to) = [4]byte(from)
		case 8:
			*(*[8]byte)(to) = [8]byte(from)
		default:
			copy(to[:run], from)
		}
	}
}
