package passes

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// fusions lists the rules by stage. Each stage is one walk over the graph, so a
// pattern that must not be torn up by another belongs in an earlier stage. A rule
// is offered the last node of its pattern, and only if all its inputs are ranked.
var fusions = [][]rule{
	{splitGemm, recogniseAttention, recogniseGatedActivation, recogniseNormalization, fuseNormalizationAffine, fuseIntegerProductScale},
	{fuseBatchNormalization, fuseChannelScale, fuseOutputScale, fuseOperandScale, fuseBias, fuseResidual, fuseActivation, fuseAcrossReshape},
	{fuseDequantizedOperands},
}

func fuse(g *ir.Graph) {
	for _, stage := range fusions {
		sweep(g, append([]rule{unfusable}, stage...)...)
	}
	// Chains come last, since they hide their operators from every other rule.
	sweep(g, undescribed, fuseChain)
}

// unfusable keeps the other rules to the types whose kernels compute in float32,
// which is the precision of the attributes that constants are turned into.
func unfusable(_ *editor, n *ir.Node) bool {
	return !described(n) || n.Outputs[0].Info.DType != tensor.Float32 && n.Outputs[0].Info.DType != tensor.Float16
}

// A product is a copy of a Conv or MatMul, which a rule extends and puts in place of its one reader.
type product struct {
	node                 *ir.Node
	op                   ir.Op
	x, w, bias, residual *ir.Value
	activation           *pointwise.Activation
	// alpha is nil for a Conv.
	alpha *float32
	// axis is the output's axis of channels or columns, or -1 if it has none.
	axis int
}

// productBefore returns the product that gives v to n alone, if it has no
// activation yet, and n does not broadcast it to another shape.
func (e *editor) productBefore(n *ir.Node, v *ir.Value) *product {
	main := e.sole(v)
	if main == nil || !sameType(v, n.Outputs[0]) {
		return nil
	}
	p := &product{node: main, x: main.Input(0), w: main.Input(1), bias: main.Input(forms.BiasInput), residual: main.Input(forms.ResidualInput)}
	if conv, ok := forms.AsConv(main.Op); ok {
		p.op, p.activation, p.axis = conv, &conv.Activation, 1
	} else if matmul, ok := forms.AsMatMul(main.Op); ok {
		p.op, p.activation, p.alpha, p.axis = matmul, &matmul.Activation, &matmul.Alpha, v.Info.Rank()-1
		if p.w.Info.Rank() < 2 {
			p.axis = -1
		}
	} else if op, ok := main.Op.(*forms.ScaledMatMul); ok {
		scaled := *op
		p.op, p.activation, p.alpha, p.axis = &scaled, &scaled.Activation, &scaled.Alpha, v.Info.Rank()-1
	}
	if p.op == nil || p.activation.Name != "" {
		return nil
	}
	return p
}

func (p *product) replace(e *editor, n *ir.Node) bool {
	inputs := []*ir.Value{p.x, p.w, p.bias, p.residual}
	return e.become(n, p.node, p.op, append(inputs, p.node.Inputs[min(len(inputs), len(p.node.Inputs)):]...)...)
}

// channels returns the size of the product's axis, if it is known.
func (p *product) channels() (int, bool) {
	if p.axis < 0 {
		return 0, false
	}
	return p.node.Outputs[0].Info.Shape[p.axis].Int()
}

// variesOnlyAlong reports whether v, broadcast to a shape, has all of one axis and is the same along the others.
func variesOnlyAlong(v *ir.Value, shape ir.Shape, axis int) bool {
	axis -= len(shape) - v.Info.Rank()
	for k, d := range v.Info.Shape {
		if k != axis && !d.Is(1) {
			return false
		}
	}
	return axis >= 0 && v.Info.Rank() <= len(shape) && v.Info.Shape[axis].Equal(shape[axis+len(shape)-v.Info.Rank()])
}

// perChannel returns v as a vector over the product's channels, or nil if it is not one.
func (p *product) perChannel(e *editor, n *ir.Node, v *ir.Value) *ir.Value {
	channels, ok := p.channels()
	if ok && variesOnlyAlong(v, n.Outputs[0].Info.Shape, p.axis) {
		return e.reshape(n, v, channels)
	}
	if x, isOne := scalar(v); ok && isOne && channels <= maxFilled {
		return e.filled(v.Name, v.Info.DType, x, channels)
	}
	return nil
}

