package forms

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// NonZero, Compress and Unique give shapes that depend on data. Each is decomposed
// into one of the ops here, which gives a count and lists at their greatest length,
// and a Slice to that count. So the program is cut for the count alone.

// Positions counts the elements that are not zero, and lists their row-major positions.
type Positions struct {
	// Condition demands a vector of bools.
	Condition bool
}

func (*Positions) Type() ir.OpType { return private("Positions") }

func (op *Positions) Infer(c *ir.Inference) error {
	x := c.In[0]
	setCountedLists(c, x.Shape.Len())
	if op.Condition {
		return cmp.Or(infer.Bool.Check("the condition", x.DType), infer.CheckShape("the condition", x, ir.Unknown()))
	}
	return infer.Comparable.CheckOperands(x)
}

// Gradient is zero, so that a tensor may be indexed by where it is not zero.
func (*Positions) Gradient(*ir.Backward) error { return nil }

// setCountedLists describes a count, and after it lists of one length.
func setCountedLists(c *ir.Inference, length ir.Dim) {
	for i := range c.Out {
		c.SetTensor(i, tensor.Int64, ir.Shape{length})
	}
	c.SetTensor(0, tensor.Int64, ir.Dims(1))
	if length.Is(0) {
		c.Set(0, ir.ConstInfo(tensor.Vector[int64](0)))
	}
}

// Coordinates turns row-major positions in the shape that its second input lists into a row for each axis.
type Coordinates struct{}

func (*Coordinates) Type() ir.OpType { return private("Coordinates") }

func (*Coordinates) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Int64, ir.Shape{c.In[1].Shape.Len(), c.In[0].Shape.Len()})
	return nil
}

// Distinct groups the equal slices along an axis, which may be negative. It gives the
// number of groups, the first slice of each, the group of each slice, and the size of each group.
type Distinct struct {
	Axis int
	// Sorted puts the groups in ascending order, and not in that of their first slices.
	Sorted bool
}

func (*Distinct) Type() ir.OpType { return private("Distinct") }

func (op *Distinct) Infer(c *ir.Inference) error {
	x := c.In[0]
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err = cmp.Or(err, infer.Comparable.CheckOperands(x)); err != nil {
		return err
	}
	if op.Sorted && x.DType == tensor.String {
		return errors.New("strings can be sorted only if their type is known when the model is opened")
	}
	setCountedLists(c, x.Shape[axis])
	return nil
}

// StringRanks replaces strings by int64 numbers in the same order.
type StringRanks struct{}

func (*StringRanks) Type() ir.OpType { return private("StringRanks") }

func (*StringRanks) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Int64, c.In[0].Shape)
	return nil
}
