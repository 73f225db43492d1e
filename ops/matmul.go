package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	opdef.Define(opdef.Standard("MatMul"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, opdef.Plain(&MatMul{}))
	opdef.Define(opdef.Standard("Gemm"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Gemm{Alpha: a.Float("alpha", 1), Beta: a.Float("beta", 1), TransA: a.Bool("transA", false), TransB: a.Bool("transB", false)}
	})
}

// MatMul is NumPy's matrix product.
type MatMul struct{}

func (*MatMul) Type() ir.OpType { return opdef.Standard("MatMul") }

func (*MatMul) Infer(c *ir.Inference) error {
	shape, err := infer.MatMulShape(c.In[0].Shape, c.In[1].Shape)
	c.SetTensor(0, c.In[0].DType, shape)
	return cmp.Or(checkMostInputs(c, 2), infer.WideNumbers.CheckOperands(c.In...), err)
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
