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

// fuseQuantize joins a QuantizeLinear to the operator before it, if that
// works on dequantised codes, so that no float32 tensor lies between them.
func fuseQuantize(e *editor, n *ir.Node) bool {
	op, ok := n.Op.(*ops.QuantizeLinear)
	if !ok || cmp.Or(op.Precision, tensor.Float32) != tensor.Float32 || n.Inputs[0].Info.DType != tensor.Float32 {
		return false
	}
	if _, ok := codingOf(n, n.Outputs[0]); !ok {
		return false
	}
	return quantizeProduct(e, n) || moveCodes(e, n) || quantizeOperator(e, n)
}

// A coding is the constant parameters of a whole 8-bit tensor.
type coding struct {
	dtype       tensor.DType
	scale, zero float64
}

// codingOf reads the parameters of a node that quantises or dequantises. It
// refuses a scale that is not positive, or so extreme that the values of codes are not ordinary floats.
func codingOf(n *ir.Node, codes *ir.Value) (coding, bool) {
	scale, constantScale := scalar(n.Inputs[1])
	zero, constantZero := scalar(n.Input(2))
	dtype := codes.Info.DType
	return coding{dtype, scale, zero}, constantScale && n.Inputs[1].Info.DType == tensor.Float32 && scale > 1e-18 && scale < 1e18 &&
		(constantZero || n.Input(2) == nil) && (dtype == tensor.Int8 || dtype == tensor.Uint8)
}

// decoded returns the node that gives v from codes, and their coding, whose type is Undefined if there is none.
func decoded(v *ir.Value) (*ir.Node, coding) {
	if n := dequantizing(v, -1); n != nil {
		if c, ok := codingOf(n, n.Inputs[0]); ok {
			return n, c
		}
	}
	return nil, coding{}
}

// quantizeProduct has a product of codes give codes.
func quantizeProduct(e *editor, n *ir.Node) bool {
	main := e.sole(n.Inputs[0])
	var op ir.Op
	var activation *pointwise.Activation
	alpha := float32(1)
	if conv, ok := opOf[*forms.ScaledConv](main); ok {
		copied := *conv
		op, activation = &copied, &copied.Activation
	} else if matmul, ok := opOf[*forms.ScaledMatMul](main); ok {
		copied := *matmul
		op, activation, alpha = &copied, &copied.Activation, matmul.Alpha
	}
	if op == nil || main.Input(forms.ResidualInput) != nil || activation.Name != "" && !activation.IsClip() {
		return false
	}
	result, _ := codingOf(n, n.Outputs[0])
	activation.Min /= float32(result.scale)
	activation.Max /= float32(result.scale)
	divided := func(v *ir.Value) *ir.Value {
		return e.add(n, plain(pointwise.Div), v, e.filled("scale", tensor.Float32, result.scale))
	}
	inputs := slices.Concat(main.Inputs, []*ir.Value{nil, e.filled("zero", result.dtype, result.zero)})
	inputs[forms.ScaleInput] = divided(inputs[forms.ScaleInput])
	if offsets := biasInSums(main); offsets != nil && alpha == 1 {
		inputs[forms.BiasInput], inputs[forms.OffsetInput] = nil, e.g.Constant(inputs[forms.BiasInput].Name, tensor.Vector(offsets...))
	} else if bias := inputs[forms.BiasInput]; bias != nil {
		inputs[forms.BiasInput] = divided(bias)
	}
	return e.become(n, main, op, inputs...)
}

// biasInSums returns a product's bias in units of its sums, if it is a whole number of them, as a
// quantiser makes it. Added to the sums, as in ONNX Runtime, it is not rounded.
func biasInSums(product *ir.Node) []int32 {
	const roundingErrors = 0x1p-21
	bias, weights := product.Input(forms.BiasInput), product.Inputs[1].Info
	scales := constantScales(product.Inputs[forms.ScaleInput])
	count, known := weights.Shape.Len().Int()
	if bias == nil || bias.Info.Const == nil || !known || bias.Info.Const.Len() == 0 || len(scales) != 1 && len(scales) != bias.Info.Const.Len() {
		return nil
	}
	offsets := make([]int32, bias.Info.Const.Len())
	room := math.MaxInt32 - 255*255*float64(count/len(offsets))
	for i, b := range bias.Info.Const.Float64s() {
		units := b / scales[i%len(scales)]
		whole := math.Round(units)
		if !(math.Abs(units-whole) <= roundingErrors*math.Abs(whole) && math.Abs(whole) <= room) {
			return nil
		}
		offsets[i] = int32(whole)
	}
	return offsets
}

