package builtin

import (
	"slices"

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

// byteTerms is [quantized.Terms] in any shape that broadcasts, except that a
// vector is over the rows for LeftZero, and over the channels for the others.
type byteTerms struct {
	quantized.Terms
	// resultZero, a scalar, has the scaled sums quantised to its type.
	resultZero *tile.Tensor
}

// byteProduct multiplies by, or convolves with, an input of 8-bit codes.
type byteProduct struct {
	opx.Base
	// conv is nil for a matrix product.
	conv       *ops.Conv
	weights    int
	transposed bool

	packed     *quantized.Weights
	packedFrom constantIdentity
}

// constantIdentity tells whether an input is the constant that it was at an earlier shape.
type constantIdentity struct {
	value *tensor.Tensor
	view  *tile.Tensor
}

func (a constantIdentity) equal(b constantIdentity) bool {
	return a.value == b.value && (a.view == b.view || a.view != nil && b.view != nil && a.view.Equal(b.view))
}

// pack returns the weights packed for the host's kernel, or nil if that cannot take them.
func (x *byteProduct) pack(c *opx.Context) *quantized.Weights {
	shape := c.InShape(x.weights)
	if !c.Graph.Target().IsHost() || slices.Contains(shape, 0) || x.conv == nil && len(shape) != 2 || x.conv != nil && x.conv.Group > 1 {
		return nil
	}
	source := constantIdentity{value: c.Const(x.weights)}
	if source.value == nil {
		if source.view = c.In(x.weights); !source.view.IsConstant() {
			return nil
		}
	}
	if x.packed != nil && source.equal(x.packedFrom) {
		return x.packed
	}
	view := source.view
	if view == nil {
		// The program keeps only the packed form, so its budget is not charged for this view.
		view = tile.NewGraph(*c.Graph.Target()).Constant("codes", source.value)
		defer c.Release(source.value)
	}
	packed, err := quantized.Pack(c.Graph, x.asMatrix(c.Graph, view))
	if err != nil {
		panic(err)
	}
	x.packed, x.packedFrom = packed, source
	return packed
}

// asMatrix returns constant weights with a column for each output channel.
func (x *byteProduct) asMatrix(g *tile.Graph, weights *tile.Tensor) *tensor.Tensor {
	last := weights.Rank() - 1
	if x.conv != nil || x.transposed {
		weights = weights.MoveDim(1, last).MoveDim(0, last)
	}
	if !weights.IsContiguous() {
		g.CheckMemory(weights.Len())
	}
	value, _ := weights.ConstantValue()
	matrix, _ := value.Reshape(weights.Len()/weights.Dim(last), weights.Dim(last))
	return matrix
}

// multiply returns int32 sums, or float32 if there is a scale, or codes if they have a zero point.
func (x *byteProduct) multiply(c *opx.Context, left *tile.Tensor, t byteTerms) *tile.Tensor {
	variesByChannelAlone := func(t *tile.Tensor) bool { return t == nil || t.Rank() <= 1 }
	if left.DType().IsInteger() && c.InType(x.weights).IsInteger() && (t.LeftZero == nil || t.LeftZero.Rank() == 0) &&
		variesByChannelAlone(t.RightZero) && variesByChannelAlone(t.Offset) && variesByChannelAlone(t.Scale) {
		if packed := x.pack(c); packed != nil {
			return x.multiplyPacked(c, left, packed, t)
		}
	}
	return x.applyTerms(c, x.multiplyWidened(c, left, t), t)
}

func (x *byteProduct) multiplyPacked(c *opx.Context, left *tile.Tensor, packed *quantized.Weights, t byteTerms) *tile.Tensor {
	g, shape := c.Graph, c.OutShape(0)
	last := len(shape) - 1
	if x.conv != nil {
		zero, window := t.LeftZero, x.conv.Resolve(left.Shape()[2:], c.InShape(x.weights)[2:])
		if zero == nil {
			zero = c.Scalar(left.DType(), 0)
		}
		left = quantized.Patches(g, left.MoveDim(1, last), zero, quantized.Window(window))
		shape = slices.Concat(shape[:1], shape[2:], shape[1:2])
		if t.Residual != nil {
			t.Residual = t.Residual.MoveDim(1, last)
		}
	}
	left = g.Reshape(left, left.Len()/left.Dim(-1), left.Dim(-1))
	if t.Residual != nil {
		t.Residual = g.Reshape(t.Residual, left.Dim(0), shape[last])
	}
	out := g.Reshape(packed.Multiply(g, left, t.Terms), shape...)
	if t.resultZero != nil {
		var terms termList
		out = terms.compute(g, t.requantized(&terms, terms.arg(out)))
	}
	if x.conv != nil {
		return out.MoveDim(last, 1)
	}
	return out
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
	return terms.compute(c.Graph, t.requantized(&terms, e))
}

// requantized takes scaled sums to the result's codes, if it has a zero point.
func (t byteTerms) requantized(terms *termList, e *expr.Expr) *expr.Expr {
	if t.resultZero == nil {
		return e
	}
	return encodeExpr(e, tensor.Float32, terms.arg(t.resultZero), t.resultZero.DType(), true)
}

// scaledProduct lowers ScaledMatMul and ScaledConv.
type scaledProduct struct {
	byteProduct
	alpha      float32
	activation pointwise.Activation
}

func (x *scaledProduct) Grow(c *opx.Context) error {
	left := c.In(0)
	t := quantized.Terms{
		LeftZero: parameterInput(c, forms.LeftZeroInput), RightZero: parameterInput(c, forms.RightZeroInput), Scale: parameterInput(c, forms.ScaleInput),
		Epilogue: epilogue.Epilogue{Alpha: x.alpha, Bias: c.In(forms.BiasInput), Residual: c.In(forms.ResidualInput), Activation: x.activation},
	}
	c.SetOut(0, x.multiply(c, left, byteTerms{Terms: t}))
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
	t := byteTerms{quantized.Terms{LeftZero: left.zero, RightZero: right.zero, Offset: parameterInput(c, in.Offset)}, result.zero}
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
