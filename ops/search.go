package ops

import (
	"cmp"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("NonZero"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, opdef.Plain(&NonZero{}))
	opdef.Define(opdef.Standard("Compress"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Compress{Axis: a.Int("axis", 0), Flatten: !a.Has("axis")}
	})
	opdef.Define(opdef.Standard("Unique"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 4}, func(a *opdef.Attributes) ir.Op {
		return &Unique{Axis: a.Int("axis", 0), Flatten: !a.Has("axis"), Sorted: a.Bool("sorted", true)}
	})
}

// NonZero gives the coordinates of the elements that are not zero, with a row for each axis.
// Its shape depends on data, so it has no Opx: the pass "decompose" replaces it.
type NonZero struct{}

func (*NonZero) Type() ir.OpType { return opdef.Standard("NonZero") }

func (*NonZero) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Int64, ir.Shape{ir.Int(c.In[0].Rank()), ir.Unknown()})
	return infer.Comparable.CheckOperands(c.In[0])
}

// Compress keeps the slices along an axis, which may be negative, for which its second input holds.
// Its shape depends on data, so it has no Opx: the pass "decompose" replaces it.
type Compress struct {
	Axis int
	// Flatten takes the input as a vector, and ignores Axis.
	Flatten bool
}

func (*Compress) Type() ir.OpType { return opdef.Standard("Compress") }

func (op *Compress) Infer(c *ir.Inference) error {
	condition := c.In[1]
	_, err := inferSelection(c, op.Axis, op.Flatten)
	return cmp.Or(err, infer.Bool.Check("the condition", condition.DType), infer.CheckShape("the condition", condition, ir.Unknown()))
}

// inferSelection describes the first output as some of the input's slices, and returns how many there are in all.
func inferSelection(c *ir.Inference, axis int, flatten bool) (ir.Dim, error) {
	shape := c.In[0].Shape
	if flatten {
		shape, axis = ir.Shape{shape.Len()}, 0
	}
	axis, err := infer.Axis(axis, len(shape))
	if err != nil {
		return ir.Unknown(), err
	}
	c.SetTensor(0, c.In[0].DType, infer.WithSize(shape, axis, ir.Unknown()))
	return shape[axis], nil
}

// Unique gives the distinct slices along an axis, which may be negative. Its further outputs
// are where each first occurs, which of them each slice of the input is, and how often each occurs.
// Its shape depends on data, so it has no Opx: the pass "decompose" replaces it.
type Unique struct {
	Axis int
	// Flatten takes the input as a vector, and ignores Axis.
	Flatten bool
	// Sorted puts them in ascending order, and not in that of first occurrence.
	Sorted bool
}

func (*Unique) Type() ir.OpType { return opdef.Standard("Unique") }

func (op *Unique) Infer(c *ir.Inference) error {
	slices, err := inferSelection(c, op.Axis, op.Flatten)
	c.SetTensor(1, tensor.Int64, ir.UnknownDims(1))
	c.SetTensor(2, tensor.Int64, ir.Shape{slices})
	c.SetTensor(3, tensor.Int64, ir.UnknownDims(1))
	return cmp.Or(err, infer.Comparable.CheckOperands(c.In[0]))
}
