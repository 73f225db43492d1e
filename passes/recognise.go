package passes

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file recognises operators that exporters spell out in arithmetic.

// maxSpelling bounds how deep a pattern is looked for, which keeps the walk linear.
const maxSpelling = 6

// A cubic is the coefficients of 1, x, x² and x³.
type cubic [4]float64

func (p cubic) times(q cubic) (r cubic, ok bool) {
	for i, a := range p {
		for j, b := range q {
			if i+j < len(r) {
				r[i+j] += a * b
			} else if a != 0 && b != 0 {
				return r, false
			}
		}
	}
	return r, true
}

// near allows for the digits that exporters write, and for their rounding to the type.
func (p cubic) near(want cubic, dtype tensor.DType) bool {
	tolerance := 2e-5
	switch dtype {
	case tensor.Float16:
		tolerance = 1e-3
	case tensor.BFloat16:
		tolerance = 4e-3
	}
	return slices.EqualFunc(p[:], want[:], func(a, b float64) bool { return math.Abs(a-b) <= tolerance*math.Abs(b) })
}

// cubicIn expresses v in x, however its sums and products are arranged.
func cubicIn(v, x *ir.Value, depth int) (cubic, bool) {
	if c, ok := scalar(v); ok {
		return cubic{c}, true
	}
	n := v.Producer
	if v == x || depth == 0 || !is(n, pointwise.Add) && !is(n, pointwise.Mul) && !is(n, pointwise.Div) && !is(n, pointwise.Pow) {
		return cubic{0, 1}, v == x
	}
	p, knownP := cubicIn(n.Inputs[0], x, depth-1)
	q, knownQ := cubicIn(n.Inputs[1], x, depth-1)
	switch {
	case !knownP || !knownQ:
		return p, false
	case is(n, pointwise.Add):
		return cubic{p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]}, true
	case is(n, pointwise.Mul):
		return p.times(q)
	case is(n, pointwise.Div) && q == cubic{q[0]}:
		return p.times(cubic{1 / q[0]})
	case is(n, pointwise.Pow) && q == cubic{2}:
		return p.times(p)
	case is(n, pointwise.Pow) && q == cubic{3} && p == cubic{0, 1}:
		return cubic{3: 1}, true
	}
	return p, false
}

func (r *run) equalsCubic(v, x *ir.Value, want cubic) bool {
	p, ok := cubicIn(v, x, maxSpelling)
	return ok && p.near(want, r.declaredType(x))
}

// factors flattens the products and scalings that only n reads.
func (e *editor) factors(n *ir.Node, depth int) (values []*ir.Value, coefficient float64) {
	inputs := n.Inputs
	x, coefficient, ok := scaling(n)
	switch {
	case ok:
		inputs = []*ir.Value{x}
	case is(n, pointwise.Mul):
		coefficient = 1
	default:
		return n.Outputs, 1
	}
	for _, v := range inputs {
		if inner := e.sole(v); inner != nil && depth > 0 {
			more, c := e.factors(inner, depth-1)
			values, coefficient = append(values, more...), coefficient*c
		} else {
			values = append(values, v)
		}
	}
	return values, coefficient
}

// recogniseGatedActivation finds the activations that are x times a function of x.
func recogniseGatedActivation(e *editor, n *ir.Node) bool {
	if !is(n, pointwise.Mul) && !is(n, pointwise.Div) {
		return false
	}
	values, coefficient := e.factors(n, 2)
	if len(values) != 2 {
		return false
	}
	for i, x := range values {
		op, main, want := e.gated(x, e.sole(values[1-i]))
		if op != nil && (cubic{coefficient}).near(cubic{want}, e.declaredType(x)) && sameType(x, n.Outputs[0]) {
			return e.become(n, main, op, x)
		}
	}
	return false
}

// gated returns the op that equals coefficient * x * gate, and the node to name it for.
func (e *editor) gated(x *ir.Value, gate *ir.Node) (op ir.Op, main *ir.Node, coefficient float64) {
	for v, one := range operands(gate, pointwise.Add) {
		root := math.Sqrt(2 / math.Pi)
		switch curve := e.sole(v); {
		case !isScalar(one, 1):
		case is(curve, pointwise.Erf) && e.equalsCubic(curve.Inputs[0], x, cubic{0, 1 / math.Sqrt2}):
			return plain(pointwise.Gelu), curve, 0.5
		case is(curve, pointwise.Tanh) && e.equalsCubic(curve.Inputs[0], x, cubic{0, root, 0, 0.044715 * root}):
			return &ops.Elementwise{Name: pointwise.Gelu.Name, Approximate: true}, curve, 0.5
		}
	}
	curve, _ := opOf[*ops.Elementwise](gate)
	switch {
	case is(gate, pointwise.Sigmoid) && gate.Inputs[0] == x:
		return &ops.Elementwise{Name: pointwise.Swish.Name, Alpha: 1}, gate, 1
	case is(gate, pointwise.HardSigmoid) && gate.Inputs[0] == x &&
		cubic{float64(curve.Beta), float64(curve.Alpha)}.near(cubic{0.5, 1.0 / 6}, e.declaredType(x)):
		return plain(pointwise.HardSwish), gate, 1
	case is(gate, pointwise.Clip) && isScalar(gate.Input(1), 0) && isScalar(gate.Input(2), 6) && e.equalsCubic(gate.Inputs[0], x, cubic{3, 1}):
		return plain(pointwise.HardSwish), gate, 1.0 / 6
	}
	return nil, nil, 0
}

