package conv

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Plan is a convolution with the way that it is split over a target. It is
// immutable, and serves any number of graphs for that target.
type Plan struct {
	params   Params
	problem  problem
	strategy strategy
}

// NewPlan plans a convolution. On a simulated target that is a search, whose
// result is cached. It may be called from many goroutines at once.
func NewPlan(target *tile.Target, params Params, options Options) (*Plan, error) {
	if err := params.validate(); err != nil {
		return nil, err
	}
	if err := options.validate(len(params.Dims)); err != nil {
		return nil, err
	}
	params.Dims = slices.Clone(params.Dims)
	p := &Plan{params: params, problem: params.canonical(options.Partials)}
	var err error
	p.strategy, err = p.chooseStrategy(target, &options)
	if err != nil {
		return nil, errors.WithMessagef(err, "planning %v", params)
	}
	if err := p.checkWeightsType(); err != nil {
		return nil, err
	}
	return p, nil
}

// Params returns what was planned. The caller must not change its Dims.
func (p *Plan) Params() Params { return p.params }

// Partition returns the choices that were made, which as constraints give the
// same plan again. It is zero if there was no search, or no output.
func (p *Plan) Partition() Partition {
	partition, _ := p.strategy.summary(p)
	return partition
}

// Estimate returns the expected cost. It is zero where Partition is.
func (p *Plan) Estimate() Estimate {
	_, estimate := p.strategy.summary(p)
	return estimate
}

// FLOPs counts a multiplication and an addition for each tap of each output.
func (p *Plan) FLOPs() int64 {
	return 2 * int64(p.problem.sizes.outputs()) * int64(p.problem.sizes.depth())
}

// String says how the work is split.
func (p *Plan) String() string { return fmt.Sprintf("%v: %s", p.params, p.strategy.describe(p)) }

// Notes returns what a profile says of the plan: the plan itself, its estimate,
// and a warning if it could not keep to its memory.
func (p *Plan) Notes() []fmt.Stringer { return p.strategy.appendNotes(p, nil) }

func (p *Plan) note(g *tile.Graph) {
	scope := g.Scope()
	scope.Notes = p.strategy.appendNotes(p, scope.Notes)
	scope.FLOPs += p.FLOPs()
}

// CreateInput returns new, mapped variables for the input, laid out as the plan reads it.
func (p *Plan) CreateInput(g *tile.Graph, name string) *tile.Tensor {
	shape := p.params.InputShape()
	for i, d := range p.params.Dims {
		shape[2+i] -= both(d.InputTransform.Truncation)
	}
	t, ok := activationsOut(p.strategy.createInput(p, g, name), shape)
	if !ok {
		t = g.Linear(name, p.problem.in, shape...)
	}
	return withUnitScale(g, untruncate(g, name, t, p.params.Dims, inputTransform))
}

// CreateWeights returns new, mapped variables for the weights, laid out as the
// plan reads them. On the host the layout does not depend on the batch or the field.
func (p *Plan) CreateWeights(g *tile.Graph, name string) *tile.Tensor {
	shape := p.params.WeightsShape()
	for i, d := range p.params.Dims {
		shape[2+i] -= both(d.KernelTransform.Truncation)
	}
	t, ok := weightsOut(p.strategy.createWeights(p, g, name), shape)
	if !ok {
		t = g.Linear(name, p.params.weightsType(), shape...)
	}
	return withUnitScale(g, untruncate(g, name, t, p.params.Dims, kernelTransform))
}

// withUnitScale gives a new float8 operand its metadata.
func withUnitScale(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	if !isFloat8(t.DType()) || t.Metadata() != nil {
		return t
	}
	return t.WithMetadata(g.Constant("metadata", tensor.Vector(int8(t.DType()), 0)))
}

// Convolution adds the convolution to a graph, and returns its output. The
// operands may have any layout. The plan and its FLOPs go to the graph's scope.
//
// The host runs large float32 convolutions with 3x3 filters and no stride by
// Winograd's method, which [Plan.String] then names. Its rounding errors are a few
// times larger, and an infinity or NaN in the input may turn whole squares of 4x4 outputs into NaN.
func (p *Plan) Convolution(g *tile.Graph, in, weights *tile.Tensor, tail Tail) (*tile.Tensor, error) {
	o, err := p.operands(g, in, weights, tail)
	if err != nil {
		return nil, err
	}
	return p.convolve(g, o), nil
}

// operands checks a caller's operands, and views them in six dimensions.
func (p *Plan) operands(g *tile.Graph, in, weights *tile.Tensor, tail Tail) (operands, error) {
	q := &p.params
	if err := epilogue.CheckOperand("the input", in, q.InputType, q.InputShape()...); err != nil {
		return operands{}, err
	}
	if err := epilogue.CheckOperand("the weights", weights, q.weightsType(), q.WeightsShape()...); err != nil {
		return operands{}, err
	}
	o, err := tail.operands(in, weights, p.problem.out, q.OutputShape(), q.Groups*q.OutChannels)
	if err != nil {
		return o, err
	}
	o.in = activationsIn(g, truncate(in, q.Dims, inputTransform), q.Groups, q.InChannels)
	o.weights = weightsIn(g, truncate(weights, q.Dims, kernelTransform), q.Groups, q.OutChannels)
	o.Bias = reshape(g, o.Bias, q.Groups, q.OutChannels)
	if o.Residual != nil {
		o.Residual = activationsIn(g, o.Residual, q.Groups, q.OutChannels)
	}
	return o, nil
}

// present gives an output the shape that callers see.
func (p *Plan) present(g *tile.Graph, out *tile.Tensor) *tile.Tensor {
	shape := p.params.OutputShape()
	view, ok := activationsOut(out, shape)
	if !ok {
		view, _ = activationsOut(g.Contiguous(out), shape)
	}
	return view
}

// convolve takes checked operands, and returns the output in the shape that callers see.
func (p *Plan) convolve(g *tile.Graph, o operands) *tile.Tensor {
	p.note(g)
	return p.present(g, p.strategy.convolve(p, g, o))
}