// maxFilled is the most elements that a fusion may fill a new constant with.
const maxFilled = 1 << 20

// hasScalableWeights reports whether scaling p's weights and bias costs nothing at run time, and scales its output.
func (p *product) hasScalableWeights(e *editor) bool {
	return p != nil && p.alpha == nil && p.residual == nil && e.isStatic(p.w) && !p.w.Sparse && (p.bias == nil || e.isStatic(p.bias))
}

// scaleChannels multiplies a Conv's output by a vector over its channels.
func (p *product) scaleChannels(e *editor, n *ir.Node, scale *ir.Value) {
	sizes := slices.Repeat([]int{1}, p.w.Info.Rank())
	sizes[0], _ = p.channels()
	p.w = e.add(n, plain(pointwise.Mul), p.w, e.reshape(n, scale, sizes...))
	if p.bias != nil {
		p.bias = e.add(n, plain(pointwise.Mul), p.bias, scale)
	}
}

func (p *product) addBias(e *editor, n *ir.Node, bias *ir.Value) {
	if p.bias != nil {
		bias = e.add(n, plain(pointwise.Add), p.bias, bias)
	}
	p.bias = bias
}

func fuseBatchNormalization(e *editor, n *ir.Node) bool {
	op, ok := n.Op.(*ops.BatchNormalization)
	if !ok || op.Training || slices.ContainsFunc(n.Inputs[1:], func(v *ir.Value) bool { return !e.isStatic(v) }) {
		return false
	}
	p := e.productBefore(n, n.Inputs[0])
	if !p.hasScalableWeights(e) {
		return false
	}
	// The factors are worked out in float32, where epsilon does not vanish.
	cast := func(v *ir.Value, to tensor.DType) *ir.Value {
		if v.Info.DType == to {
			return v
		}
		return e.add(n, &ops.Cast{To: to, Saturate: true, RoundMode: "up"}, v)
	}
	input := func(i int) *ir.Value { return cast(n.Inputs[i], tensor.Float32) }
	epsilon := e.filled("epsilon", tensor.Float32, float64(op.Epsilon))
	scale := e.add(n, plain(pointwise.Div), input(1), e.add(n, plain(pointwise.Sqrt), e.add(n, plain(pointwise.Add), input(4), epsilon)))
	shift := e.add(n, plain(pointwise.Sub), input(2), e.add(n, plain(pointwise.Mul), input(3), scale))
	p.scaleChannels(e, n, cast(scale, p.w.Info.DType))
	p.addBias(e, n, cast(shift, p.w.Info.DType))
	return p.replace(e, n)
}

func fuseChannelScale(e *editor, n *ir.Node) bool {
	for x, by := range operands(n, pointwise.Mul) {
		if p := e.productBefore(n, x); p.hasScalableWeights(e) && e.isStatic(by) {
			if scale := p.perChannel(e, n, by); scale != nil {
				p.scaleChannels(e, n, scale)
				return p.replace(e, n)
			}
		}
	}
	return false
}

// scaled multiplies alpha, unless the result is no ordinary float32.
func scaled(alpha *float32, factor float64) bool {
	result := float64(*alpha) * factor
	if size := math.Abs(result); !(size > 1e-30 && size < 1e30) {
		return false
	}
	*alpha = float32(result)
	return true
}

func fuseOutputScale(e *editor, n *ir.Node) bool {
	x, factor, ok := scaling(n)
	if !ok {
		return false
	}
	p := e.productBefore(n, x)
	return p != nil && p.alpha != nil && p.bias == nil && p.residual == nil && scaled(p.alpha, factor) && p.replace(e, n)
}

// fuseOperandScale leaves float16 alone, where operands are scaled to keep their product in range.
func fuseOperandScale(e *editor, n *ir.Node) bool {
	matmul, ok := forms.AsMatMul(n.Op)
	if !ok || n.Outputs[0].Info.DType != tensor.Float32 {
		return false
	}
	inputs := slices.Clone(n.Inputs)
	for i, v := range inputs[:2] {
		if x, factor, ok := scaling(e.sole(v)); ok && scaled(&matmul.Alpha, factor) {
			inputs[i] = x
		}
	}
	return !slices.Equal(inputs, n.Inputs) && e.become(n, n, matmul, inputs...)
}

