package conv

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// WeightDeltas returns the gradient of each member's weights, in their shape and
// type, given that of its output and its input. They are planned together, under
// the same [MultiOptions]. The operands must be floats of 16 bits or more.
func (m *Multi) WeightDeltas(g *tile.Graph, gradients, inputs []*tile.Tensor) ([]*tile.Tensor, error) {
	return m.deltas(g, gradients, inputs, func(weights tensor.DType) tensor.DType { return weights })
}

func (m *Multi) deltas(g *tile.Graph, gradients, inputs []*tile.Tensor, typeFor func(weights tensor.DType) tensor.DType) ([]*tile.Tensor, error) {
	if len(gradients) != len(m.members) || len(inputs) != len(m.members) {
		return nil, errors.Errorf("there are %d gradients and %d inputs for %d convolutions", len(gradients), len(inputs), len(m.members))
	}
	for i, member := range m.members {
		if err := member.Params.checkDeltaOperands(gradients[i], inputs[i]); err != nil {
			return nil, blameMember(i, err)
		}
	}
	if !slices.ContainsFunc(m.plans, func(p *Plan) bool { return !p.hasDeltaKernels() }) {
		deltas := make([]*tile.Tensor, len(m.plans))
		for i, p := range m.plans {
			deltas[i] = p.deltasOnHost(g, gradients[i], inputs[i])
		}
		return deltas, nil
	}
	members, operands := make([]Member, len(m.members)), make([]Operands, len(m.members))
	for i, member := range m.members {
		forward := member.Params
		p := forward.weightsGradient()
		p.OutputType = typeFor(forward.InputType)
		if forward.outputType() != forward.InputType {
			p.InputType = tensor.Float32
		}
		member.Params, member.Options.Constraints = p, Partition{}
		sizes := [3]int{forward.Batch, p.Groups, forward.InChannels}
		members[i], operands[i] = member, Operands{
			Input:   swapWithin(g, elementwise.Cast(g, inputs[i], p.InputType), sizes, 0, 2, [2]int{p.Batch, p.Groups * p.InChannels}),
			Weights: swapDims(elementwise.Cast(g, gradients[i], p.InputType), 0, 1),
		}
	}
	plan, err := NewMulti(&m.target, members, m.options)
	if err != nil {
		return nil, err
	}
	deltas, err := plan.Convolution(g, operands)
	for i, delta := range deltas {
		deltas[i] = swapDims(delta, 0, 1)
	}
	return deltas, err
}

func (p Params) checkDeltaOperands(gradient, input *tile.Tensor) error {
	if !p.InputType.IsFloat() || isFloat8(p.InputType) {
		return errors.Errorf("weights of type %v have no gradient", p.InputType)
	}
	if err := epilogue.CheckOperand("the gradient", gradient, p.outputType(), p.OutputShape()...); err != nil {
		return err
	}
	return epilogue.CheckOperand("the input", input, p.InputType, p.InputShape()...)
}

// UpdateWeights adds scale times its gradient to each member's weights, so
// descent passes minus the learning rate. The sum is rounded to their type only
// once. The other arguments are those of [Multi.WeightDeltas].
func (m *Multi) UpdateWeights(g *tile.Graph, weights, gradients, inputs []*tile.Tensor, scale float64) error {
	return m.update(g, weights, gradients, inputs, expr.Const(scale), nil)
}

// UpdateWeightsBy is [Multi.UpdateWeights] with a scale, one float, that is known only at run time.
func (m *Multi) UpdateWeightsBy(g *tile.Graph, weights, gradients, inputs []*tile.Tensor, scale *tile.Tensor) error {
	if scale == nil || scale.Len() != 1 || !scale.DType().IsFloat() {
		return errors.Errorf("the scale must be one float, not %v", scale)
	}
	return m.update(g, weights, gradients, inputs, expr.Arg(2), g.Reshape(scale))
}

func (m *Multi) update(g *tile.Graph, weights, gradients, inputs []*tile.Tensor, factor *expr.Expr, scale *tile.Tensor) error {
	if len(weights) != len(m.members) {
		return errors.Errorf("there are %d weights for %d convolutions", len(weights), len(m.members))
	}
	for i, member := range m.members {
		if err := epilogue.CheckOperand("the weights", weights[i], member.Params.InputType, member.Params.WeightsShape()...); err != nil {
			return blameMember(i, err)
		}
		if !weights[i].IsWritable() {
			return blameMember(i, errors.New("the weights cannot be written, since they are constant or repeat elements"))
		}
	}
	deltas, err := m.deltas(g, gradients, inputs, sumType)
	for i, delta := range deltas {
		wide := delta.DType()
		sum := expr.Arg(0).Cast(wide).Add(expr.Arg(1).Mul(factor.Cast(wide)))
		elementwise.MapInto(g, weights[i], sum.Cast(weights[i].DType()), weights[i], delta, scale)
	}
	return err
}