// trailingMean matches a mean, with its axes kept, over all the axes from one on.
func trailingMean(n *ir.Node) (x *ir.Value, axis int, ok bool) {
	op, ok := opOf[*ops.Reduce](n)
	if !ok || op.Name != "ReduceMean" || !op.KeepDims || !described(n) {
		return nil, 0, false
	}
	axes := op.Axes(infos(n.Inputs))
	if len(axes) == 0 || axes[0]+len(axes) != n.Inputs[0].Info.Rank() {
		return nil, 0, false
	}
	return n.Inputs[0], axes[0], true
}

// divisionByRoot matches x / sqrt(radicand), or a product with the reciprocal.
func divisionByRoot(n *ir.Node) (x, radicand *ir.Value) {
	for x, by := range operands(n, pointwise.Div) {
		if is(by.Producer, pointwise.Sqrt) {
			return x, by.Producer.Inputs[0]
		}
	}
	for x, by := range operands(n, pointwise.Mul) {
		switch inverse := by.Producer; {
		case is(inverse, pointwise.Reciprocal) && is(inverse.Inputs[0].Producer, pointwise.Sqrt):
			return x, inverse.Inputs[0].Producer.Inputs[0]
		case is(inverse, pointwise.Div) && isScalar(inverse.Inputs[0], 1) && is(inverse.Inputs[1].Producer, pointwise.Sqrt):
			return x, inverse.Inputs[1].Producer.Inputs[0]
		case is(inverse, pointwise.Pow) && isScalar(inverse.Inputs[1], -0.5):
			return x, inverse.Inputs[0]
		}
	}
	return nil, nil
}

// recogniseNormalization finds x / sqrt(mean(x²) + epsilon), which is a layer
// normalisation if x has had its mean taken off. The scale starts as ones.
func recogniseNormalization(e *editor, n *ir.Node) bool {
	x, radicand := divisionByRoot(n)
	if x == nil || !sameType(x, n.Outputs[0]) {
		return false
	}
	for variance, addend := range operands(radicand.Producer, pointwise.Add) {
		epsilon, constant := scalar(addend)
		squares, axis, ok := trailingMean(variance.Producer)
		if !ok || !constant || !sameType(squares, x) {
			continue
		}
		normalised := x.Info.Shape[axis:]
		sizes, concrete := normalised.Ints()
		if p, ok := cubicIn(squares, x, 1); !ok || p != (cubic{2: 1}) || !concrete {
			continue
		}
		if count, _ := normalised.Len().Int(); !e.mayFill(count) {
			return false
		}
		op := &ops.LayerNormalization{Axis: axis - x.Info.Rank(), Epsilon: float32(epsilon), StashType: tensor.Float32}
		ones := e.filled("ones", x.Info.DType, 1, sizes...)
		for whole, mean := range operands(x.Producer, pointwise.Sub) {
			if of, from, ok := trailingMean(mean.Producer); ok && of == whole && from == axis {
				return e.become(n, n, op, whole, ones)
			}
		}
		return e.become(n, n, (*ops.RMSNormalization)(op), x, ones)
	}
	return false
}

// fuseNormalizationAffine gives a normalisation the scale or the bias that follows it.
func fuseNormalizationAffine(e *editor, n *ir.Node) bool {
	for x, scale := range operands(n, pointwise.Mul) {
		if norm := e.normalizationBefore(x, scale); norm != nil && isOnes(norm.Inputs[1]) {
			return e.become(n, norm, norm.Op, norm.Inputs[0], scale)
		}
	}
	for x, bias := range operands(n, pointwise.Add) {
		if op, ok := opOf[*ops.LayerNormalization](e.normalizationBefore(x, bias)); ok {
			return e.become(n, x.Producer, op, x.Producer.Inputs[0], x.Producer.Inputs[1], bias)
		}
	}
	return false
}

// normalizationBefore returns the normalisation without a bias that gives x, if operand is shaped like its scale.
func (e *editor) normalizationBefore(x, operand *ir.Value) *ir.Node {
	n := e.sole(x)
	_, layer := opOf[*ops.LayerNormalization](n)
	_, rms := opOf[*ops.RMSNormalization](n)
	if !layer && !rms || n.Input(2) != nil || !sameType(operand, n.Inputs[1]) {
		return nil
	}
	return n
}

func isOnes(v *ir.Value) bool {
	return v.IsConstant() && !slices.ContainsFunc(v.Info.Const.Float64s(), func(x float64) bool { return x != 1 })
}
