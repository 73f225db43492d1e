package sparse

import (
	"cmp"

	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// Layer is a fully connected layer with sparse weights [Groups, M, K], which
// takes a batch [Groups, N, K] to [Groups, N, M].
type Layer struct {
	plan *Plan
}

// NewLayer plans a layer for its forward pass and both gradients together.
func NewLayer(target *tile.Target, params Params, options Options) (*Layer, error) {
	plan, err := newPlan(layerOperation, target, params, options)
	if err != nil {
		return nil, err
	}
	return &Layer{plan}, nil
}

var (
	forward  = Form{TransposeRight: true, TransposeResult: true}
	backward = Form{TransposeLeft: true, TransposeRight: true, TransposeResult: true}
)

// Plan returns the plan that creates, packs and loads the layer's weights.
func (l *Layer) Plan() *Plan { return l.plan }

// CreateInput returns new, mapped variables for the input, laid out as the layer reads it.
func (l *Layer) CreateInput(g *tile.Graph, name string) (*tile.Tensor, error) {
	return l.plan.CreateRight(g, name, forward)
}

// Forward adds the layer to a graph, and returns its output.
func (l *Layer) Forward(g *tile.Graph, weights *Operand, input *tile.Tensor, tail conv.Tail) (*tile.Tensor, error) {
	return l.plan.Multiply(g, weights, input, forward, tail)
}

// InputGradient takes the gradient of the product to that of the input.
func (l *Layer) InputGradient(g *tile.Graph, weights *Operand, outputGradient *tile.Tensor) (*tile.Tensor, error) {
	return l.plan.Multiply(g, weights, outputGradient, backward, conv.Tail{})
}

// WeightGradient takes the gradient of the product to that of the weights, at
// their stored positions. The result shares the weights' Meta. Its Values match
// theirs element for element, with zeros in unused places, so an elementwise step updates the weights.
func (l *Layer) WeightGradient(g *tile.Graph, weights *Operand, input, outputGradient *tile.Tensor) (*Operand, error) {
	p := l.plan
	in, out := p.shapes(forward)
	if err := cmp.Or(p.checkGraph(g), p.checkOperand(weights), epilogue.CheckOperand("the input", input, p.params.DType, in...),
		epilogue.CheckOperand("the output's gradient", outputGradient, p.params.DType, out...)); err != nil {
		return nil, err
	}
	p.note(g)
	sums := p.createValues(g, "gradient", tensor.Float32)
	for _, e := range p.encodings {
		s := sampling{encoding: e, g: g, w: weights, sums: e.valueBuckets(g, sums)}
		s.byRow, s.byColumn = swapIf(e.transposed, turnedIf(true, outputGradient), turnedIf(true, input))
		p.strategy.sample(s)
	}
	return &Operand{weights.Meta, elementwise.Cast(g, sums, p.params.DType), p}, nil
}

// A sampling computes byRow·byColumnᵀ at the stored positions of one encoding.
type sampling struct {
	*encoding
	g *tile.Graph
	w *Operand
	// byRow is [groups, rows, n], and byColumn [groups, columns, n].
	byRow, byColumn *tile.Tensor
	// sums has a row of float32 for each bucket.
	sums *tile.Tensor
}
