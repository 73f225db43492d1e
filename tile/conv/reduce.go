package conv

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// clusters is the first of two stages, in which neighbouring tiles sum their partials.
func (j *job) clusters(g *tile.Graph) func(*tile.ComputeSet) {
	if j.fan == 0 {
		return nil
	}
	t, terms := j.tiling, j.terms
	sums := t.createPartials(g, intmath.CeilDiv(terms.Dim(0), t.fan))
	each := func(visit func(cluster int, begin, end box, on int)) {
		l := t.clusterLayout(t.fan)
		for i := range sums.Dim(0) {
			l.firstReader = i * t.fan
			l.each(func(begin, end box, on int) { visit(i, begin, end, on) })
		}
	}
	each(func(i int, begin, end box, on int) { g.Map(stackBox(sums, span{i, i + 1}, begin, end), on) })
	j.firstTerms, j.terms = terms, sums
	return func(set *tile.ComputeSet) {
		vertex := &reduceVertex{epilogue.Identity}
		each(func(i int, begin, end box, on int) {
			out, in := stackBox(sums, span{i, i + 1}, begin, end).Squeeze(0), stackBox(terms, blockSpan(terms.Dim(0), t.fan, i), begin, end)
			set.Add(on, vertex, vertex.epilogue.Connect(out, nil, nil, tile.In(in))...)
		})
	}
}

// reduction sums the partials, if there are any, and applies the epilogue.
func (j *job) reduction(*tile.Graph) func(*tile.ComputeSet) {
	if j.terms == nil {
		return nil
	}
	return (*j).addReduction
}

func (j job) addReduction(set *tile.ComputeSet) {
	l, bias, vertex := j.outputLayout(), newSlicer(j.Bias), &reduceVertex{j.Epilogue}
	l.each(func(begin, end box, on int) {
		out := j.output.Box(begin[:], end[:])
		set.Add(on, vertex, j.connect(bias, out, begin, end, tile.In(stackBox(j.terms, span{0, j.terms.Dim(0)}, begin, end)))...)
	})
}

// reducedRun is the most sums that a vertex works on at a time.
const reducedRun = 256

// termsOperand is the input of a reduceVertex.
const termsOperand = epilogue.Operands

// A reduceVertex sums its input over the first dimension, and applies an epilogue. Its operands are dense.
type reduceVertex struct{ epilogue epilogue.Epilogue }

func (v *reduceVertex) Cycles(target *tile.Target, o []tile.Operand) int {
	terms := &o[termsOperand]
	return reduceCycles(target, o[epilogue.OutOperand].Len(), terms.Shape[0], terms.DType) + v.epilogue.Cycles(target, o)
}

func (v *reduceVertex) Run(o []tile.Operand) error {
	switch sumType(o[termsOperand].DType) {
	case tensor.Float32:
		reduce[float32](&v.epilogue, o)
	case tensor.Float64:
		reduce[float64](&v.epilogue, o)
	case tensor.Int32, tensor.Uint32:
		reduce[int32](&v.epilogue, o)
	default:
		reduce[int64](&v.epilogue, o)
	}
	return nil
}

func reduce[T epilogue.Number](e *epilogue.Epilogue, o []tile.Operand) {
	w := borrowWorkspace()
	defer w.release()
	terms, shape, scratch := &o[termsOperand], o[epilogue.OutOperand].Shape, raw.As[T](w.bytes)
	row, elements := shape[groupLoop]*shape[outLoop], intmath.Product(shape)
	for done := 0; done < elements; {
		sums, spare := scratch[:min(reducedRun, elements-done)], scratch[reducedRun:]
		epilogue.Widen(sums, terms, done)
		for i := 1; i < terms.Shape[0]; i++ {
			epilogue.Add(sums, spare, terms, i*elements+done)
		}
		// The bias starts again at each pixel.
		for len(sums) > 0 {
			var at box
			unravel(at[:], shape, done)
			n := min(len(sums), row-done%row)
			pixel := epilogue.Sums[T]{Data: sums, Rows: 1, Columns: n, Stride: n}
			pixel.Apply(e, o, at[:], spare)
			sums, done = sums[n:], done+n
		}
	}
}
