package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	for _, product := range []bool{false, true} {
		opdef.Define((&Cumulative{Product: product}).Type(), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) *Cumulative {
			return &Cumulative{Product: product, Exclusive: a.Bool("exclusive", false), Reverse: a.Bool("reverse", false)}
		})
	}
	opdef.Define(opdef.Standard("TopK"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		// Without "sorted" any order will do, so the sorted one does.
		a.Bool("sorted", true)
		return &TopK{Axis: a.Int("axis", -1), Largest: a.Bool("largest", true)}
	})
}

// Cumulative is CumSum or CumProd, along the axis that its second input gives.
type Cumulative struct{ Product, Exclusive, Reverse bool }

func (op *Cumulative) Type() ir.OpType {
	if op.Product {
		return opdef.Standard("CumProd")
	}
	return opdef.Standard("CumSum")
}

func (*Cumulative) Infer(c *ir.Inference) error {
	x := c.In[0]
	given, err := needNumber(c, 1, "the axis", infer.Indexes)
	if axis, known := given.Int(); known {
		_, err = infer.Axis(axis, x.Rank())
	}
	c.Set(0, x.Type())
	return cmp.Or(err, infer.WideNumbers.CheckOperands(x))
}

func (op *Cumulative) Gradient(b *ir.Backward) error {
	t, x, axis := tape{b}, b.Inputs[0], b.Inputs[1]
	backwards := &Cumulative{Exclusive: op.Exclusive, Reverse: !op.Reverse}
	if !op.Product {
		b.In[0] = b.Apply(backwards, b.Out[0], axis)
		return nil
	}
	// A factor bears on the products that have no 0 but itself.
	isZero, factors := t.matches(x, t.number(x, 0)), t.withoutZeros(x)
	products, zeros := b.Apply(op, factors, axis), b.Apply(&Cumulative{Exclusive: op.Exclusive, Reverse: op.Reverse}, isZero, axis)
	laterWith := func(count *expr.Expr) *ir.Value {
		return b.Apply(backwards, t.spell(expr.Where(arg2.Equal(count), arg0.Mul(arg1), number0), b.Out[0], products, zeros), axis)
	}
	b.In[0] = t.spell(expr.Where(arg0.Equal(number0), arg2, arg1.Div(arg0)), x, laterWith(number0), laterWith(number1))
	return nil
}

// TopK gives the values and positions, in order, of as many extreme elements
// along an axis, which may be negative, as its second input says.
type TopK struct {
	Axis    int
	Largest bool
}

func (*TopK) Type() ir.OpType { return opdef.Standard("TopK") }

func (op *TopK) Infer(c *ir.Inference) error {
	x := c.In[0]
	axis, err := infer.Axis(op.Axis, x.Rank())
	k, badK := needNumber(c, 1, "k", infer.Int64)
	if err = cmp.Or(err, badK, infer.Numbers.CheckOperands(x)); err != nil {
		return err
	}
	if k.Less(ir.Int(0)) || x.Shape[axis].Less(k) {
		return errors.Errorf("k is %v, but axis %d has size %v", k, axis, x.Shape[axis])
	}
	shape := infer.WithSize(x.Shape, axis, k)
	c.SetTensor(0, x.DType, shape)
	c.SetTensor(1, tensor.Int64, shape)
	return nil
}

func (op *TopK) Gradient(b *ir.Backward) error {
	t := tape{b}
	b.In[0] = b.Apply(&ScatterElements{Axis: op.Axis, Reduction: "add"}, t.takeSum(), t.output(1), b.Out[0])
	return nil
}
