package resample

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// The operands of a vertex.
const (
	outOperand = iota
	patchOperand
	// The rest are scratch: the first tap of each position in a stretch, their weights, and one position's in float64.
	firstOperand
	weightsOperand
	exactOperand
)

// lines is a vertex's box of the output and its patch of the input, as [count, positions, inner].
type lines[T any] struct {
	out, in                       []T
	count, outputs, inputs, inner int
}

// linesOf takes the parts of a complex number for neighbours if T is real.
func linesOf[T any](o []tile.Operand, axis int) lines[T] {
	out, in := &o[outOperand], &o[patchOperand]
	l := lines[T]{out: tile.Elements[T](out), in: tile.Elements[T](in),
		count: intmath.Product(out.Shape[:axis]), outputs: out.Shape[axis], inputs: in.Shape[axis]}
	l.inner = len(l.out) / l.count / l.outputs
	return l
}

// line returns a line's outputs from a position on, and all its inputs.
func (l *lines[T]) line(i, position int) (out, in []T) {
	return l.out[(i*l.outputs+position)*l.inner:], l.in[i*l.inputs*l.inner:]
}

// eachStretch visits the vertex's positions a stretch at a time, with the first tap of each in the patch.
// If there are weights, it sets those of the stretch.
func eachStretch[W float32 | float64](p *pass, o []tile.Operand, weights []W, visit func(begin int, first []int32)) {
	positions, origin, patchOrigin := o[outOperand].Shape[p.axis], o[outOperand].Origin[p.axis], o[patchOperand].Origin[p.axis]
	stretch, exact := p.stretch(positions), tile.Elements[float64](&o[exactOperand])[:p.taps]
	for begin := 0; begin < positions; begin += stretch {
		first := tile.Elements[int32](&o[firstOperand])[:min(stretch, positions-begin)]
		for i := range first {
			first[i] = int32(p.place(origin+begin+i, exact) - patchOrigin)
			for tap := 0; weights != nil && tap < p.taps; tap++ {
				weights[i*p.taps+tap] = W(exact[tap])
			}
		}
		o[outOperand].Tick(len(first) * p.taps)
		visit(begin, first)
	}
}

var pickers = map[int]func(*pass, []tile.Operand) error{
	1: pick[uint8], 2: pick[uint16], 4: pick[uint32], 8: pick[uint64], 16: pick[[2]uint64],
}

func pick[T any](p *pass, o []tile.Operand) error {
	l := linesOf[T](o, p.axis)
	eachStretch[float32](p, o, nil, func(begin int, first []int32) { l.pick(begin, first) })
	return nil
}

func (l *lines[T]) pick(begin int, first []int32) {
	for line := range l.count {
		out, in := l.line(line, begin)
		if l.inner == 1 {
			for i, at := range first {
				out[i] = in[at]
			}
			continue
		}
		for i, at := range first {
			copy(out[i*l.inner:][:l.inner], in[int(at)*l.inner:])
		}
	}
}

// A blender sets runs of dst, one for each of first, to weighted sums of the runs of src from there on.
type blender[T float32 | float64] func(dst, src []T, first []int32, weights []T, taps, run int)

func blend[T float32 | float64](p *pass, o []tile.Operand, runs blender[T]) error {
	l, weights := linesOf[T](o, p.axis), tile.Elements[T](&o[weightsOperand])
	eachStretch(p, o, weights, func(begin int, first []int32) {
		for line := range l.count {
			out, in := l.line(line, begin)
			runs(out, in, first, weights, p.taps, l.inner)
		}
	})
	return nil
}
