package forms

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A Slice whose starts depend on data is decomposed into the two ops here. The program is then cut
// for the sizes alone, or not at all if they can be inferred, and the position is an operand.

// SliceBounds takes the data, starts and ends of a Slice, and reads no element of the data. For each
// sliced axis, it gives the lowest position that the Slice takes, if any, and how many it takes.
type SliceBounds struct {
	// Axes may be negative. No step is 0.
	Axes, Steps []int
}

func (*SliceBounds) Type() ir.OpType { return private("SliceBounds") }

func (op *SliceBounds) Infer(c *ir.Inference) error {
	axes, err := infer.Axes(op.Axes, c.In[0].Rank())
	if err = cmp.Or(err, op.checkList("starts", c.In[1]), op.checkList("ends", c.In[2])); err != nil {
		return err
	}
	list := ir.Dims(len(axes))
	starts, ends := elementsOf(c.In[1], len(op.Axes)), elementsOf(c.In[2], len(op.Axes))
	lowest, counts := make([]ir.Dim, len(op.Axes)), make([]ir.Dim, len(op.Axes))
	for i, axis := range axes {
		lowest[i], counts[i] = op.Along(i, c.In[0].Shape[axis], starts[i], ends[i])
	}
	c.Set(0, ir.WithElements(tensor.Int64, list, lowest))
	c.Set(1, ir.WithElements(tensor.Int64, list, counts))
	return nil
}

func (op *SliceBounds) checkList(what string, list *ir.Info) error {
	if length := list.Shape.Len(); length.Differs(ir.Int(len(op.Axes))) {
		return errors.Errorf("%s has %v elements, but %d axes are sliced", what, length, len(op.Axes))
	}
	return infer.CheckIntegerList(what, list)
}

// Along returns the bounds on the i-th of the sliced axes, which has the given size.
func (op *SliceBounds) Along(i int, size, start, end ir.Dim) (lowest, count ir.Dim) {
	step := ir.Int(op.Steps[i])
	lowest, count = infer.SliceAxis(size, start, end, step)
	if op.Steps[i] < 0 {
		lowest = lowest.Add(count.Sub(ir.Int(1)).Mul(step))
	}
	return lowest, count
}

func elementsOf(list *ir.Info, length int) []ir.Dim {
	if elems, known := list.Elements(); known {
		return elems
	}
	return ir.UnknownDims(length)
}

// Window takes the data of a Slice and the outputs of its [SliceBounds], and gives what the Slice does.
type Window struct{ Axes, Steps []int }

func (*Window) Type() ir.OpType { return private("Window") }

func (op *Window) Infer(c *ir.Inference) error {
	shape := slices.Clone(c.In[0].Shape)
	axes, err := infer.Axes(op.Axes, len(shape))
	if err != nil {
		return err
	}
	counts, _ := c.NeedDims(2)
	for i, axis := range axes {
		shape[axis] = counts[i]
	}
	c.SetTensor(0, c.In[0].DType, shape)
	return nil
}
