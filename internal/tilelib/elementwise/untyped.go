package elementwise

import (
	"math/bits"
	"unsafe"
)

// Go compiles a generic closure for each combination of types, and the loops have a hundred of those. So a routine
// forgets the types of its loop, and keeps the sizes of their elements: a slice is passed alike whatever it holds.

func unary[Out, In any](cost float64, loop func(dst []Out, a []In)) *routine {
	untyped := *(*func(dst, a []byte))(unsafe.Pointer(&loop))
	return untypedUnary(cost, untyped, unsafe.Sizeof(*new(Out)), unsafe.Sizeof(*new(In)))
}

func binary[Out, A, B any](cost float64, loop func(dst []Out, a []A, b []B)) *routine {
	untyped := *(*func(dst, a, b []byte))(unsafe.Pointer(&loop))
	return untypedBinary(cost, untyped, unsafe.Sizeof(*new(Out)), unsafe.Sizeof(*new(A)), unsafe.Sizeof(*new(B)))
}

//go:noinline
func untypedUnary(cost float64, loop func(dst, a []byte), dstSize, aSize uintptr) *routine {
	return &routine{arity: 1, cost: cost, run: func(dst, a, _, _ []byte) error {
		loop(countedIn(dst, dstSize), countedIn(a, aSize))
		return nil
	}}
}

//go:noinline
func untypedBinary(cost float64, loop func(dst, a, b []byte), dstSize, aSize, bSize uintptr) *routine {
	return &routine{arity: 2, cost: cost, run: func(dst, a, b, _ []byte) error {
		loop(countedIn(dst, dstSize), countedIn(a, aSize), countedIn(b, bSize))
		return nil
	}}
}

// countedIn gives b the length that it has in elements of a size, which is a power of two.
func countedIn(b []byte, size uintptr) []byte {
	n := len(b) >> bits.TrailingZeros(uint(size))
	return b[:n:n]
}
