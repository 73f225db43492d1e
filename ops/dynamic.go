package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// DynamicKind says what a [Dynamic] does with its window.
type DynamicKind string

// The inputs are the target, the index, and then the slice, or for DynamicSlice
// an optional buffer that gives the output its shape and layout. DynamicZero has no third.
const (
	DynamicSlice  DynamicKind = "DynamicSlice"
	DynamicUpdate DynamicKind = "DynamicUpdate"
	DynamicAdd    DynamicKind = "DynamicAdd"
	DynamicZero   DynamicKind = "DynamicZero"
)

func init() {
	for _, inPlace := range []bool{false, true} {
		for kind, inputs := range map[DynamicKind]int{DynamicSlice: 3, DynamicUpdate: 3, DynamicAdd: 3, DynamicZero: 2} {
			n := opdef.Arity{Required: inputs, Inputs: inputs, Outputs: 1}
			if kind == DynamicSlice && !inPlace {
				n.Required = 2
			}
			opdef.Define((&Dynamic{Kind: kind, InPlace: inPlace}).Type(), n, func(a *opdef.Attributes) *Dynamic { return parseDynamic(a, kind, inPlace) })
		}
	}
	opdef.Define(opdef.Standard("TensorScatter"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &TensorScatter{Axis: a.Int("axis", -2), Circular: a.Choice("mode", "linear", "circular") == "circular"}
	})
}

func parseDynamic(a *opdef.Attributes, kind DynamicKind, inPlace bool) *Dynamic {
	a.Require("axes", "sizes")
	a.Bool("noOverlap", false) // It promises disjoint windows, on which nothing here depends.
	return &Dynamic{Kind: kind, InPlace: inPlace, Axes: a.Ints("axes"), Sizes: a.Ints("sizes")}
}

// Dynamic reads or writes a window that starts where its second input says, and wraps.
type Dynamic struct {
	Kind DynamicKind
	// InPlace only asks to be considered first.
	InPlace     bool
	Axes, Sizes []int
}

func (op *Dynamic) Type() ir.OpType {
	if op.InPlace {
		return ir.OpType{Domain: opdef.Graphcore, Name: string(op.Kind) + "Inplace"}
	}
	return ir.OpType{Domain: opdef.Graphcore, Name: string(op.Kind)}
}

// updatePriority ranks an op that overwrites a small part of a tensor above those that rewrite it all.
const updatePriority = 10

// InPlacePriority implements [ir.InPlacer].
func (op *Dynamic) InPlacePriority(input int) float64 {
	switch {
	case op.Kind == DynamicSlice && input != 2, op.Kind != DynamicSlice && input != 0:
		return 0
	case op.InPlace:
		return 2 * updatePriority
	}
	return updatePriority
}

func (op *Dynamic) Infer(c *ir.Inference) error {
	if len(op.Axes) != len(op.Sizes) {
		return errors.Errorf("axes %v and sizes %v must be of one length", op.Axes, op.Sizes)
	}
	if slices.ContainsFunc(slices.Concat(op.Axes, op.Sizes), func(n int) bool { return n < 0 }) {
		return errors.Errorf("axes %v and sizes %v cannot be negative", op.Axes, op.Sizes)
	}
	x, index, slice := c.In[0], c.In[1], c.Input(2)
	types := infer.AllTypes
	if op.Kind == DynamicAdd {
		types = infer.Numbers | infer.Complex
	}
	window, err := op.window(x.Shape)
	if err = cmp.Or(err, types.CheckOperands(x, slice)); err != nil {
		return err
	}
	if !index.DType.IsInteger() || index.Shape.Len().Differs(ir.Int(len(op.Axes))) {
		return errors.Errorf("the index is %v, but must hold an integer for each of the axes %v", index, op.Axes)
	}
	if slice != nil {
		if slice.Rank() == x.Rank()-1 {
			window = op.withoutUnitAxis(window, slice)
		}
		if err := infer.CheckShape("the slice", slice, window...); err != nil {
			return err
		}
	}
	switch {
	case op.Kind != DynamicSlice:
		c.Set(0, x.Type())
	case slice != nil:
		c.Set(0, slice.Type())
	default:
		c.SetTensor(0, x.DType, window)
	}
	return nil
}

// Gradient is exact even where windows overlap. The slices of one tensor add up in one buffer.
func (op *Dynamic) Gradient(b *ir.Backward) error {
	t, g, index := tape{b}, b.Out[0], b.Inputs[1]
	like := func(kind DynamicKind) *Dynamic { return &Dynamic{Kind: kind, Axes: op.Axes, Sizes: op.Sizes} }
	switch op.Kind {
	case DynamicSlice:
		if t.wants(0) {
			b.In[0] = b.Apply(like(DynamicAdd), t.takeSum(), index, g)
		}
		return nil
	case DynamicAdd:
		b.In[0] = g
	default:
		b.In[0] = b.Apply(like(DynamicZero), g, index)
	}
	if t.wants(2) {
		b.In[2] = t.reshaped(b.Apply(like(DynamicSlice), g, index), b.Inputs[2])
	}
	return nil
}

func (op *Dynamic) window(shape ir.Shape) (ir.Shape, error) {
	if _, err := infer.Axes(op.Axes, len(shape)); err != nil {
		return nil, err
	}
	window := slices.Clone(shape)
	for i, axis := range op.Axes {
		if window[axis] = ir.Int(op.Sizes[i]); shape[axis].Less(window[axis]) {
			return nil, errors.Errorf("size %d exceeds axis %d of shape %v", op.Sizes[i], axis, shape)
		}
	}
	return window, nil
}

// withoutUnitAxis drops from the window a sliced axis of size 1, if that gives the slice's shape.
func (op *Dynamic) withoutUnitAxis(window ir.Shape, slice *ir.Info) ir.Shape {
	for i, axis := range op.Axes {
		if lower := slices.Delete(slices.Clone(window), axis, axis+1); op.Sizes[i] == 1 && infer.CheckShape("", slice, lower...) == nil {
			return lower
		}
	}
	return window
}

// updatesFirst makes an op an [ir.InPlacer] that changes part of its first input.
type updatesFirst struct{}

func (updatesFirst) InPlacePriority(input int) float64 {
	if input == 0 {
		return updatePriority
	}
	return 0
}

// TensorScatter writes its second input into its first along an axis, which may
// be negative, from where its third says for each sample of the batch.
type TensorScatter struct {
	updatesFirst
	Axis     int
	Circular bool
}

func (*TensorScatter) Type() ir.OpType { return opdef.Standard("TensorScatter") }

func (op *TensorScatter) Infer(c *ir.Inference) error {
	cache, update, starts := c.In[0], c.In[1], c.Input(2)
	axis, err := infer.Axis(op.Axis, cache.Rank())
	if err = cmp.Or(err, infer.AllTypes.CheckOperands(cache, update)); err != nil {
		return err
	}
	if axis == 0 {
		return errors.Errorf("axis %d is the batch axis of shape %v", op.Axis, cache.Shape)
	}
	if err := infer.CheckShape("the update", update, infer.WithSize(cache.Shape, axis, ir.Unknown())...); err != nil {
		return err
	}
	if cache.Shape[axis].Less(update.Shape[axis]) {
		return errors.Errorf("the update has shape %v, which exceeds the cache's %v", update.Shape, cache.Shape)
	}
	c.Set(0, cache.Type())
	if starts == nil {
		return nil
	}
	return cmp.Or(infer.Int64.Check("write_indices", starts.DType), infer.CheckShape("write_indices", starts, cache.Shape[0]))
}
