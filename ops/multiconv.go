package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var planTypes = opdef.OneOf("planType", "", "serial", "parallel")

func init() {
	opdef.Define(new(MultiConv).Type(), opdef.Arity{Required: 2, Inputs: opdef.Many, Outputs: opdef.Many, Gaps: true}, parseMultiConv)
}

// MemberInputs is the number of inputs that each member of a MultiConv has: data, weights and a bias that may be omitted.
const MemberInputs = 3

const memberBias = 2

// MultiConv is independent convolutions that are planned together.
type MultiConv struct {
	Members []ConvMember
	// Joined has the members' strides, dilations and pads one after another, as a file gives them.
	// Only the inputs' ranks tell where one member's end.
	Joined Window
	// PlanType is "serial", "parallel", or "" for the cheaper.
	PlanType string
	// ReservedTiles and CycleBackOff are left to the planner if 0 and nil.
	ReservedTiles int
	CycleBackOff  *float64
}

// ConvMember is a convolution of a MultiConv. Its Group follows from its inputs.
type ConvMember struct {
	Window
	// MemoryProportion and Partials override the session's, unless nil and Undefined.
	MemoryProportion *float64
	Partials         tensor.DType
	// Dither starts it on a tile that its shapes decide, so that weights do not pile up on the first ones.
	Dither bool
}

func parseMultiConv(a *opdef.Attributes) ir.Op {
	count := len(a.Outputs)
	if n := a.Int("numConvs", count); n != count || (len(a.Inputs)+1)/MemberInputs != count || len(a.Inputs) > count*MemberInputs {
		a.Fail("numConvs is %d, with %d inputs and %d outputs, but each convolution has %d inputs and an output", n, len(a.Inputs), count, MemberInputs)
	}
	for i, present := range a.Inputs {
		if !present && i%MemberInputs != memberBias {
			a.Fail("input %d cannot be omitted", i)
		}
	}
	op := &MultiConv{Members: make([]ConvMember, count), Joined: parseWindow(a), PlanType: planTypes.Read(a)}
	if op.Joined.KernelShape != nil || op.Joined.AutoPad != "" {
		a.Fail("attributes \"kernel_shape\" and \"auto_pad\" are not supported")
	}
	if op.ReservedTiles = a.Int("perConvReservedTiles", 0); op.ReservedTiles < 0 {
		a.Fail("attribute \"perConvReservedTiles\" is %d, but cannot be negative", op.ReservedTiles)
	} else if a.Has("perConvReservedTiles") {
		op.ReservedTiles = max(op.ReservedTiles, 1)
	}
	if a.Has("cycleBackOff") {
		op.CycleBackOff = new(float64(a.Float("cycleBackOff", 0)))
	}
	parseMemberOptions(a, op.Members)
	return op
}

// forMembers returns a list that has a value for each member, or none.
func forMembers[T any](a *opdef.Attributes, name string, read func(string) []T, members int) []T {
	values := read(name)
	if len(values) != 0 && len(values) != members {
		a.Fail("attribute %q has %d values for %d convolutions", name, len(values), members)
		return nil
	}
	return values
}

func parseMemberOptions(a *opdef.Attributes, members []ConvMember) {
	for i, share := range forMembers(a, "__available_memory", a.Floats, len(members)) {
		members[i].MemoryProportion = new(float64(share))
	}
	for i, dither := range forMembers(a, "__enable_conv_dithering", a.Ints, len(members)) {
		members[i].Dither = dither != 0
	}
	for i, name := range forMembers(a, "__partials_type", a.Texts, len(members)) {
		switch name {
		case "float", "FLOAT":
			members[i].Partials = tensor.Float32
		case "half", "HALF":
			members[i].Partials = tensor.Float16
		default:
			a.Fail("attribute \"__partials_type\" has %q, but must have \"float\" or \"half\"", name)
		}
	}
}

func (*MultiConv) Type() ir.OpType { return ir.OpType{Domain: opdef.Graphcore, Name: "MultiConv"} }

func (op *MultiConv) Infer(c *ir.Inference) error {
	if err := planTypes.Check(op.PlanType); err != nil {
		return err
	}
	convs, err := op.Convs(c.In)
	for i, conv := range convs {
		x, w, bias := c.In[i*MemberInputs], c.In[i*MemberInputs+1], c.Input(i*MemberInputs+memberBias)
		sizes, err := conv.outputSizes(x.Shape[2:], w.Shape[2:])
		if err == nil && conv.Group != unknownGroup {
			_, err = conv.OutputShape(x.Shape, w.Shape)
		}
		if err = cmp.Or(err, infer.Floats.CheckOperands(x, w, bias), infer.CheckShape("the bias", bias, w.Shape[0])); err != nil {
			return errors.WithMessagef(err, "convolution %d", i)
		}
		c.SetTensor(i, x.DType, append(ir.Shape{x.Shape[0], w.Shape[0]}, sizes...))
	}
	return err
}

// Gradient implements [ir.Differentiable].
func (op *MultiConv) Gradient(b *ir.Backward) error {
	convs, err := op.Convs(tape{b}.infos())
	for i := range convs {
		if i < len(b.Out) && b.Out[i] != nil {
			tape{b}.convolution(&convs[i], i*MemberInputs, i)
		}
	}
	return err
}

// unknownGroup is the Group of a member whose channels are symbolic.
const unknownGroup = -1

// Convs returns each member as a Conv, given the inputs of them all.
func (op *MultiConv) Convs(in []*ir.Info) ([]Conv, error) {
	convs, axes := make([]Conv, len(op.Members)), 0
	for i, member := range op.Members {
		x, w := in[i*MemberInputs].Shape, in[i*MemberInputs+1].Shape
		if len(x) < 3 || len(w) != len(x) {
			return nil, errors.Errorf("convolution %d: the input has shape %v and the weights %v, but they must have the same rank, of 3 or more", i, x, w)
		}
		convs[i] = Conv{Window: member.Window, Group: unknownGroup}
		all, known := x[1].Int()
		if each, ok := w[1].Int(); ok && known {
			convs[i].Group = min(max(all/max(each, 1), 1), math.MaxInt32)
		}
		own := len(x) - 2
		share := func(list *[]int, joined []int, width int) {
			if len(joined) >= (axes+own)*width {
				*list = slices.Clip(joined[axes*width : (axes+own)*width])
			}
		}
		share(&convs[i].Strides, op.Joined.Strides, 1)
		share(&convs[i].Dilations, op.Joined.Dilations, 1)
		share(&convs[i].Pads, op.Joined.Pads, 2)
		axes += own
	}
	if err := op.Joined.check(axes, nil); err != nil {
		return nil, err
	}
	return convs, nil
}
