package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	register(func(op *ops.QuantizedProduct) opx.Opx {
		return &quantizedProduct{op: op, byteProduct: byteProduct{conv: op.Conv, weights: op.Inputs().Right.Codes, transposed: op.TransB}}
	})
	register(func(op *forms.ScaledMatMul) opx.Opx {
		return &scaledProduct{byteProduct{weights: 1}, op.Alpha, op.Activation}
	})
	register(func(op *forms.ScaledConv) opx.Opx {
		return &scaledProduct{byteProduct{conv: &op.Conv.Conv, weights: 1}, 1, op.Activation}
	})
}

// byteTerms may here be in any shape that broadcasts, except that a
// vector is over the rows for LeftZero, and over the channels for the others.
type byteTerms = quantized.Terms

// byteProduct multiplies by, or convolves with, an input of 8-bit codes.
type byteProduct struct {
	opx.Base
	// conv is nil for a matrix product.
	conv       *ops.Conv
	weights    int
	transposed bool

	packed packedWeights
}

// multiply returns int32 sums, or float32 if there is a scale, or codes if they have a zero point.
func (x *byteProduct) multiply(c *opx.Context, left *tile.Tensor, t byteTerms) *tile.Tensor {
	variesByChannelAlone := func(t *tile.Tensor) bool { return t == nil || t.Rank() <= 1 }
	if left.DType().IsInteger() && c.InType(x.weights).IsInteger() && (t.ResultZero == nil || t.ResultZero.DType().IsInteger()) &&
		(t.LeftZero == nil || t.LeftZero.Rank() == 0) &&
		variesByChannelAlone(t.RightZero) && variesByChannelAlone(t.Offset) && variesByChannelAlone(t.Scale) {
		if out := x.multiplyPacked(c, left, t); out != nil {
			return out
		}
	}
	return x.applyTerms(c, x.multiplyWidened(c, left, t), t)
}

// exactFloatDepth is the most products of centred bytes whose sum float32 is sure to hold exactly.
const exactFloatDepth = (1 << 24) / (255 * 255)

// mostFloatSlabs bounds the steps of exactFloatProduct, so that a program does not grow with the depth.
const mostFloatSlabs = 128

// isExactInFloat reports whether float32 can give the exact sums for weights of a shape.
func (x *byteProduct) isExactInFloat(weights []int) bool {
	if x.conv == nil {
		return weights[max(len(weights)-2, 0)] <= mostFloatSlabs*exactFloatDepth
	}
	// A convolution with more input channels may be done by a transform that rounds.
	return weights[1] == 1 && intmath.Product(weights[1:]) <= exactFloatDepth
}

// multiplyWidened subtracts the zero points, and leaves the rest to the ordinary
// product. On the host that is much faster in float32, which serves wherever it is exact.
func (x *byteProduct) multiplyWidened(c *opx.Context, left *tile.Tensor, t byteTerms) *tile.Tensor {
	g, right, dtype := c.Graph, c.In(x.weights), tensor.Int32
	if x.transposed {
		right = right.Transpose(1, 0)
	}
	isFloat := left.DType().IsFloat() || right.DType().IsFloat()
	if isFloat || g.Target().IsHost() && x.isExactInFloat(right.Shape()) {
		dtype = tensor.Float32
	}
	noteOnTiles(c, "both operands are expanded whole to "+dtype.String()+", where a real device would expand a piece at a time")
	centred := func(codes, zero *tile.Tensor) *tile.Tensor {
		var terms termList
		return terms.compute(g, centredExpr(terms.arg(codes), terms.arg(zero), dtype))
	}
	left = centred(left, alongAxis(t.LeftZero, 1))
	if x.conv != nil {
		plan, err := conv.NewPlan(g.Target(), convParams(x.conv, dtype, left.Shape(), right.Shape()), planOptions(c))
		if err != nil {
			panic(err)
		}
		return c.Must(plan.Convolution(g, left, centred(right, alongAxis(t.RightZero, right.Rank()-1)), conv.Tail{}))
	}
	right = centred(right, t.RightZero)
	if isFloat || dtype == tensor.Int32 {
		return c.Apply(&ops.MatMul{}, left, right)
	}
	return exactFloatProduct(c, left, right)
}

// exactFloatProduct multiplies float32 matrices of centred bytes a slab at a time, and adds up the slabs in int32.
func exactFloatProduct(c *opx.Context, left, right *tile.Tensor) (sums *tile.Tensor) {
	for begin, depth := 0, left.Dim(-1); begin < depth || sums == nil; begin += exactFloatDepth {
		end := min(begin+exactFloatDepth, depth)
		var terms termList
		slab := c.Apply(&ops.MatMul{}, left.Slice(left.Rank()-1, begin, end), right.Slice(max(right.Rank()-2, 0), begin, end))
		e := terms.arg(slab).Cast(tensor.Int32)
		if sums != nil {
			e = e.Add(terms.arg(sums))
		}
		sums = terms.compute(c.Graph, e)
	}
	return sums
}

