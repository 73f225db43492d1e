package ops

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	for _, product := range []bool{false, true} {
		define((&Cumulative{Product: product}).Type(), arity{required: 2, inputs: 2, outputs: 1}, func(a *Attributes) ir.Op {
			return &Cumulative{Product: product, Exclusive: a.Bool("exclusive", false), Reverse: a.Bool("reverse", false)}
		})
	}
	define(Standard("TopK"), arity{required: 2, inputs: 2, outputs: 2}, func(a *Attributes) ir.Op {
		// Without "sorted" any order will do, so the sorted one does.
		a.Bool("sorted", true)
		return &TopK{Axis: a.Int("axis", -1), Largest: a.Bool("largest", true)}
	})
}

// Cumulative is CumSum or CumProd, along the axis that its second input gives.
type Cumulative struct{ Product, Exclusive, Reverse bool }

func (op *Cumulative) Type() ir.OpType {
	if op.Product {
		return Standard("CumProd")
	}
	return Standard("CumSum")
}

func (*Cumulative) Infer(c *ir.Inference) error {
	x := c.In[0]
	given, err := needNumber(c, 1, "the axis", indexTypes)
	if axis, known := given.Int(); known {
		_, err = ResolveAxis(axis, x.Rank())
	}
	c.Set(0, x.Type())
	return firstFault(err, wideTypes.checkOperands(x))
}

// TopK gives the values and positions, in order, of as many extreme elements
// along an axis, which may be negative, as its second input says.
type TopK struct {
	Axis    int
	Largest bool
}

func (*TopK) Type() ir.OpType { return Standard("TopK") }

func (op *TopK) Infer(c *ir.Inference) error {
	x := c.In[0]
	axis, err := ResolveAxis(op.Axis, x.Rank())
	k, badK := needNumber(c, 1, "k", int64Type)
	if err = firstFault(err, badK, numberTypes.checkOperands(x)); err != nil {
		return err
	}
	if k.Less(ir.Int(0)) || x.Shape[axis].Less(k) {
		return errors.Errorf("k is %v, but axis %d has size %v", k, axis, x.Shape[axis])
	}
	shape := withSize(x.Shape, axis, k)
	c.SetTensor(0, x.DType, shape)
	c.SetTensor(1, tensor.Int64, shape)
	return nil
}
