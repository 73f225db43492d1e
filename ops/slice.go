package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	opdef.Define(opdef.Standard("Slice"), opdef.Arity{Required: 3, Inputs: 5, Outputs: 1}, opdef.Plain(&Slice{}))
	opdef.Define(opdef.Standard("Concat"), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		a.Require("axis")
		return &Concat{Axis: a.Int("axis", 0)}
	})
	opdef.Define(opdef.Standard("Split"), opdef.Arity{Required: 1, Inputs: 2, Outputs: opdef.Many}, func(a *opdef.Attributes) ir.Op {
		if n := a.Int("num_outputs", len(a.Outputs)); n != len(a.Outputs) {
			a.Fail("num_outputs is %d, but the node has %d outputs", n, len(a.Outputs))
		}
		if a.Has("num_outputs") && len(a.Inputs) > 1 && a.Inputs[1] {
			a.Fail("num_outputs cannot be given together with the split input")
		}
		return &Split{Axis: a.Int("axis", 0)}
	})
}

// Slice takes evenly spaced elements. Its inputs are data, starts, ends, axes and steps.
type Slice struct{ viewsFirst }

// SliceRange is the positions Start, Start+Step, ... that a Slice takes along one axis.
// Step may be negative. It is 1 when Count is below 2, and Start is 0 when Count is.
type SliceRange struct{ Start, Step, Count int }

type symbolicRange struct{ start, step, count ir.Dim }

func (*Slice) Type() ir.OpType { return opdef.Standard("Slice") }

// Ranges returns a range for every axis of the data, given concrete inputs that Infer accepts.
func (*Slice) Ranges(in []*ir.Info) []SliceRange {
	symbolic, _ := sliceRanges(&ir.Inference{In: in})
	return concreteRanges(symbolic)
}

// concreteRanges returns nil unless all the ranges are plain numbers.
func concreteRanges(symbolic []symbolicRange) []SliceRange {
	ranges := make([]SliceRange, len(symbolic))
	for axis, r := range symbolic {
		n, ok := ir.Shape{r.start, r.step, r.count}.Ints()
		switch {
		case !ok:
			return nil
		case n[2] == 0:
			ranges[axis] = SliceRange{0, 1, 0}
		case n[2] == 1:
			ranges[axis] = SliceRange{n[0], 1, 1}
		default:
			ranges[axis] = SliceRange{n[0], n[1], n[2]}
		}
	}
	return ranges
}

// KeepsAll reports whether the output is sure to equal the data.
func (*Slice) KeepsAll(in []*ir.Info) bool {
	ranges, err := sliceRanges(&ir.Inference{In: in})
	return err == nil && slices.EqualFunc(ranges, in[0].Shape, func(r symbolicRange, size ir.Dim) bool {
		return r.step.Is(1) && r.count.Equal(size)
	})
}

func (*Slice) Infer(c *ir.Inference) error {
	symbolic, err := sliceRanges(c)
	if err != nil {
		return err
	}
	x := c.In[0]
	shape := make(ir.Shape, x.Rank())
	for axis, r := range symbolic {
		shape[axis] = r.count
	}
	var ranges []SliceRange
	if followedTypes.Has(x.DType) {
		ranges = concreteRanges(symbolic)
	}
	if ranges == nil {
		c.SetTensor(0, x.DType, shape)
		return nil
	}
	c.Set(0, rearranged(x, shape, func(index, from []int) {
		for axis, r := range ranges {
			from[axis] = r.Start + index[axis]*r.Step
		}
	}))
	return nil
}

func (*Slice) Gradient(b *ir.Backward) error {
	b.In[0] = b.Apply(&backward.SliceAdd{}, append([]*ir.Value{tape{b}.takeSum(), b.Out[0]}, b.Inputs[1:]...)...)
	return nil
}

