package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
)

var padModes = opdef.OneOf("mode", "constant", "reflect", "edge", "wrap")

func init() {
	opdef.Define(opdef.Standard("Pad"), opdef.Arity{Required: 2, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Pad{Mode: padModes.Read(a)}
	})
	opdef.Define(opdef.Standard("CenterCropPad"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &CenterCropPad{Axes: a.Ints("axes")}
	})
}

// Pad adds elements at the ends of axes, after removing those that negative
// amounts say. Its inputs are data, pads, a constant value and axes.
type Pad struct{ Mode string }

func (*Pad) Type() ir.OpType { return opdef.Standard("Pad") }

// Views implements [ir.Viewer].
func (*Pad) Views(input int) bool { return input == 0 || input == 2 }

// Amounts returns what goes before and after every axis, if that is known. Infer must accept the inputs.
func (*Pad) Amounts(in []*ir.Info) (before, after []int, known bool) {
	begins, ends, _ := padAmounts(&ir.Inference{In: in})
	before, knownBefore := begins.Ints()
	after, knownAfter := ends.Ints()
	return before, after, knownBefore && knownAfter
}

func (op *Pad) Infer(c *ir.Inference) error {
	if err := padModes.Check(op.Mode); err != nil {
		return err
	}
	x := c.In[0]
	before, after, err := padAmounts(c)
	if err = cmp.Or(err, infer.AllTypes.CheckOperands(x, c.Input(2)), infer.CheckOneElement("constant_value", c.Input(2))); err != nil {
		return err
	}
	shape, zero := make(ir.Shape, x.Rank()), ir.Int(0)
	for axis, size := range x.Shape {
		shape[axis] = size.Add(before[axis]).Add(after[axis])
		if shape[axis].Less(zero) {
			return errors.Errorf("pads %v and %v remove more than axis %d of shape %v has", before[axis], after[axis], axis, x.Shape)
		}
		kept := size.Add(before[axis].Min(zero)).Add(after[axis].Min(zero))
		if op.Mode != "constant" && kept.AtMost(zero) && zero.Less(shape[axis]) {
			return errors.Errorf("axis %d of shape %v has no element left to pad with in mode %q", axis, x.Shape, op.Mode)
		}
	}
	c.SetTensor(0, x.DType, shape)
	return nil
}

func (op *Pad) Gradient(b *ir.Backward) error {
	t, x, g := tape{b}, b.Inputs[0], b.Out[0]
	if op.Mode != "constant" {
		return op.copiedBorderGradient(t)
	}
	pads, axes := b.Inputs[1], b.Input(3)
	b.In[0] = t.reshaped(b.Apply(op, g, t.of(pointwise.Neg, pads), nil, axes), x)
	if t.wants(2) {
		isBorder := b.Apply(op, t.zeros(x), pads, t.number(x, 1), axes)
		b.In[2] = t.reshaped(b.Apply(&Reduce{Name: "ReduceSum"}, t.of(pointwise.Mul, g, isBorder)), b.Inputs[2])
	}
	return nil
}

// copiedBorderGradient takes each axis as a Gather, whose indices are its positions padded in the same way.
func (op *Pad) copiedBorderGradient(t tape) error {
	x, pads, g := t.Inputs[0], t.Inputs[1], t.Out[0]
	rank := t.rankOf(x)
	axes := firstAxes(rank)
	if listed := t.Input(3); listed != nil {
		if axes, _, _ = needAxes(&ir.Inference{In: []*ir.Info{listed.Info}}, 0, func(int) int { return rank }); axes == nil {
			return errors.Errorf("its gradient in mode %q needs constant axes", op.Mode)
		}
	}
	for i, axis := range axes {
		amounts := t.Apply(&Gather{}, pads, t.ints(i, len(axes)+i))
		if known, _ := amounts.Info.Elements(); ir.Shape(known).Equal(ir.Dims(0, 0)) {
			continue
		}
		size := t.sizeOf(x, axis)
		shape := t.Apply(&Concat{}, t.Apply(&Shape{End: axis}, g), size, t.Apply(&Shape{Start: axis + 1, End: rank}, g))
		g = t.Apply(&backward.GatherAdd{Axis: axis}, t.Apply(&Expand{}, t.number(g, 0), shape), g, t.Apply(op, t.positions(size), amounts))
	}
	t.In[0] = g
	return nil
}

func padAmounts(c *ir.Inference) (before, after ir.Shape, err error) {
	rank := c.In[0].Rank()
	before, after = ir.UnknownDims(rank), ir.UnknownDims(rank)
	if err := cmp.Or(infer.CheckIntegerList("pads", c.In[1]), infer.CheckIntegerList("axes", c.Input(3))); err != nil {
		return before, after, err
	}
	pads, known := c.NeedDims(1)
	axes := firstAxes(rank)
	if c.Input(3) != nil {
		given, counted := c.NeedDims(3)
		var concrete bool
		axes, concrete = ir.Shape(given).Ints()
		known = known && counted && concrete
	}
	if !known {
		return before, after, nil
	}
	if axes, err = infer.Axes(axes, rank); err != nil {
		return before, after, err
	}
	if len(pads) != 2*len(axes) {
		return before, after, errors.Errorf("pads has %d elements, but %d axes need %d", len(pads), len(axes), 2*len(axes))
	}
	// Beyond this, sizes could overflow.
	const most = min(1<<56, math.MaxInt/4)
	if slices.ContainsFunc(pads, func(d ir.Dim) bool { return d.Less(ir.Int(-most)) || ir.Int(most).Less(d) }) {
		return before, after, errors.Errorf("pads %v are too large", ir.Shape(pads))
	}
	before, after = make(ir.Shape, rank), make(ir.Shape, rank)
	for i, axis := range axes {
		before[axis], after[axis] = pads[i], pads[len(axes)+i]
	}
	return before, after, nil
}

// CenterCropPad crops, or pads with zeros, to the sizes that its second input lists. Nil axes are all.
type CenterCropPad struct {
	viewsFirst
	Axes []int
}

func (*CenterCropPad) Type() ir.OpType { return opdef.Standard("CenterCropPad") }

func (op *CenterCropPad) Infer(c *ir.Inference) error {
	x, axes := c.In[0], op.Axes
	if axes == nil {
		axes = firstAxes(x.Rank())
	}
	axes, err := infer.Axes(axes, x.Rank())
	if err != nil {
		return err
	}
	sizes, err := needSizesOf(c, 1, "the shape", len(axes))
	if err != nil {
		return err
	}
	shape := slices.Clone(x.Shape)
	for i, axis := range axes {
		shape[axis] = sizes[i]
	}
	c.SetTensor(0, x.DType, shape)
	return nil
}

func (*CenterCropPad) Gradient(b *ir.Backward) error {
	b.In[0] = b.Apply(&CenterCropPad{}, b.Out[0], tape{b}.shapeOf(b.Inputs[0]))
	return nil
}

// needSizesOf is needSizes for a list whose length is fixed.
func needSizesOf(c *ir.Inference, i int, what string, length int) (ir.Shape, error) {
	sizes, ok, err := needSizes(c, i, what)
	switch {
	case !ok:
		return ir.UnknownDims(length), err
	case len(sizes) != length:
		return nil, errors.Errorf("%s has %d elements, but must have %d", what, len(sizes), length)
	}
	return sizes, nil
}