func fuseBias(e *editor, n *ir.Node) bool {
	for x, addend := range operands(n, pointwise.Add) {
		p := e.productBefore(n, x)
		// One row of activations has the shape of a bias, but is better off as a residual.
		if p == nil || !e.isStatic(addend) && (p.bias != nil || sameType(addend, x)) {
			continue
		}
		if bias := p.perChannel(e, n, addend); bias != nil {
			p.addBias(e, n, bias)
			return p.replace(e, n)
		}
	}
	return false
}

func fuseResidual(e *editor, n *ir.Node) bool {
	for _, f := range [...]*pointwise.Function{pointwise.Add, pointwise.Sum} {
		for x, addend := range operands(n, f) {
			if p := e.productBefore(n, x); p != nil && p.residual == nil && sameType(addend, x) {
				p.residual = addend
				return p.replace(e, n)
			}
		}
	}
	return false
}

func fuseActivation(e *editor, n *ir.Node) bool {
	activation, ok := activationOf(n)
	if !ok {
		return false
	}
	p := e.productBefore(n, n.Inputs[0])
	if p == nil {
		return false
	}
	*p.activation = activation
	return p.replace(e, n)
}

// fuseAcrossReshape moves a residual or an activation ahead of the reshape that
// follows a product, as exporters write one after a Gemm over flattened rows.
func fuseAcrossReshape(e *editor, n *ir.Node) bool {
	reshapedProduct := func(v *ir.Value) *product {
		if view := e.sole(v); reshapes(view) && sameType(v, n.Outputs[0]) && view.Inputs[0].Producer != nil {
			return e.productBefore(view.Inputs[0].Producer, view.Inputs[0])
		}
		return nil
	}
	hoist := func(view *ir.Node, absorb rule, others ...*ir.Value) bool {
		moved := e.add(n, n.Op, append([]*ir.Value{view.Inputs[0]}, others...)...)
		moved.Producer.Merged = n.Merged
		e.become(n, view, view.Op, append([]*ir.Value{moved}, view.Inputs[1:]...)...)
		n.Merged = view.Merged
		absorb(e, moved.Producer)
		return true
	}
	if _, ok := activationOf(n); ok && reshapedProduct(n.Inputs[0]) != nil {
		return hoist(n.Inputs[0].Producer, fuseActivation, n.Inputs[1:]...)
	}
	for x, addend := range operands(n, pointwise.Add) {
		if p := reshapedProduct(x); p != nil && p.residual == nil && sameType(addend, x) {
			residual := sizesOf(e.g).shapedLike(e, n, addend, p.node.Outputs[0])
			return residual != nil && hoist(x.Producer, fuseResidual, residual)
		}
	}
	return false
}

// activationOf returns what n does to its first input, if a product can do it.
func activationOf(n *ir.Node) (pointwise.Activation, bool) {
	op, ok := opOf[*ops.Elementwise](n)
	if !ok {
		return pointwise.Activation{}, false
	}
	if !is(n, pointwise.Clip) {
		return pointwise.Op(*op).Activation()
	}
	low, high := clipBound(n.Input(1), math.Inf(-1)), clipBound(n.Input(2), math.Inf(1))
	return pointwise.Activation{Name: op.Name, Min: low, Max: high}, low <= high
}

// clipBound is NaN for a bound that is not a constant.
func clipBound(v *ir.Value, omitted float64) float32 {
	if bound, ok := scalar(v); ok {
		return float32(bound)
	} else if v == nil {
		return float32(omitted)
	}
	return float32(math.NaN())
}

// splitGemm leaves C to an Add, which the next stage fuses as a bias or a residual.
func splitGemm(e *editor, n *ir.Node) bool {
	op, ok := n.Op.(*ops.Gemm)
	if !ok {
		return false
	}
	a, b, c, matmul := n.Inputs[0], n.Inputs[1], n.Input(2), &forms.MatMul{Alpha: op.Alpha}
	if op.TransA {
		a = e.add(n, &ops.Transpose{}, a)
	}
	if op.TransB {
		b = e.add(n, &ops.Transpose{}, b)
	}
	if c == nil || op.Beta == 0 {
		return e.become(n, n, matmul, a, b)
	}
	if op.Beta != 1 {
		c = e.add(n, plain(pointwise.Mul), c, e.filled("beta", c.Info.DType, float64(op.Beta)))
	}
	return e.become(n, n, plain(pointwise.Add), e.add(n, matmul, a, b), c)
}