// sliceLists returns starts, ends, axes and steps, and whether all their lengths are known.
func sliceLists(c *ir.Inference) (lists [4]ir.Shape, known bool, err error) {
	known = true
	for i, what := range [...]string{"starts", "ends", "axes", "steps"} {
		if c.Input(i+1) == nil {
			continue
		}
		if err := infer.CheckIntegerList(what, c.In[i+1]); err != nil {
			return lists, false, err
		}
		list, ok := c.NeedDims(i + 1)
		if lists[i], known = list, known && ok; known && len(list) != len(lists[0]) {
			return lists, false, errors.Errorf("%s has %d elements, but starts has %d", what, len(list), len(lists[0]))
		}
	}
	if c.Input(3) == nil {
		lists[2] = ir.Dims(firstAxes(len(lists[0]))...)
	}
	if c.Input(4) == nil {
		lists[3] = slices.Repeat(ir.Dims(1), len(lists[0]))
	}
	return lists, known, nil
}

func sliceRanges(c *ir.Inference) ([]symbolicRange, error) {
	lists, known, err := sliceLists(c)
	if err != nil {
		return nil, err
	}
	shape := c.In[0].Shape
	axes, ok := lists[2].Ints()
	if !known || !ok {
		return slices.Repeat([]symbolicRange{{ir.Unknown(), ir.Unknown(), ir.Unknown()}}, len(shape)), nil
	}
	if axes, err = infer.Axes(axes, len(shape)); err != nil {
		return nil, err
	}
	ranges := make([]symbolicRange, len(shape))
	for axis, size := range shape {
		ranges[axis] = symbolicRange{ir.Int(0), ir.Int(1), size}
	}
	for i, axis := range axes {
		if lists[3][i].Is(0) {
			return nil, errors.Errorf("the step along axis %d is 0", axis)
		}
		ranges[axis] = sliceAxis(shape[axis], lists[0][i], lists[1][i], lists[3][i])
	}
	return ranges, nil
}

func sliceAxis(size, start, end, step ir.Dim) symbolicRange {
	first, count := infer.SliceAxis(size, start, end, step)
	return symbolicRange{first, step, count}
}

// Concat joins tensors along an axis, which may be negative. An input whose size on that axis
// is 0 need not match the others' sizes, and one of shape [0] not even their rank.
type Concat struct{ Axis int }

func (*Concat) Type() ir.OpType { return opdef.Standard("Concat") }

// Views implements [ir.Viewer].
func (*Concat) Views(int) bool { return true }

func (op *Concat) Infer(c *ir.Inference) error {
	rank := 0
	for _, x := range c.In {
		rank = max(rank, x.Rank())
	}
	axis, err := infer.Axis(op.Axis, rank)
	if err = cmp.Or(err, infer.AllTypes.CheckOperands(c.In...)); err != nil {
		return err
	}
	var parts []*ir.Info
	var agreed ir.Shape
	total := ir.Int(0)
	for i, x := range c.In {
		if x.Rank() != rank {
			if x.Rank() != 1 || x.Shape[0].Differs(ir.Int(0)) {
				return errors.Errorf("input %d has shape %v, but must have rank %d", i, x.Shape, rank)
			}
			continue
		}
		parts, total = append(parts, x), total.Add(x.Shape[axis])
		if total.Less(ir.Int(0)) {
			return errors.Errorf("the sizes on axis %d are too large to add", axis)
		}
		if ir.Int(0).Less(x.Shape[axis]) {
			if agreed, err = matchAcross(agreed, x.Shape, axis); err != nil {
				return errors.Errorf("input %d has shape %v, but %v", i, x.Shape, err)
			}
		}
	}
	if agreed == nil {
		agreed = sharedSizes(parts, axis)
	}
	c.Set(0, concatenated(parts, axis, infer.WithSize(agreed, axis, total)))
	return nil
}

func (op *Concat) Gradient(b *ir.Backward) error {
	t := tape{b}
	rank := t.rankOf(b.Outputs[0])
	axis, _ := infer.Axis(op.Axis, rank) // Infer has checked it
	sizes := make([]*ir.Value, len(b.Inputs))
	for i, x := range b.Inputs {
		if sizes[i] = t.ints(0); t.rankOf(x) == rank {
			sizes[i] = t.sizeOf(x, axis)
		}
	}
	for i, part := range b.ApplyN(&Split{Axis: axis}, len(sizes), b.Out[0], b.Apply(&Concat{}, sizes...)) {
		if t.wants(i) {
			b.In[i] = t.reshaped(part, b.Inputs[i])
		}
	}
	return nil
}

