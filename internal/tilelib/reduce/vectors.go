package reduce

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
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
	abs, exp     func(dst, src []T)
	sum          func(x []T) T
	maxOf, minOf func(x, scratch []T) T
	dot          func(a, b []T) T
}

var minusOne = []float32{-1}

var float32Vectors = vectors[float32]{
	lowest: float32(math.Inf(-1)), highest: float32(math.Inf(1)),
	add: kernel.Add, sub: kernel.Sub, mul: kernel.Mul, max: kernel.Max, min: kernel.Min,
	exp: kernel.Exp.Apply, sum: kernel.Sum, dot: kernel.Dot,
	maxOf: func(x, _ []float32) float32 { return kernel.MaxOf(x) },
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
	v := &vectors[T]{
		lowest: lowest, highest: highest,
		add: withLoop("Add", add[T]), sub: subtract[T], mul: withLoop("Mul", multiply[T]),
		max: withLoop("Max", maximum[T]), min: withLoop("Min", minimum[T]),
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
	if isFloat[T]() {
		v.exp = func(dst, src []T) { mapFloat64(dst, src, math.Exp) }
	}
	v.maxOf = func(x, scratch []T) T { return slices.Max(shortened(x, scratch, v.max)) }
	v.minOf = func(x, scratch []T) T { return slices.Min(shortened(x, scratch, v.min)) }
	return v
}

// shortened combines a long line with itself until few elements are left, which lie in scratch.
func shortened[T number](x, scratch []T, combine func(dst, a, b []T)) []T {
	const few = 2 * kernel.LoopStep
	for _, width := range [...]int{8 * few, few} {
		if len(x) < 2*width || len(scratch) < width {
			continue
		}
		totals := scratch[:width]
		copy(totals, x)
		for piece := range slices.Chunk(x[width:], width) {
			combine(totals[:len(piece)], totals[:len(piece)], piece)
		}
		x = totals
	}
	return x
}

// withLoop has the kernel's vector code for a function, if there is any, go ahead of a plain loop.
func withLoop[T number](function string, plain func(dst, a, b []T)) func(dst, a, b []T) {
	loop, ok := kernel.Loops()[function+" "+tensor.DTypeOf[T]().String()]
	if !ok {
		return plain
	}
	return func(dst, a, b []T) {
		done := loop.Run(raw.Bytes(dst), raw.Bytes(a), raw.Bytes(b), nil)
		plain(dst[done:], a[done:], b[done:])
	}
}

func add[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x + b[i]
	}
}

func subtract[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x - b[min(i, len(b)-1)]
	}
}

func multiply[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x * b[i]
	}
}

func maximum[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = max(x, b[i])
	}
}

func minimum[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = min(x, b[i])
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
