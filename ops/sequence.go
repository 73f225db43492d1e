package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	takes := func(required, inputs int) opdef.Arity {
		return opdef.Arity{Required: required, Inputs: inputs, Outputs: 1}
	}
	opdef.Define(opdef.Standard("SequenceEmpty"), takes(0, 0), func(a *opdef.Attributes) ir.Op {
		return &SequenceEmpty{DType: a.DType("dtype", tensor.Float32)}
	})
	opdef.Define(opdef.Standard("SequenceConstruct"), takes(1, opdef.Many), opdef.Plain(&SequenceConstruct{}))
	opdef.Define(opdef.Standard("SequenceInsert"), takes(2, 3), opdef.Plain(&SequenceInsert{}))
	opdef.Define(opdef.Standard("SequenceErase"), takes(1, 2), opdef.Plain(&SequenceErase{}))
	opdef.Define(opdef.Standard("SequenceAt"), takes(2, 2), opdef.Plain(&SequenceAt{}))
	opdef.Define(opdef.Standard("SequenceLength"), takes(1, 1), opdef.Plain(&SequenceLength{}))
	opdef.Define(opdef.Standard("SplitToSequence"), takes(1, 2), func(a *opdef.Attributes) ir.Op {
		return &SplitToSequence{Axis: a.Int("axis", 0), KeepDims: a.Bool("keepdims", true)}
	})
	opdef.Define(opdef.Standard("ConcatFromSequence"), takes(1, 1), func(a *opdef.Attributes) ir.Op {
		a.Require("axis")
		return &ConcatFromSequence{Axis: a.Int("axis", 0), NewAxis: a.Bool("new_axis", false)}
	})
	opdef.Define(opdef.Standard("SequenceMap"), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: opdef.Many}, func(a *opdef.Attributes) ir.Op {
		return &SequenceMap{parseBodies(a, len(a.Inputs), 0, "body"), len(a.Inputs)}
	})
	opdef.Define(opdef.Standard("Optional"), takes(0, 1), func(a *opdef.Attributes) ir.Op {
		if !slices.Contains(a.Inputs, true) {
			a.Require("type")
		}
		return &Optional{item: a.Info("type")}
	})
	opdef.Define(opdef.Standard("OptionalHasElement"), takes(0, 1), opdef.Plain(&OptionalHasElement{}))
	opdef.Define(opdef.Standard("OptionalGetElement"), takes(1, 1), opdef.Plain(&OptionalGetElement{}))
}

// takesContainers is the base of an op on sequences or optionals.
type takesContainers struct{}

func (takesContainers) TakesAnyValue() {}

func checkKind(what string, info *ir.Info, kind ir.Kind) error {
	if info.Kind != kind && info.Kind != ir.KindUnknown {
		return errors.Errorf("%s must be a %v, but is of kind %v", what, kind, info.Kind)
	}
	return nil
}

// noItems has, for each type, the Item of a sequence that is sure to be empty.
// It is told by its address, and gives way to the shape of whatever is inserted.
var noItems = func() (items [tensor.Int2 + 1]*ir.Info) {
	for dtype := range items {
		items[dtype] = infer.Unranked(tensor.DType(dtype))
	}
	return items
}()

func isNoItem(info *ir.Info) bool { return info != nil && info == noItems[info.DType] }

// itemInfo describes any one item of a container. Files use one symbol for a size in which items differ.
func itemInfo(container *ir.Info) *ir.Info {
	if container.Item == nil {
		return &ir.Info{}
	}
	return withoutSymbols(container.Item)
}

func containerInfo(kind ir.Kind, item *ir.Info) *ir.Info {
	if item == nil || item.Kind == ir.KindUnknown {
		return &ir.Info{Kind: kind}
	}
	return &ir.Info{Kind: kind, Item: withoutSymbols(item)}
}

