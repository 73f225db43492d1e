package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file folds constant scales and shifts of a product's channels into its weights and bias.

// scaledWeights are a constant times a factor for each output channel. A further
// scale joins the factors, so that the weights are rounded only once.
type scaledWeights struct {
	constant *ir.Value
	factors  []float64
	// dtype is what they are rounded to: the type in which the file multiplies by them.
	dtype tensor.DType
}

// A channelMap is (y - mean) * scale + shift, for the output y of one channel.
type channelMap struct {
	mean, scale, shift float64
	// expected is the size that its results are likely to have.
	expected float64
	// slack is how many times the shift exceeds the part of a result that depends on the weights, if that is known.
	slack float64
}

// channelValues returns what a constant adds to or multiplies each of the product's channels by, or nil.
func (p *product) channelValues(e *editor, v *ir.Value) []float64 {
	channels, known := p.channels()
	if !known || !v.IsConstant() || channels == 0 {
		return nil
	}
	if variesOnlyAlong(v, p.node.Outputs[0].Info.Shape, p.axis) {
		return v.Info.Const.Float64s()
	}
	if x, ok := scalar(v); ok && e.mayFill(channels) {
		return slices.Repeat([]float64{x}, channels)
	}
	return nil
}

// mappedBias returns the bias that gives the mapped output once the weights are
// scaled, or nil if that is not constant, overflows or cancels.
func (p *product) mappedBias(e *editor, maps []channelMap) *ir.Value {
	bias := make([]float64, len(maps))
	if p.bias != nil {
		if !p.bias.IsConstant() || p.bias.Info.Const.Len() != len(maps) {
			return nil
		}
		bias = p.bias.Info.Const.Float64s()
	}
	if !e.mayFill(len(maps)) {
		return nil
	}
	terms := make([]float64, len(maps))
	for i, m := range maps {
		terms[i] = (bias[i] - m.mean) * m.scale
		bias[i] = terms[i] + m.shift
	}
	out := p.node.Outputs[0]
	limits, mapped := precisions[out.Info.DType], e.floats(out.Name+".bias", out.Info.DType, bias, len(bias))
	for i, rounded := range mapped.Info.Const.Float64s() {
		m := maps[i]
		exact := m.scale == 1 && rounded-terms[i] == m.shift
		if !limits.holds(rounded) || !exact && limits.cancels(terms[i], m.expected) {
			return nil
		}
	}
	return mapped
}

// mapChannels takes a map of each channel into a Conv, if its weights and bias can hold the result.
func (p *product) mapChannels(e *editor, n *ir.Node, maps []channelMap) bool {
	weights, rescaled := e.scaled[p.w]
	if !rescaled {
		weights = scaledWeights{cmp.Or(widenedWeight(p.w), p.w), slices.Repeat([]float64{1}, len(maps)), e.declaredType(p.w)}
	}
	if !weights.constant.IsConstant() || weights.constant.Sparse || !p.w.Info.Shape[0].Is(len(maps)) {
		return false
	}
	weights.factors = slices.Clone(weights.factors)
	for i, m := range maps {
		weights.factors[i] *= m.scale
	}
	e.tick(weights.constant.Info.Const.Len())
	if weights.dtype == p.w.Info.DType || !weights.stayHalf(maps) {
		weights.dtype = p.w.Info.DType
		if !canScale(weights.constant.Info.Const, weights.dtype, weights.factors, maps) {
			return false
		}
	}
	if p.bias != nil || slices.ContainsFunc(maps, func(m channelMap) bool { return m.mean != 0 || m.shift != 0 }) {
		if p.bias = p.mappedBias(e, maps); p.bias == nil {
			return false
		}
	}
	p.w = e.scale(n, weights, p.w.Info.DType)
	return p.replace(e, n)
}

// stayHalf reports whether weights that a product widens can be rounded to their 16 bits again.
// They cannot where a mean is taken off that would leave little but their rounding errors.
func (w *scaledWeights) stayHalf(maps []channelMap) bool {
	cancels := func(m channelMap) bool { return precisions[w.dtype].cancels(m.mean*m.scale, m.expected) }
	return isHalf(w.constant) && !slices.ContainsFunc(maps, cancels) && canScale(w.constant.Info.Const, w.dtype, w.factors, maps)
}

