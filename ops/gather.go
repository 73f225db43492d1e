package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	binary := opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}
	opdef.Define(opdef.Standard("Gather"), binary, func(a *opdef.Attributes) ir.Op { return &Gather{Axis: a.Int("axis", 0)} })
	opdef.Define(opdef.Standard("GatherElements"), binary, func(a *opdef.Attributes) ir.Op { return &GatherElements{Axis: a.Int("axis", 0)} })
	opdef.Define(opdef.Standard("GatherND"), binary, func(a *opdef.Attributes) ir.Op { return &GatherND{BatchDims: a.Int("batch_dims", 0)} })
}

// Gather takes the slices that its second input lists along an axis, which may be negative.
type Gather struct{ Axis int }

func (*Gather) Type() ir.OpType { return opdef.Standard("Gather") }

// Views holds for the data, of which indices that are known and evenly spaced make a view.
func (*Gather) Views(input int) bool { return input == 0 }

func (op *Gather) Infer(c *ir.Inference) error {
	x, indices := c.In[0], elementsOf(c.In[1])
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err = cmp.Or(err, infer.Indexes.Check("indices", c.In[1].DType)); err != nil {
		return err
	}
	size := x.Shape[axis]
	for _, i := range indices.elems {
		if size.AtMost(i) || i.Less(negateDim(size)) {
			return errors.Errorf("index %v is out of range for axis %d of shape %v", i, axis, x.Shape)
		}
	}
	if indices.elems == nil || !ir.Shape(indices.elems).IsConcrete() {
		x = x.Type()
	}
	after := axis + len(indices.shape)
	c.Set(0, rearranged(x, slices.Concat(x.Shape[:axis], indices.shape, x.Shape[axis+1:]), func(index, from []int) {
		i, _ := indices.at(index[axis:after]).Int()
		n, _ := size.Int()
		copy(from, index[:axis])
		from[axis] = (i + n) % n
		copy(from[axis+1:], index[after:])
	}))
	return nil
}

func (op *Gather) Gradient(b *ir.Backward) error {
	return tape{b}.addAtIndices(func(sum, g, indices *ir.Value) *ir.Value {
		return b.Apply(&backward.GatherAdd{Axis: op.Axis}, sum, g, indices)
	})
}

// addAtIndices sets the gradient of a gather. An index may come thousands of times, and a sum of 16 bits would stop growing.
func (t tape) addAtIndices(add func(sum, g, indices *ir.Value) *ir.Value) error {
	x, indices := t.Inputs[0], t.Inputs[1]
	dtype := expr.WorkingType(x.Info.DType)
	if indices.Info.Ranked && indices.Info.Shape.Len().Is(1) {
		dtype = x.Info.DType
	}
	sum := add(t.converted(t.takeSum(), dtype), t.converted(t.Out[0], dtype), indices)
	t.In[0] = t.converted(sum, x.Info.DType)
	return nil
}

// GatherElements takes one element for each of its indices along an axis, which may be negative.
type GatherElements struct{ Axis int }

func (*GatherElements) Type() ir.OpType { return opdef.Standard("GatherElements") }

func (op *GatherElements) Infer(c *ir.Inference) error {
	x, indices := c.In[0], c.In[1]
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err = cmp.Or(err, infer.Indexes.Check("indices", indices.DType)); err != nil {
		return err
	}
	if indices.Rank() != x.Rank() {
		return errors.Errorf("indices has shape %v, but must have the rank of the data, %v", indices.Shape, x.Shape)
	}
	for k, size := range indices.Shape {
		if k != axis && x.Shape[k].Less(size) {
			return errors.Errorf("indices has shape %v, which exceeds the data's %v on axis %d", indices.Shape, x.Shape, k)
		}
	}
	c.SetTensor(0, x.DType, indices.Shape)
	return nil
}

func (op *GatherElements) Gradient(b *ir.Backward) error {
	return tape{b}.addAtIndices(func(sum, g, indices *ir.Value) *ir.Value {
		return b.Apply(&ScatterElements{Axis: op.Axis, Reduction: "add"}, sum, indices, g)
	})
}

// GatherND takes the slices whose coordinates lie along the last axis of its second input.
type GatherND struct{ BatchDims int }

func (*GatherND) Type() ir.OpType { return opdef.Standard("GatherND") }

func (op *GatherND) Infer(c *ir.Inference) error {
	x, indices, batch := c.In[0], c.In[1], op.BatchDims
	if err := infer.Indexes.Check("indices", indices.DType); err != nil {
		return err
	}
	if batch < 0 || batch >= min(x.Rank(), indices.Rank()) {
		return errors.Errorf("batch_dims is %d, but must be below the ranks of %v and %v", batch, x.Shape, indices.Shape)
	}
	if err := infer.CheckShape("indices", indices, slices.Concat(x.Shape[:batch], indices.Shape[batch:])...); err != nil {
		return err
	}
	last := indices.Rank() - 1
	depth, ok := indices.Shape[last].Int()
	if !ok {
		c.Set(0, infer.Unranked(x.DType))
		return nil
	}
	if depth < 1 || depth > x.Rank()-batch {
		return errors.Errorf("indices has %d coordinates, but must have 1 to %d", depth, x.Rank()-batch)
	}
	c.SetTensor(0, x.DType, slices.Concat(indices.Shape[:last], x.Shape[batch+depth:]))
	return nil
}

func (op *GatherND) Gradient(b *ir.Backward) error {
	return tape{b}.addAtIndices(func(sum, g, indices *ir.Value) *ir.Value {
		return b.Apply(&backward.GatherNDAdd{BatchDims: op.BatchDims}, sum, g, indices)
	})
}
