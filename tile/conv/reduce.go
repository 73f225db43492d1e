package conv

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// addClusters is the first of two stages, in which neighbouring tiles sum their partials.
func (j *job) addClusters(g *tile.Graph, set *tile.ComputeSet) {
	if j.fan == 0 {
		return
	}
	terms, l, vertex := j.terms.Dim(0), j.clusterLayout(j.fan), &reduceVertex{noEnding}
	sums := j.createPartials(g, intmath.CeilDiv(terms, j.fan))
	for i := range sums.Dim(0) {
		l.firstReader = i * j.fan
		l.each(func(begin, end box, on int) {
			out := stackBox(sums, span{i, i + 1}, begin, end).Squeeze(0)
			g.Map(out, on)
			set.Add(on, vertex, tile.Out(out), tile.In(nil), tile.In(nil),
				tile.Scratch(reduceScratch(out.Len(), j.terms.DType())), tile.In(stackBox(j.terms, blockSpan(terms, j.fan, i), begin, end)))
		})
	}
	j.terms = sums
}

// addReduction sums the partials, if there are any, and finishes the output.
func (j *job) addReduction(_ *tile.Graph, set *tile.ComputeSet) {
	if j.terms == nil {
		return
	}
	l, connect, vertex := j.outputLayout(), j.finisher(), &reduceVertex{j.ending}
	l.each(func(begin, end box, on int) {
		out := j.output.Box(begin[:], end[:])
		set.Add(on, vertex, append(connect(out, begin, end),
			tile.Scratch(reduceScratch(out.Len(), j.terms.DType())), tile.In(stackBox(j.terms, span{0, j.terms.Dim(0)}, begin, end)))...)
	})
}

// reducedRun is the most sums that a vertex works on at a time.
const reducedRun = 256

func reduceScratch(elements int, partials tensor.DType) int {
	return 2 * min(elements, reducedRun) * sumType(partials).Size()
}

// A reduceVertex sums its input over the first dimension, and finishes the sums. Its operands are dense.
type reduceVertex struct{ ending }

func (v *reduceVertex) Cycles(target *tile.Target, o []tile.Operand) int {
	terms := &o[inOperand]
	return reduceCycles(target, o[outOperand].Len(), terms.Shape[0], terms.DType) + v.tailCycles(target, o)
}

func (v *reduceVertex) Run(o []tile.Operand) error {
	switch sumType(o[inOperand].DType) {
	case tensor.Float32:
		reduce[float32](&v.ending, o)
	case tensor.Float64:
		reduce[float64](&v.ending, o)
	case tensor.Int32:
		reduce[int32](&v.ending, o)
	case tensor.Int64:
		reduce[int64](&v.ending, o)
	case tensor.Uint32:
		reduce[uint32](&v.ending, o)
	default:
		reduce[uint64](&v.ending, o)
	}
	return nil
}

func reduce[T number](e *ending, o []tile.Operand) {
	terms, shape, scratch := &o[inOperand], o[outOperand].Shape, tile.Elements[T](&o[scratchOperand])
	run, row, elements := len(scratch)/2, shape[groupLoop]*shape[outLoop], intmath.Product(shape)
	for done := 0; done < elements; {
		sums, spare := scratch[:min(run, elements-done)], scratch[run:]
		widen(sums, terms, done)
		for i := 1; i < terms.Shape[0]; i++ {
			addFrom(sums, spare, terms, i*elements+done)
		}
		// The bias starts again at each pixel.
		for len(sums) > 0 {
			var at box
			unravel(at[:], shape, done)
			n := min(len(sums), row-done%row)
			finish(e, o, &at, sums[:n], spare)
			sums, done = sums[n:], done+n
		}
	}
}
