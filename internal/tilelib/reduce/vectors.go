package reduce

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/kernel"
)

type number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// vectors is the arithmetic of one element type, on slices that are not empty.
type vectors[T number] struct {
	lowest, highest T
	// The second operand of sub may be a single element.
	add, sub, mul, max, min func(dst, a, b []T)
	// The result of abs lies apart from its operand.
	abs, exp   func(dst, src []T)
	sum, maxOf func(x []T) T
	minOf      func(x, scratch []T) T
	dot        func(a, b []T) T
}

var minusOne = []float32{-1}

var float32Vectors = vectors[float32]{
	lowest: float32(math.Inf(-1)), highest: float32(math.Inf(1)),
	add: kernel.Add, sub: kernel.Sub, mul: kernel.Mul, max: kernel.Max, min: kernel.Min,
	exp: kernel.Exp.Apply, sum: kernel.Sum, maxOf: kernel.MaxOf, dot: kernel.Dot,
	abs: func(dst, src []float32) {
		kernel.Mul(dst, src, minusOne)
		kernel.Max(dst, dst, src)
	},
	minOf: func(x, scratch []float32) float32 {
		least := x[0]
		for piece := range slices.Chunk(x, len(scratch)) {
			kernel.Mul(scratch[:len(piece)], piece, minusOne)
			least = min(least, -kernel.MaxOf(scratch[:len(piece)]))
		}
		return least
	},
}

func plainVectors[T number](lowest, highest T) *vectors[T] {
	return &vectors[T]{
		lowest: lowest, highest: highest,
		add:   zipWith(func(a, b T) T { return a + b }),
		sub:   zipWith(func(a, b T) T { return a - b }),
		mul:   zipWith(func(a, b T) T { return a * b }),
		max:   zipWith(func(a, b T) T { return max(a, b) }),
		min:   zipWith(func(a, b T) T { return min(a, b) }),
		exp:   func(dst, src []T) { mapFloat64(dst, src, math.Exp) },
		maxOf: slices.Max[[]T],
		minOf: func(x, _ []T) T { return slices.Min(x) },
		abs: func(dst, src []T) {
			for i, x := range src {
				dst[i] = x
				if x < 0 {
					dst[i] = -x
				}
			}
		},
		sum: func(x []T) (total T) {
			for _, v := range x {
				total += v
			}
			return total
		},
		dot: func(a, b []T) (total T) {
			for i, v := range a {
				total += v * b[i]
			}
			return total
		},
	}
}

func zipWith[T number](f func(a, b T) T) func(dst, a, b []T) {
	return func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[min(i, len(b)-1)])
		}
	}
}

func mapFloat64[T number](dst, src []T, f func(float64) float64) {
	for i, x := range src {
		dst[i] = T(f(float64(x)))
	}
}

func productOf[T number](x []T) T {
	product := T(1)
	for _, v := range x {
		product *= v
	}
	return product
}

func fill[T number](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
