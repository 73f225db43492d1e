package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
)

func init() {
	opdef.Define(opdef.Standard("Conv"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Conv{Window: parseWindow(a), Group: a.Int("group", 1)}
	})
	opdef.Define(opdef.Standard("MatMul"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, opdef.Plain(&MatMul{Alpha: 1}))
	opdef.Define(opdef.Standard("Gemm"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Gemm{Alpha: a.Float("alpha", 1), Beta: a.Float("beta", 1), TransA: a.Bool("transA", false), TransB: a.Bool("transB", false)}
	})
}

// The inputs of Conv and MatMul that follow the two operands. Either may be omitted.
const (
	// BiasInput is a vector over the output's channels or columns.
	BiasInput = 2
	// ResidualInput has the output's shape.
	ResidualInput = 3
)

// overwritesResidual makes an op an [ir.InPlacer] on its residual.
type overwritesResidual struct{}

func (overwritesResidual) InPlacePriority(input int) float64 {
	if input == ResidualInput {
		return 5
	}
	return 0
}

// inferTail checks the bias and residual, and describes the output.
func inferTail(c *ir.Inference, shape ir.Shape, channels ir.Dim) error {
	c.SetTensor(0, c.In[0].DType, shape)
	return cmp.Or(infer.CheckShape("the bias", c.Input(BiasInput), channels), infer.CheckShape("the residual", c.Input(ResidualInput), shape...))
}

// Conv is Activation(convolution + bias + residual).
type Conv struct {
	overwritesResidual
	Window
	Group      int
	Activation pointwise.Activation
}

func (*Conv) Type() ir.OpType { return opdef.Standard("Conv") }

func (op *Conv) Infer(c *ir.Inference) error {
	if err := infer.Floats.CheckOperands(c.In...); err != nil {
		return err
	}
	shape, err := op.OutputShape(c.In[0].Shape, c.In[1].Shape)
	if err != nil {
		return err
	}
	return inferTail(c, shape, shape[1])
}

// OutputShape checks the shapes of the input and the weights, and returns that of the output.
func (op *Conv) OutputShape(x, w ir.Shape) (ir.Shape, error) {
	group := ir.Int(op.Group)
	switch {
	case len(x) < 3 || len(w) != len(x):
		return nil, errors.Errorf("the input has shape %v and the weights %v, but they must have the same rank, of 3 or more", x, w)
	case op.Group < 1 || op.Group > ir.MaxSymbol || w[0].FloorDiv(group).Mul(group).Differs(w[0]):
		return nil, errors.Errorf("%v output channels cannot be divided into %d groups", w[0], op.Group)
	case x[1].Differs(w[1].Mul(group)):
		return nil, errors.Errorf("the input has %v channels, but weights of shape %v with group %d take %v", x[1], w, op.Group, w[1].Mul(group))
	}
	sizes, err := op.OutputSizes(x[2:], w[2:])
	return append(ir.Shape{x[0], w[0]}, sizes...), err
}

// MatMul is Activation(Alpha*product + bias + residual), with numpy's product.
type MatMul struct {
	overwritesResidual
	// Alpha is 1 for a plain product.
	Alpha      float32
	Activation pointwise.Activation
}

func (*MatMul) Type() ir.OpType { return opdef.Standard("MatMul") }

func (*MatMul) Infer(c *ir.Inference) error {
	if err := infer.WideNumbers.CheckOperands(c.In...); err != nil {
		return err
	}
	b := c.In[1].Shape
	shape, err := infer.MatMulShape(c.In[0].Shape, b)
	if err != nil {
		return err
	}
	columns := ir.Int(1)
	if len(b) > 1 {
		columns = b[len(b)-1]
	}
	return inferTail(c, shape, columns)
}

// Gemm is Alpha*A*B + Beta*C, for matrices that may be transposed first. C broadcasts.
type Gemm struct {
	Alpha, Beta    float32
	TransA, TransB bool
}

func (*Gemm) Type() ir.OpType { return opdef.Standard("Gemm") }

func (op *Gemm) Infer(c *ir.Inference) error {
	a, b := c.In[0].Shape, c.In[1].Shape
	if len(a) != 2 || len(b) != 2 {
		return errors.Errorf("A and B have shapes %v and %v, but must be matrices", a, b)
	}
	if op.TransA {
		a = ir.Shape{a[1], a[0]}
	}
	if op.TransB {
		b = ir.Shape{b[1], b[0]}
	}
	shape, err := infer.MatMulShape(a, b)
	c.SetTensor(0, c.In[0].DType, shape)
	return cmp.Or(err, infer.WideNumbers.CheckOperands(c.In...), infer.CheckBroadcastsTo("C", c.Input(2), shape))
}
