package builtin

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	opx.Register(new(ops.MultiConv).Type(), func(op ir.Op) opx.Opx {
		if fused, ok := op.(*forms.MultiConv); ok {
			return multiConv{op: &fused.MultiConv, activations: fused.Activations}
		}
		plain := op.(*ops.MultiConv)
		return multiConv{op: plain, activations: make([]pointwise.Activation, len(plain.Members))}
	})
}

type multiConv struct {
	createsOperands
	op          *ops.MultiConv
	activations []pointwise.Activation
}

// MayGain reports whether the members may be cheaper side by side than in turn, for the
// pass that groups them. Where sizes are symbolic it says yes, and leaves the choice to lowering.
func (x multiConv) MayGain(target *tile.Target, options *opx.Options, in []*ir.Info) bool {
	if slices.ContainsFunc(in, func(info *ir.Info) bool { return info != nil && !info.Shape.IsConcrete() }) {
		return true
	}
	plan, err := planMultiConv(target, x.op, in, convOptions(options))
	return err == nil && plan.Schedule() == conv.Parallel
}

func (x multiConv) CreatorType(c *opx.Context, input int) opx.CreatorType {
	return x.createsOperands.CreatorType(c, input%ops.MemberInputs)
}

func (x multiConv) plan(c *opx.Context) (*conv.Multi, error) {
	return planMultiConv(c.Graph.Target(), x.op, c.InInfo, planOptions(c))
}

func (x multiConv) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	plan, err := x.plan(c)
	if err != nil {
		return nil, err
	}
	return createConvOperand(c, plan.Plan(input/ops.MemberInputs), input%ops.MemberInputs), nil
}

func (x multiConv) Grow(c *opx.Context) error {
	plan, err := x.plan(c)
	if err != nil {
		return err
	}
	members := make([]conv.Operands, len(x.op.Members))
	for i, activation := range x.activations {
		first := i * ops.MemberInputs
		members[i] = conv.Operands{
			Input: c.In(first), Weights: c.In(first + 1),
			Tail: conv.Tail{Bias: c.In(first + forms.BiasInput), Activation: conv.Activation(activation)},
		}
	}
	outputs, err := plan.Convolution(c.Graph, members)
	copy(c.Out, outputs)
	return err
}

var schedules = map[string]conv.Schedule{"": conv.Cheapest, "serial": conv.Serial, "parallel": conv.Parallel}

// planMultiConv plans a MultiConv on inputs of concrete shapes that it accepts.
func planMultiConv(target *tile.Target, op *ops.MultiConv, in []*ir.Info, defaults conv.Options) (*conv.Multi, error) {
	convs, err := op.Convs(in)
	if err != nil {
		return nil, err
	}
	members := make([]conv.Member, len(convs))
	for i, member := range op.Members {
		x := in[i*ops.MemberInputs]
		shape, _ := x.Shape.Ints()
		weights, _ := in[i*ops.MemberInputs+1].Shape.Ints()
		members[i] = conv.Member{Params: convParams(&convs[i], x.DType, shape, weights), Options: conv.Options{
			Partials: cmp.Or(member.Partials, defaults.Partials), MemoryProportion: cmp.Or(member.MemoryProportion, defaults.MemoryProportion),
			Context: defaults.Context,
		}}
		if member.Dither {
			members[i].Options.StartTile = ditheredTile(target, slices.Concat(shape, weights))
		}
	}
	return conv.NewMulti(target, members, conv.MultiOptions{Schedule: schedules[op.PlanType], ReservedTiles: op.ReservedTiles, CycleBackOff: op.CycleBackOff})
}

// ditheredTile hashes sizes to a tile that is the first on its bus.
func ditheredTile(target *tile.Target, sizes []int) int {
	hash := 0
	for _, size := range sizes {
		hash = (hash*31 + size%target.Tiles) % target.Tiles
	}
	return hash &^ 1
}
