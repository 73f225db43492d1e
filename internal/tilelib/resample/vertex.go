package resample

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tile"
)

// The operands of a vertex.
const (
	outOperand = iota
	patchOperand
	// The rest are scratch: the first tap of each position in a stretch, their weights, one position's in float64, and a bundle.
	firstOperand
	weightsOperand
	exactOperand
	bundleOperand
)

// lines is a vertex's box of the output and its patch of the input, as [count, positions, inner].
type lines struct {
	out, in, bundle               []byte
	count, outputs, inputs, inner int
	size                          int // of an element
}

// linesOf takes the parts of a complex number for neighbours if the size is that of one.
func linesOf(o []tile.Operand, axis, size int) lines {
	out, in := &o[outOperand], &o[patchOperand]
	l := lines{out: out.Data, in: in.Data, bundle: o[bundleOperand].Data, size: size,
		count: intmath.Product(out.Shape[:axis]), outputs: out.Shape[axis], inputs: in.Shape[axis]}
	l.inner = len(l.out) / size / l.count / l.outputs
	return l
}

// line returns a line's outputs from a position on, and all its inputs.
func (l *lines) line(i, position int) (out, in []byte) {
	return l.out[(i*l.outputs+position)*l.inner*l.size:], l.in[i*l.inputs*l.inner*l.size:]
}

// each has f set so many outputs of every line, from a position on. A position has a run of elements.
// Where there is room for a bundle, it transposes lines into one whose runs are long enough for vectors.
func (l *lines) each(begin, positions int, f func(out, in []byte, run int)) {
	size, inWidth, outWidth := l.size, l.inputs*l.inner, positions*l.inner
	most := len(l.bundle) / ((l.inputs + l.outputs) * l.inner * size)
	for i := 0; i < l.count; {
		out, in := l.line(i, begin)
		count := min(most, l.count-i)
		if count < leastBundled {
			f(out, in, l.inner)
			i++
			continue
		}
		inputs, outputs := l.bundle[:count*inWidth*size], l.bundle[count*inWidth*size:]
		kernel.CopyStrided(inputs, in, size, []int{inWidth, count}, []int{count, 1}, []int{1, inWidth})
		f(outputs, inputs, count*l.inner)
		kernel.CopyStrided(out, outputs, size, []int{count, outWidth}, []int{l.outputs * l.inner, 1}, []int{1, count})
		i += count
	}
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
	l := linesOf(o, p.axis, int(unsafe.Sizeof(*new(T))))
	eachStretch[float32](p, o, nil, func(begin int, first []int32) {
		l.each(begin, len(first), func(out, in []byte, run int) { pickRuns(raw.As[T](out), raw.As[T](in), first, run) })
	})
	return nil
}

func pickRuns[T any](out, in []T, first []int32, run int) {
	if run == 1 {
		for i, at := range first {
			out[i] = in[at]
		}
		return
	}
	for i, at := range first {
		copy(out[i*run:][:run], in[int(at)*run:])
	}
}

// A blender sets runs of dst, one for each of first, to weighted sums of the runs of src from there on.
type blender[T float32 | float64] func(dst, src []T, first []int32, weights []T, taps, run int)

func blend[T float32 | float64](p *pass, o []tile.Operand, runs blender[T]) error {
	l, weights := linesOf(o, p.axis, int(unsafe.Sizeof(*new(T)))), tile.Elements[T](&o[weightsOperand])
	eachStretch(p, o, weights, func(begin int, first []int32) {
		l.each(begin, len(first), func(out, in []byte, run int) { runs(raw.As[T](out), raw.As[T](in), first, weights, p.taps, run) })
	})
	return nil
}