// setSequence describes the output as a sequence of the items, which must be tensors of one type.
func setSequence(c *ir.Inference, items ...*ir.Info) error {
	common := items[0]
	for _, item := range items {
		if err := checkKind("an item", item, ir.KindTensor); err != nil {
			return err
		}
		if common.Kind == item.Kind && common.DType != item.DType {
			return errors.Errorf("items must have the same type, but have %v and %v", common.DType, item.DType)
		}
		common = eitherInfo(common, item)
	}
	c.Set(0, containerInfo(ir.KindSequence, common))
	return nil
}

// checkSequenceAt checks that the first input is a sequence, and that another, if given, is a position.
func checkSequenceAt(c *ir.Inference, position int) error {
	return cmp.Or(checkKind("the input", c.In[0], ir.KindSequence), checkScalarOf("the position", c.Input(position), infer.Indexes))
}

// SequenceEmpty gives a sequence without items.
type SequenceEmpty struct{ DType tensor.DType }

func (*SequenceEmpty) Type() ir.OpType { return opdef.Standard("SequenceEmpty") }

func (op *SequenceEmpty) Infer(c *ir.Inference) error {
	c.Set(0, containerInfo(ir.KindSequence, noItems[op.DType]))
	return infer.AllTypes.Check("the sequence", op.DType)
}

// SequenceConstruct gives the sequence of its inputs.
type SequenceConstruct struct{ takesContainers }

func (*SequenceConstruct) Type() ir.OpType             { return opdef.Standard("SequenceConstruct") }
func (*SequenceConstruct) Infer(c *ir.Inference) error { return setSequence(c, c.In...) }

// SequenceInsert puts a tensor before a position, or else at the end.
type SequenceInsert struct{ takesContainers }

func (*SequenceInsert) Type() ir.OpType { return opdef.Standard("SequenceInsert") }

func (*SequenceInsert) Infer(c *ir.Inference) error {
	return cmp.Or(checkSequenceAt(c, 2), setSequence(c, c.In[1], itemInfo(c.In[0])))
}

// SequenceErase removes the item at a position, or else the last.
type SequenceErase struct{ takesContainers }

func (*SequenceErase) Type() ir.OpType { return opdef.Standard("SequenceErase") }

func (*SequenceErase) Infer(c *ir.Inference) error {
	c.Set(0, containerInfo(ir.KindSequence, c.In[0].Item))
	return checkSequenceAt(c, 1)
}

// SequenceAt gives the item at a position.
type SequenceAt struct{ takesContainers }

func (*SequenceAt) Type() ir.OpType { return opdef.Standard("SequenceAt") }

func (*SequenceAt) Infer(c *ir.Inference) error {
	c.Set(0, itemInfo(c.In[0]))
	return checkSequenceAt(c, 1)
}

// SequenceLength counts the items.
type SequenceLength struct{ takesContainers }

func (*SequenceLength) Type() ir.OpType { return opdef.Standard("SequenceLength") }

func (*SequenceLength) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Int64, nil)
	return checkKind("the input", c.In[0], ir.KindSequence)
}

// SplitToSequence cuts a tensor into pieces of the sizes listed, of one size, or of size 1.
type SplitToSequence struct {
	takesContainers
	Axis int
	// KeepDims matters only if the split is omitted, or is the scalar 1.
	KeepDims bool
}

func (*SplitToSequence) Type() ir.OpType { return opdef.Standard("SplitToSequence") }

func (op *SplitToSequence) Infer(c *ir.Inference) error {
	x, sizes := c.In[0], c.Input(1)
	if sizes != nil && sizes.Kind != ir.KindUnknown {
		if err := cmp.Or(checkKind("the split", sizes, ir.KindTensor), infer.CheckIntegerList("the split", sizes)); err != nil {
			return err
		}
	}
	if !x.Ranked {
		return setSequence(c, x)
	}
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err != nil {
		return err
	}
	single, known := isScalarOne(sizes)
	shape := infer.WithSize(x.Shape, axis, ir.Int(1))
	switch {
	case !op.KeepDims && !known:
		return setSequence(c, infer.Unranked(x.DType))
	case !single:
		shape[axis] = ir.Unknown()
	case !op.KeepDims:
		shape = slices.Delete(shape, axis, axis+1)
	}
	return setSequence(c, ir.TensorInfo(x.DType, shape))
}

