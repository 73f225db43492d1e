// Package kernel holds the numerical inner loops that both engines call.
//
// Kernels run on the calling goroutine, allocate nothing, and touch nothing outside the slices
// they are given: arguments that would make them do so are a bug in the caller, and panic.
// Strides count elements and are never negative.
//
// Each kernel is in three parts. The exported function checks its arguments and calls a
// lower-case one that each architecture defines, which picks between assembly and the kernel's
// plain Go twin. The twins serve where there is no assembly, as under the purego build tag,
// and are what the assembly is tested against.
package kernel

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg kernel
//go:generate go run -C gen ./neon -out ../kernels_arm64.s -stubs ../kernels_arm64.go

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/inlay/inlay/internal/intmath"
)

const floatBytes = 4

// extent is the offset of the last element of a strided block. It saturates, so that a size or
// stride that is negative or overflows fits no slice.
type extent uint64

// along extends the block by a dimension that is not empty.
func (e extent) along(size, stride int) extent {
	high, low := bits.Mul64(uint64(size-1), uint64(stride))
	if high != 0 || int64(low)|int64(e)|int64(size|stride) < 0 {
		return math.MaxUint64
	}
	return e + extent(low)
}

// mustFit panics unless a slice of the given length holds the block.
func (e extent) mustFit(name string, length int) {
	if e >= extent(length) {
		e.overrun(name, length)
	}
}

func (e extent) overrun(name string, length int) {
	if e > math.MaxInt64 {
		panic(fmt.Sprintf("kernel: %s has a size or stride that is negative or too large", name))
	}
	panic(fmt.Sprintf("kernel: %s has %d elements but needs %d", name, length, e+1))
}

func mustMatch(name string, length, want int) {
	if length != want {
		mismatch(name, length, want)
	}
}

//go:noinline
func mismatch(name string, length, want int) {
	panic(fmt.Sprintf("kernel: %s has %d elements but must have %d", name, length, want))
}

// evenShare returns the size of the fewest equal parts of n that are no larger than limit.
func evenShare(n, limit int) int {
	if n <= limit {
		return n
	}
	return intmath.CeilDiv(n, intmath.CeilDiv(n, limit))
}