// matchAcross checks a shape against that agreed so far, if any, on all axes but one, and refines that.
func matchAcross(agreed, shape ir.Shape, axis int) (ir.Shape, error) {
	if agreed == nil {
		return slices.Clone(shape), nil
	}
	for k, size := range shape {
		if k != axis && size.Differs(agreed[k]) {
			return nil, errors.Errorf("must have size %v on axis %d", agreed[k], k)
		}
		if _, plain := size.Int(); plain {
			agreed[k] = size
		}
	}
	return agreed, nil
}

// sharedSizes is the shape of a Concat of which every part may be empty. Any that
// is not would decide it, and the first does if all are.
func sharedSizes(parts []*ir.Info, axis int) ir.Shape {
	shared := parts[0].Type()
	for _, x := range parts[1:] {
		if !x.Shape[axis].Is(0) {
			shared = eitherTensor(shared, x)
		}
	}
	return shared.Shape
}

func concatenated(in []*ir.Info, axis int, shape ir.Shape) *ir.Info {
	dtype := in[0].DType
	if _, short := shortSizes(dtype, shape); !short || slices.ContainsFunc(in, func(x *ir.Info) bool { return !x.IsConcrete() }) {
		return ir.TensorInfo(dtype, shape)
	}
	from := make([]int, len(shape))
	return tabulate(dtype, shape, func(index []int) ir.Dim {
		copy(from, index)
		for part := 0; ; part++ {
			size, _ := in[part].Shape[axis].Int()
			if from[axis] < size {
				return elementsOf(in[part]).at(from)
			}
			from[axis] -= size
		}
	})
}

// Split cuts a tensor along an axis, which may be negative, into the sizes that
// its second input lists, or else into equal parts of which the last may be smaller.
type Split struct {
	viewsFirst
	Axis int
}

func (*Split) Type() ir.OpType { return opdef.Standard("Split") }

// Sizes returns the size of each part, omitted outputs included, given concrete inputs that Infer accepts.
func (op *Split) Sizes(in []*ir.Info, outputs int) []int {
	axis, _ := infer.Axis(op.Axis, in[0].Rank())
	symbolic, _ := splitSizes(&ir.Inference{In: in}, in[0].Shape[axis], outputs)
	sizes, _ := symbolic.Ints()
	return sizes
}

func (op *Split) Infer(c *ir.Inference) error {
	x := c.In[0]
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err != nil {
		return err
	}
	sizes, err := splitSizes(c, x.Shape[axis], len(c.Out))
	if err != nil {
		return err
	}
	if !sizes.IsConcrete() {
		x = x.Type()
	}
	offset := 0
	for i, size := range sizes {
		c.Set(i, rearranged(x, infer.WithSize(x.Shape, axis, size), func(index, from []int) {
			copy(from, index)
			from[axis] += offset
		}))
		n, _ := size.Int()
		offset += n
	}
	return nil
}

func (op *Split) Gradient(b *ir.Backward) error {
	t := tape{b}
	parts := b.ApplyN(op, len(b.Out), t.zeros(b.Inputs[0]), b.Input(1))
	for i, g := range b.Out {
		parts[i] = cmp.Or(g, parts[i])
	}
	b.In[0] = t.reshaped(b.Apply(&Concat{Axis: op.Axis}, parts...), b.Inputs[0])
	return nil
}

func splitSizes(c *ir.Inference, whole ir.Dim, parts int) (ir.Shape, error) {
	if c.Input(1) == nil {
		part := whole.CeilDiv(ir.Int(parts))
		sizes := slices.Repeat(ir.Shape{part}, parts)
		if sizes[parts-1] = whole.Sub(part.Mul(ir.Int(parts - 1))); sizes[parts-1].Less(ir.Int(0)) {
			return nil, errors.Errorf("size %v cannot be split into %d parts", whole, parts)
		}
		return sizes, nil
	}
	sizes, ok, err := needSizes(c, 1, "the split")
	if !ok {
		return ir.UnknownDims(parts), err
	}
	if len(sizes) != parts {
		return nil, errors.Errorf("the split lists %d sizes, but the node has %d outputs", len(sizes), parts)
	}
	total := ir.Int(0)
	for _, size := range sizes {
		total = total.Add(size)
	}
	if total.Differs(whole) || slices.ContainsFunc(sizes, whole.Less) {
		return nil, errors.Errorf("the split %v must add up to %v", sizes, whole)
	}
	return sizes, nil
}
