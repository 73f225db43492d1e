package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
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

func (*MatMul) Gradient(b *ir.Backward) error {
	t := tape{b}
	left, right, g := b.Inputs[0], b.Inputs[1], b.Out[0]
	if t.rankOf(right) == 1 {
		right, g = b.Apply(&Unsqueeze{}, right, t.ints(-1)), b.Apply(&Unsqueeze{}, g, t.ints(-1))
	}
	if t.rankOf(left) == 1 {
		left, g = b.Apply(&Unsqueeze{}, left, t.ints(0)), b.Apply(&Unsqueeze{}, g, t.ints(-2))
	}
	if t.wants(0) {
		b.In[0] = t.reshaped(t.productFor(left, g, t.turned(right)), b.Inputs[0])
	}
	if t.wants(1) {
		b.In[1] = t.reshaped(t.productFor(right, t.turned(left), g), b.Inputs[1])
	}
	return nil
}

// turned transposes each matrix.
func (t tape) turned(x *ir.Value) *ir.Value {
	perm := firstAxes(t.rankOf(x))
	slices.Reverse(perm[len(perm)-2:])
	return t.Apply(&Transpose{Perm: perm}, x)
}

// productFor multiplies two batches of matrices, and sums over the axes along which an operand was broadcast.
func (t tape) productFor(operand, left, right *ir.Value) *ir.Value {
	if batch := operand.Info.Shape[:operand.Info.Rank()-2]; !batch.Len().Is(1) {
		return t.summed(t.Apply(&MatMul{}, left, right), operand)
	}
	// For a single matrix, the batch joins the axis that the product sums over.
	left, right = t.Apply(&Flatten{Axis: -1}, t.turned(left)), t.Apply(&Flatten{Axis: -1}, right)
	if operand.Producer != nil && operand.Producer.Op.Type() == new(Transpose).Type() {
		// The two transposes then cancel, and the gradient lies in memory as the weight does.
		return t.turned(t.Apply(&MatMul{}, t.turned(right), left))
	}
	return t.Apply(&MatMul{}, t.turned(left), right)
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

func (op *Gemm) Gradient(b *ir.Backward) error {
	t := tape{b}
	left, right, g := b.Inputs[0], b.Inputs[1], b.Out[0]
	if t.wants(0) && op.TransA {
		b.In[0] = b.Apply(&Gemm{Alpha: op.Alpha, TransA: op.TransB, TransB: true}, right, g)
	} else if t.wants(0) {
		b.In[0] = b.Apply(&Gemm{Alpha: op.Alpha, TransB: !op.TransB}, g, right)
	}
	if t.wants(1) && op.TransB {
		b.In[1] = b.Apply(&Gemm{Alpha: op.Alpha, TransA: true, TransB: op.TransA}, g, left)
	} else if t.wants(1) {
		b.In[1] = b.Apply(&Gemm{Alpha: op.Alpha, TransA: !op.TransA}, left, g)
	}
	if t.wants(2) {
		b.In[2] = t.summed(g, b.Inputs[2])
	}
	if t.wants(2) && op.Beta != 1 {
		b.In[2] = t.spell(arg0.Mul(expr.Const(float64(op.Beta))), b.In[2])
	}
	return nil
}