// constantScales evaluates the scale that fuseDequantizedOperands makes, or returns nil.
func constantScales(scale *ir.Value) []float64 {
	if !is(scale.Producer, pointwise.Mul) || scale.Info.Rank() > 1 {
		return nil
	}
	left, right := scale.Producer.Inputs[0], scale.Producer.Inputs[1]
	if reshapes(left.Producer) {
		left = left.Producer.Inputs[0]
	}
	factor, ok := scalar(left)
	if !ok || right.Info.Const == nil {
		return nil
	}
	var scales []float64
	for _, s := range right.Info.Const.Float64s() {
		scales = append(scales, float64(float32(factor*s)))
	}
	return scales
}

// moveCodes applies to the codes an operator that only picks elements.
func moveCodes(e *editor, n *ir.Node) bool {
	result, _ := codingOf(n, n.Outputs[0])
	if source, c := decoded(n.Inputs[0]); c == result {
		return e.become(n, n, &ops.Identity{}, source.Inputs[0])
	}
	main := e.sole(n.Inputs[0])
	if main == nil || !picksElements(main) {
		return false
	}
	source, c := decoded(main.Inputs[0])
	// A window of padding alone gives the least code, which another coding would not keep the least.
	if _, pools := main.Op.(*ops.MaxPool); c.dtype != result.dtype || pools && c != result {
		return false
	}
	inputs := slices.Concat(source.Inputs[:1], main.Inputs[1:])
	if c == result {
		return e.become(n, main, main.Op, inputs...)
	}
	recode := &forms.QLinear{QLinear: ops.QLinear{Name: "QLinearIdentity", Float: &ops.Identity{}}}
	return e.become(n, main, recode, e.add(main, main.Op, inputs...), source.Inputs[1], source.Input(2), n.Inputs[1], n.Input(2))
}

func picksElements(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.MaxPool, *ops.Transpose, *ops.Slice, *ops.DepthToSpace, *ops.Gather:
		return true
	}
	return reshapes(n)
}

// quantizeOperator makes a QLinear of an operator, an activation, or one and then the other.
func quantizeOperator(e *editor, n *ir.Node) bool {
	op, main, real := &forms.QLinear{}, n, n.Inputs[0]
	if last := e.sole(real); last != nil && described(last) {
		if activation, ok := activationOf(last); ok {
			op.Activation, main, real = activation, last, last.Inputs[0]
		}
	}
	operands := []*ir.Value{real}
	op.Float = &ops.Identity{}
	if inner := e.sole(real); hasQLinear(inner) {
		op.Float, main, operands = inner.Op, inner, inner.Inputs
	}
	op.Name = "QLinear" + op.Float.Type().Name
	var inputs []*ir.Value
	for _, v := range operands {
		source, c := decoded(v)
		if c.dtype != n.Outputs[0].Info.DType {
			return false
		}
		inputs = append(inputs, source.Inputs[0], source.Inputs[1], source.Input(2))
	}
	result := []*ir.Value{n.Inputs[1], n.Input(2)}
	if _, joins := op.Float.(*ops.Concat); joins {
		// Its count of inputs gives that of its operands, so the last must not be omitted.
		inputs[len(inputs)-1] = cmp.Or(inputs[len(inputs)-1], e.filled("zero", n.Outputs[0].Info.DType, 0))
		return e.become(n, main, op, append(result, inputs...)...)
	}
	return e.become(n, main, op, append(inputs, result...)...)
}

func hasQLinear(n *ir.Node) bool {
	if n == nil {
		return false
	}
	switch op := n.Op.(type) {
	case *ops.AveragePool, *ops.Concat:
		return true
	case *ops.GlobalPool:
		return op.Name == "GlobalAveragePool"
	}
	return is(n, pointwise.Add) || is(n, pointwise.Mul)
}