// applyTerms does to the sums, in one elementwise step, what the host's kernel would.
func (x *byteProduct) applyTerms(c *opx.Context, sums *tile.Tensor, t byteTerms) *tile.Tensor {
	if t.Scale == nil {
		return elementwise.Cast(c.Graph, sums, tensor.Int32)
	}
	var terms termList
	perChannel := func(t *tile.Tensor) *expr.Expr {
		if x.conv != nil {
			t = alongAxis(t, sums.Rank()-2)
		}
		return terms.arg(t)
	}
	e := terms.arg(sums)
	if t.Offset != nil {
		// Sums that were made in float32 must take the offset exactly, and wrap, as the others do.
		e = e.Cast(tensor.Int32).Add(perChannel(t.Offset))
	}
	e = t.Expr(e, perChannel(t.Scale), perChannel(t.Bias), terms.arg(t.Residual))
	if t.ResultZero != nil {
		e = encodeExpr(e, tensor.Float32, terms.arg(t.ResultZero), t.ResultZero.DType(), true)
	}
	return terms.compute(c.Graph, e)
}

// scaledProduct lowers ScaledMatMul and ScaledConv.
type scaledProduct struct {
	byteProduct
	alpha      float32
	activation pointwise.Activation
}

func (x *scaledProduct) Grow(c *opx.Context) error {
	left := c.In(0)
	t := byteTerms{
		LeftZero: parameterInput(c, forms.LeftZeroInput), RightZero: parameterInput(c, forms.RightZeroInput), Scale: parameterInput(c, forms.ScaleInput),
		Offset: parameterInput(c, forms.OffsetInput), ResultZero: parameterInput(c, forms.ResultZeroInput),
		Epilogue: epilogue.Epilogue{Alpha: x.alpha, Bias: c.In(forms.BiasInput), Residual: c.In(forms.ResidualInput), Activation: x.activation},
	}
	c.SetOut(0, x.multiply(c, left, t))
	return nil
}

type quantizedProduct struct {
	byteProduct
	op *ops.QuantizedProduct
}

func (x *quantizedProduct) Grow(c *opx.Context) error {
	g, in := c.Graph, x.op.Inputs()
	// The weights are not asked for yet, since packed ones replace them.
	in.Right.Codes = ops.Absent
	left, right, result := codedInput(c, in.Left), codedInput(c, in.Right), codedInput(c, in.Result)
	if left.codes.DType() == tensor.Float32 {
		left = quantizeDynamically(g, left.codes)
	} else if x.op.TransA {
		left.codes = left.codes.Transpose(1, 0)
	}
	t := byteTerms{LeftZero: left.zero, RightZero: right.zero, Offset: parameterInput(c, in.Offset), ResultZero: result.zero}
	t.Alpha = 1
	if right.scale != nil {
		t.Scale = productScale(g, x.op.Alpha, alongAxis(left.scale, 1), right.scale, result.scale)
	}
	if bias := optionalInput(c, in.Bias); bias != nil {
		t.Bias = elementwise.Cast(g, bias, tensor.Float32)
		if c.InInfo[x.weights].Rank() == 1 {
			t.Bias = t.Bias.Squeeze(0)
		}
	}
	c.SetOut(0, elementwise.Cast(g, x.multiply(c, left.codes, t), c.OutType(0)))
	return nil
}

// productScale is alpha*left*right/result in float32, rounded in ONNX Runtime's order. The result's may be nil.
func productScale(g *tile.Graph, alpha float32, left, right, result *tile.Tensor) *tile.Tensor {
	isKnown := func(t *tile.Tensor, rank int) bool { return t != nil && t.IsConstant() && t.Rank() <= rank }
	if g.Target().IsHost() && isKnown(left, 0) && isKnown(right, 1) && isKnown(result, 0) {
		return constantProductScale(g, alpha, left, right, result)
	}
	var terms termList
	e := terms.arg(left).Cast(tensor.Float32)
	if alpha != 1 {
		e = e.Mul(expr.Const(float64(alpha)))
	}
	e = e.Mul(terms.arg(right).Cast(tensor.Float32))
	if result != nil {
		e = e.Div(terms.arg(result).Cast(tensor.Float32))
	}
	return terms.compute(g, e)
}

// constantProductScale saves every run a step.
func constantProductScale(g *tile.Graph, alpha float32, left, right, result *tile.Tensor) *tile.Tensor {
	values := func(t *tile.Tensor) []float64 {
		value, _ := t.ConstantValue()
		return value.Float64s()
	}
	g.CheckMemory(16 * right.Len())
	factor, divisor, scales := float32(values(left)[0])*alpha, float32(values(result)[0]), make([]float32, right.Len())
	for i, scale := range values(right) {
		scales[i] = factor * float32(scale) / divisor
	}
	return g.Reshape(g.Constant("scale", tensor.Vector(scales...)), right.Shape()...)
}
