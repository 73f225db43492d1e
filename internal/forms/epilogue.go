package forms

import (
	"cmp"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// The products here have an epilogue: Activation(product + bias + residual). Each
// has the type of the op that it extends, so that a profile calls it by that name.

// The inputs that follow the two operands. Any may be omitted but the scale.
const (
	// BiasInput is a vector over the output's channels or columns.
	BiasInput = 2 + iota
	// ResidualInput has the output's shape.
	ResidualInput
	// The rest belong to ScaledMatMul and ScaledConv.
	LeftZeroInput
	RightZeroInput
	// ScaleInput multiplies the sums. It broadcasts to the output of a
	// ScaledMatMul, and has one element or one for each channel of a ScaledConv.
	ScaleInput
	// OffsetInput is an int32 vector over the channels, which is added to the sums.
	OffsetInput
	// ResultZeroInput has the result rounded, added to this one element, and saturated to
	// its type. There is then no residual, and no activation but a Clip.
	ResultZeroInput
)

// hasEpilogue makes an op an [ir.InPlacer] on its residual.
type hasEpilogue struct{}

func (hasEpilogue) InPlacePriority(input int) float64 {
	if input == ResidualInput {
		return 5
	}
	return 0
}

// HasMoreInputs implements [opdef.Extended].
func (hasEpilogue) HasMoreInputs() {}

// inferProduct describes the output as a plain op does from some of the inputs, and checks the residual.
func inferProduct(c *ir.Inference, plain ir.Op, in ...*ir.Info) error {
	if err := plain.Infer(&ir.Inference{In: in, Out: c.Out}); err != nil {
		return err
	}
	return infer.CheckShape("the residual", c.Input(ResidualInput), c.Out[0].Shape...)
}

// widenedWeights describes the second operand as a product reads it. Beside float32, it may be stored in 16 bits.
func widenedWeights(c *ir.Inference) *ir.Info {
	weights := c.In[1]
	if c.In[0].DType == tensor.Float32 && (weights.DType == tensor.Float16 || weights.DType == tensor.BFloat16) {
		return ir.TensorInfo(tensor.Float32, weights.Shape)
	}
	return weights
}

// Conv is a convolution with an epilogue.
type Conv struct {
	hasEpilogue
	ops.Conv
	Activation pointwise.Activation
}

// AsConv returns a copy of a convolution, plain or not, as one with an epilogue.
//
//go:noinline
func AsConv(op ir.Op) (*Conv, bool) {
	switch op := op.(type) {
	case *ops.Conv:
		return &Conv{Conv: *op}, true
	case *Conv:
		return new(*op), true
	}
	return nil, false
}

func (op *Conv) Infer(c *ir.Inference) error {
	return inferProduct(c, &op.Conv, c.In[0], widenedWeights(c), c.Input(BiasInput))
}

// MatMul is Alpha times a matrix product, with an epilogue.
type MatMul struct {
	hasEpilogue
	ops.MatMul
	Alpha      float32
	Activation pointwise.Activation
}

// AsMatMul returns a copy of a matrix product, plain or not, as one with an epilogue.
func AsMatMul(op ir.Op) (*MatMul, bool) {
	switch op := op.(type) {
	case *ops.MatMul:
		return &MatMul{Alpha: 1}, true
	case *MatMul:
		return new(*op), true
	}
	return nil, false
}

func (op *MatMul) Infer(c *ir.Inference) error {
	return cmp.Or(inferProduct(c, &op.MatMul, c.In[0], widenedWeights(c)), checkColumnBias(c))
}

func checkColumnBias(c *ir.Inference) error {
	columns := ir.Int(1)
	if right := c.In[1].Shape; len(right) > 1 {
		columns = right[len(right)-1]
	}
	return infer.CheckShape("the bias", c.Input(BiasInput), columns)
}

// MultiConv has an activation for each member.
type MultiConv struct {
	ops.MultiConv
	Activations []pointwise.Activation
}

// ScaledMatMul is a MatMul of 8-bit operands less their zero points, whose
// exact sums are scaled to float32. The right operand is a matrix.
type ScaledMatMul struct{ MatMul }

func (*ScaledMatMul) Type() ir.OpType { return private("ScaledMatMul") }

func (*ScaledMatMul) Infer(c *ir.Inference) error {
	if err := inferScaled(c, &ops.QuantizedProduct{Name: "MatMulInteger"}); err != nil {
		return err
	}
	return cmp.Or(infer.CheckBroadcastsTo("the scale", c.In[ScaleInput], c.Out[0].Shape), checkColumnBias(c))
}

// ScaledConv is to Conv what ScaledMatMul is to MatMul.
type ScaledConv struct{ Conv }

func (*ScaledConv) Type() ir.OpType { return private("ScaledConv") }

func (op *ScaledConv) Infer(c *ir.Inference) error {
	if err := inferScaled(c, &ops.QuantizedProduct{Name: "ConvInteger", Conv: &op.Conv.Conv}); err != nil {
		return err
	}
	channels := c.Out[0].Shape[1]
	err := infer.CheckShape("the bias", c.In[BiasInput], channels)
	if scale := c.In[ScaleInput]; infer.CheckOneElement("the scale", scale) != nil {
		err = cmp.Or(err, infer.CheckShape("the scale", scale, channels))
	}
	return err
}

func inferScaled(c *ir.Inference, integer *ops.QuantizedProduct) error {
	if err := inferProduct(c, integer, c.In[0], c.In[1], c.In[LeftZeroInput], c.In[RightZeroInput]); err != nil {
		return err
	}
	dtype := tensor.Float32
	if zero := c.Input(ResultZeroInput); zero != nil {
		dtype = zero.DType
	}
	c.SetTensor(0, dtype, c.Out[0].Shape)
	return nil
}