// scale adds the nodes that compute the weights, in float32, for the next fold to evaluate.
func (e *editor) scale(n *ir.Node, w scaledWeights, dtype tensor.DType) *ir.Value {
	cast := func(v *ir.Value, to tensor.DType) *ir.Value {
		if v.Info.DType == to {
			return v
		}
		return e.add(n, castTo(to), v)
	}
	sizes := slices.Repeat([]int{1}, w.constant.Info.Rank())
	sizes[0] = len(w.factors)
	factors := e.floats("factors", tensor.Float32, w.factors, sizes...)
	wide := e.add(n, plain(pointwise.Mul), cast(w.constant, tensor.Float32), factors)
	result := cast(cast(wide, w.dtype), dtype)
	e.scaled[result] = w
	return result
}

// scalesWithWeights reports whether p, which may be nil, is a Conv whose output follows its weights and bias alone.
func (p *product) scalesWithWeights() bool {
	return p != nil && p.alpha == nil && p.residual == nil && !isOp[*forms.PackedMatMul](p.node)
}

func fuseBatchNormalization(e *editor, n *ir.Node) bool {
	op, ok := n.Op.(*ops.BatchNormalization)
	if !ok || op.Training {
		return false
	}
	p := e.productBefore(n, n.Inputs[0])
	if !p.scalesWithWeights() {
		return false
	}
	channels, _ := p.channels()
	if slices.ContainsFunc(n.Inputs[1:], func(v *ir.Value) bool { return !v.IsConstant() || v.Info.Const.Len() != channels }) {
		return false
	}
	input := func(i int) []float64 { return n.Inputs[i].Info.Const.Float64s() }
	gamma, beta, mean, variance := input(1), input(2), input(3), input(4)
	maps := make([]channelMap, channels)
	for i := range maps {
		scale := gamma[i] / math.Sqrt(variance[i]+float64(op.Epsilon))
		maps[i] = channelMap{mean: mean[i], scale: scale, shift: beta[i], expected: max(math.Abs(gamma[i]), math.Abs(beta[i]))}
		if gamma[i] != 0 {
			maps[i].slack = math.Abs(beta[i] / gamma[i])
		}
	}
	return p.mapChannels(e, n, maps)
}

func fuseChannelScale(e *editor, n *ir.Node) bool {
	for x, by := range operands(n, pointwise.Mul) {
		p := e.productBefore(n, x)
		if !p.scalesWithWeights() {
			continue
		}
		var maps []channelMap
		for _, scale := range p.channelValues(e, by) {
			maps = append(maps, channelMap{scale: scale, expected: max(1, math.Abs(scale))})
		}
		return maps != nil && p.mapChannels(e, n, maps)
	}
	return false
}

// fuseBias leaves an addend that follows a residual, since the epilogue would add it
// first, and lose it where the product and the residual cancel.
func fuseBias(e *editor, n *ir.Node) bool {
	for x, addend := range operands(n, pointwise.Add) {
		p := e.productBefore(n, x)
		if p == nil || p.residual != nil {
			continue
		}
		if p.bias = p.biasPlus(e, n, addend); p.bias != nil {
			return p.replace(e, n)
		}
	}
	return false
}

// biasPlus returns the bias that also adds v, or nil if there is none.
func (p *product) biasPlus(e *editor, n *ir.Node, v *ir.Value) *ir.Value {
	out := p.node.Outputs[0]
	// One row of activations has the shape of a bias, but is better off as a residual.
	if !v.IsConstant() && sameType(v, out) {
		return nil
	}
	if channels, known := p.channels(); known && p.bias == nil && variesOnlyAlong(v, out.Info.Shape, p.axis) {
		if v.IsConstant() {
			return e.vector(v)
		}
		return e.reshape(n, v, channels)
	}
	var maps []channelMap
	for _, shift := range p.channelValues(e, v) {
		maps = append(maps, channelMap{scale: 1, shift: shift, expected: max(1, math.Abs(shift))})
	}
	if maps == nil {
		return nil
	}
	return p.mappedBias(e, maps)
}
