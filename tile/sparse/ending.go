package sparse

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// An ending is a tail whose addends have the result's shape.
type ending struct {
	finisher
	bias, residual *tile.Tensor
}

// A finisher is the part of an ending that a vertex holds.
type finisher struct {
	alpha      float32
	activation kernel.Activation
}

var noEnding = ending{finisher: finisher{alpha: 1}}

func newEnding(tail conv.Tail, dtype tensor.DType, shape []int) (ending, error) {
	e := noEnding
	activation := pointwise.Activation(tail.Activation)
	if err := activation.Check(dtype); err != nil {
		return e, err
	}
	e.activation = epilogue.KernelActivation(activation)
	if tail.Alpha != nil {
		e.alpha = *tail.Alpha
	}
	if tail.Bias != nil {
		if err := checkTensor("the bias", tail.Bias, dtype, shape[2]); err != nil {
			return e, err
		}
		e.bias = tail.Bias.Broadcast(shape...)
	}
	if e.residual = tail.Residual; e.residual == nil {
		return e, nil
	}
	return e, checkTensor("the residual", e.residual, dtype, shape...)
}

// The first operands of a vertex that finishes sums.
const (
	resultOperand = iota
	biasOperand
	residualOperand
	finisherOperands
)

// connect returns those operands for a box of the result, followed by others.
func (e *ending) connect(result *tile.Tensor, groups, rows, columns span, others ...tile.Connection) []tile.Connection {
	return append([]tile.Connection{
		tile.Out(boxOf(result, groups, rows, columns)).Rows(),
		tile.In(boxOf(e.bias, groups, rows, columns)).Rows(), tile.In(boxOf(e.residual, groups, rows, columns)).Rows(),
	}, others...)
}

// finish turns sums, whose rows are a stride apart, into a window of the result.
func (f *finisher) finish(o []tile.Operand, w window, sums []float32, stride int, spare []float32) {
	sums = sums[:w.rows.size()*stride]
	if f.alpha != 1 {
		spare[0] = f.alpha
		kernel.Mul(sums, sums, spare[:1])
	}
	for i := biasOperand; i <= residualOperand; i++ {
		for row := 0; o[i].Data != nil && row < w.rows.size(); row++ {
			addElements(sums[row*stride:][:w.columns.size()], &o[i], w.offset(&o[i], row), spare)
		}
	}
	if f.activation != nil {
		f.activation.Apply(sums, sums)
	}
	w.store(&o[resultOperand], sums, stride)
}

// A reduction sums terms [terms, groups, rows, columns] over their first dimension, and finishes them.
type reduction struct {
	streaming
	finisher
}

func (e *ending) addReduction(set *tile.ComputeSet, on int, result, terms *tile.Tensor, groups, rows, columns span) {
	scratch := tile.Scratch((deviceSpare + rows.size()*columns.size()) * floatBytes)
	set.Add(on, &reduction{finisher: e.finisher}, e.connect(result, groups, rows, columns, tile.In(terms), scratch)...)
}

func (v *reduction) Run(o []tile.Operand) error {
	terms, scratch := &o[finisherOperands], tile.Elements[float32](&o[finisherOperands+1])
	spare, sums := scratch[:deviceSpare], scratch[deviceSpare:]
	for group := range terms.Shape[1] {
		clear(sums)
		for term := range terms.Shape[0] {
			addElements(sums, terms, (term*terms.Shape[1]+group)*len(sums), spare)
		}
		v.finish(o, window{group, span{0, terms.Shape[2]}, span{0, terms.Shape[3]}}, sums, terms.Shape[3], spare)
	}
	return nil
}
