package resample

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tile"
)

// lines is a vertex's box of the output and its patch of the input, as [count, positions, inner].
type lines[T any] struct {
	out, in                      []T
	first                        []int32
	count, inputs, inner, origin int
}

// linesOf takes the parts of a complex number for neighbours if T is real.
func linesOf[T any](o []tile.Operand, axis int) lines[T] {
	l := lines[T]{out: tile.Elements[T](&o[0]), in: tile.Elements[T](&o[1]), first: tile.Elements[int32](&o[2]),
		count: intmath.Product(o[0].Shape[:axis]), inputs: o[1].Shape[axis], origin: o[1].Origin[axis]}
	l.inner = len(l.out) / l.count / len(l.first)
	return l
}

func (l *lines[T]) line(i int) (out, in []T) {
	outputs := len(l.first) * l.inner
	return l.out[i*outputs:][:outputs], l.in[i*l.inputs*l.inner:]
}

var pickers = map[int]func([]tile.Operand, int) error{
	1: pick[uint8], 2: pick[uint16], 4: pick[uint32], 8: pick[uint64], 16: pick[[2]uint64],
}

func pick[T any](o []tile.Operand, axis int) error {
	l := linesOf[T](o, axis)
	for line := range l.count {
		out, in := l.line(line)
		if l.inner == 1 {
			for i, first := range l.first {
				out[i] = in[int(first)-l.origin]
			}
			continue
		}
		for i, first := range l.first {
			copy(out[i*l.inner:][:l.inner], in[(int(first)-l.origin)*l.inner:])
		}
	}
	return nil
}

// blend skips taps of weight zero, so that an infinity does not spread to its neighbours.
func blend[T float32 | float64](o []tile.Operand, axis int, run func(dst, src, weights []T)) error {
	l, weights, taps := linesOf[T](o, axis), tile.Elements[T](&o[3]), o[3].Shape[1]
	for line := range l.count {
		out, in := l.line(line)
		if l.inner == 1 {
			for i, first := range l.first {
				out[i] = weightedSum(in[int(first)-l.origin:], 1, weights[i*taps:][:taps])
			}
			continue
		}
		for i, first := range l.first {
			run(out[i*l.inner:][:l.inner], in[(int(first)-l.origin)*l.inner:], weights[i*taps:][:taps])
		}
	}
	return nil
}

func weightedSum[T float32 | float64](src []T, stride int, weights []T) (sum T) {
	for tap, w := range weights {
		if w != 0 {
			sum += w * src[tap*stride]
		}
	}
	return sum
}

// blendRun sets dst to the weighted sum of the runs of its length that src starts with.
func blendRun[T float32 | float64](dst, src, weights []T) {
	for i := range dst {
		dst[i] = weightedSum(src[i:], len(dst), weights)
	}
}

// shortestVector is the length from which a kernel repays its call.
const shortestVector = 8

func blendVectors(dst, src, weights []float32) {
	if len(dst) < shortestVector {
		blendRun(dst, src, weights)
		return
	}
	clear(dst)
	for tap, w := range weights {
		if w != 0 {
			kernel.Axpy(dst, src[tap*len(dst):][:len(dst)], w)
		}
	}
}