// isScalarOne reports whether a split is the scalar 1, as an omitted one is, and whether that is known.
func isScalarOne(split *ir.Info) (one, known bool) {
	switch {
	case split == nil:
		return true, true
	case split.Rank() > 0:
		return false, true
	case split.Const == nil:
		return false, false
	}
	return split.Const.Int64s()[0] == 1, true
}

// ConcatFromSequence joins the items along an axis.
type ConcatFromSequence struct {
	takesContainers
	Axis    int
	NewAxis bool
}

func (*ConcatFromSequence) Type() ir.OpType { return opdef.Standard("ConcatFromSequence") }

func (op *ConcatFromSequence) Infer(c *ir.Inference) error {
	item := itemInfo(c.In[0])
	if err := cmp.Or(checkKind("the input", c.In[0], ir.KindSequence), checkKind("an item", item, ir.KindTensor)); err != nil {
		return err
	}
	if op.NewAxis || !item.Ranked {
		stacked, err := ScanAxis{Axis: op.Axis}.Stack(item, ir.Unknown())
		c.Set(0, stacked)
		return err
	}
	axis, err := infer.Axis(op.Axis, item.Rank())
	if err == nil {
		c.SetTensor(0, item.DType, infer.WithSize(item.Shape, axis, ir.Unknown()))
	}
	return err
}

// SequenceMap runs its body for each position of some sequences.
type SequenceMap struct {
	nested
	// Listed counts the inputs that are not captured. A sequence among them is taken item by item.
	Listed int
}

func (*SequenceMap) Type() ir.OpType { return opdef.Standard("SequenceMap") }

// BodyInputs implements [Caller].
func (op *SequenceMap) BodyInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs := slices.Clone(in)
	for i, info := range in[:op.Listed] {
		if info.Kind == ir.KindSequence {
			inputs[i] = itemInfo(info)
		}
	}
	return inputs, checkKind("the first input", in[0], ir.KindSequence)
}

func (op *SequenceMap) Infer(c *ir.Inference) error {
	inputs, err := op.BodyInputs(c.In)
	for i, item := range inferBody(op.bodies[0], inputs) {
		c.Set(i, containerInfo(ir.KindSequence, item))
	}
	return err
}

// Optional wraps its input, or else gives an empty optional.
type Optional struct {
	takesContainers
	item *ir.Info
}

func (*Optional) Type() ir.OpType { return opdef.Standard("Optional") }

func (op *Optional) Infer(c *ir.Inference) error {
	item := c.Input(0)
	if item == nil {
		item = op.item
	}
	c.Set(0, containerInfo(ir.KindOptional, item))
	return nil
}

// OptionalHasElement reports whether its input is given, and is not an empty optional.
type OptionalHasElement struct{ takesContainers }

func (*OptionalHasElement) Type() ir.OpType { return opdef.Standard("OptionalHasElement") }

func (*OptionalHasElement) Infer(c *ir.Inference) error {
	if x := c.Input(0); x == nil || x.Ranked {
		c.Set(0, ir.ConstInfo(tensor.Scalar(x != nil)))
	} else {
		c.SetTensor(0, tensor.Bool, nil)
	}
	return nil
}

// OptionalGetElement unwraps an optional, and passes anything else on.
type OptionalGetElement struct{ takesContainers }

func (*OptionalGetElement) Type() ir.OpType { return opdef.Standard("OptionalGetElement") }

func (*OptionalGetElement) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0])
	if c.In[0].Kind == ir.KindOptional {
		c.Set(0, itemInfo(c.In[0]))
	}
	return nil
}
