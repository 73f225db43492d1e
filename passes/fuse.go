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
	{splitGemm, recogniseAttention, recogniseGatedActivation, recogniseNormalization, fuseNormalizationAffine, recogniseGroupNorm, fuseIntegerProductScale},
	{fuseBatchNormalization, fuseChannelScale, fuseOutputScale, fuseOperandScale, fuseBias, fuseResidual, fuseActivation, fuseGate, fuseAcrossReshape, extendGroupNorm},
	{fuseDequantizedOperands},
}

func (r *run) fuse(g *ir.Graph) {
	if r.computesOnCodes() {
		r.chooseSignedness(g)
	}
	for _, stage := range fusions {
		r.sweep(g, append([]rule{unfusable}, stage...)...)
	}
	if r.computesOnCodes() {
		r.sweep(g, undescribed, fuseQuantize)
		r.sweep(g, tabulate)
	}
	if !r.Float16 {
		r.fuseChains(g)
	}
}

// fuseChains comes last, since chains hide their operators from every other rule.
func (r *run) fuseChains(g *ir.Graph) { r.sweep(g, undescribed, fuseChain) }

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
	// alpha is nil for a Conv and a PackedMatMul.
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
	} else if op, ok := main.Op.(*forms.PackedMatMul); ok && main.Input(forms.UpInput) == nil {
		packed := *op
		p.op, p.activation, p.axis = &packed, &packed.Activation, v.Info.Rank()-1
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
	out := n.Outputs[0]
	reshapedProduct := func(v *ir.Value) *product {
		view := e.sole(v)
		if reshapes(view) && slices.EqualFunc(v.Info.Shape, out.Info.Shape, ir.Dim.Matches) && view.Inputs[0].Producer != nil {
			return e.productBefore(view.Inputs[0].Producer, view.Inputs[0])
		}
		return nil
	}
	hoist := func(view *ir.Node, absorb rule, others ...*ir.Value) bool {
		op, shape := view.Op, view.Inputs[1:]
		if !sameType(view.Outputs[0], out) {
			op, shape = &ops.Reshape{AllowZero: true}, []*ir.Value{e.inputSizes().shapeValue(e, n, out.Info.Shape)}
		}
		moved := e.add(n, n.Op, append([]*ir.Value{view.Inputs[0]}, others...)...)
		moved.Producer.Merged = n.Merged
		e.become(n, view, op, append([]*ir.Value{moved}, shape...)...)
		n.Merged = view.Merged
		absorb(e, moved.Producer)
		return true
	}
	if _, ok := activationOf(n); ok && reshapedProduct(n.Inputs[0]) != nil {
		return hoist(n.Inputs[0].Producer, fuseActivation, n.Inputs[1:]...)
	}
	for x, addend := range operands(n, pointwise.Add) {
		p := reshapedProduct(x)
		if p != nil && p.residual == nil && sameType(addend, out) && (sameType(x, out) || e.inputSizes().canSpell(e.g, out.Info.Shape)) {
			residual := e.inputSizes().shapedLike(e, n, addend, p.node.Outputs[0])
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

// fitsEpilogue reports whether an addend can be the bias or the residual of the product that gives a matrix.
func fitsEpilogue(addend, matrix *ir.Value) bool {
	_, known := matrix.Info.Shape[1].Int()
	return sameType(addend, matrix) || known && variesOnlyAlong(addend, matrix.Info.Shape, 1)
}

// splitGemm leaves C to an Add, which the next stage fuses as a bias or a residual.
func splitGemm(e *editor, n *ir.Node) bool {
	op, ok := n.Op.(*ops.Gemm)
	if !ok {
		return false
	}
	a, b, c, matmul := n.Inputs[0], n.Inputs[1], n.Input(2), &forms.MatMul{Alpha: op.Alpha}
	if c != nil && op.Beta != 0 && n.Outputs[0].Info.DType == tensor.Float16 && (op.Beta != 1 || !fitsEpilogue(c, n.Outputs[0])) {
		return false // either term by itself may be out of range
	}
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
