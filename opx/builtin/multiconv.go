package builtin

import (
	"github.com/inlay/inlay/internal/convspec"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	register(func(op *ops.MultiConv) opx.Opx { return multiConv{op: op} })
}

type multiConv struct {
	createsOperands
	op *ops.MultiConv
}

func (x multiConv) CreatorType(c *opx.Context, input int) opx.CreatorType {
	return x.createsOperands.CreatorType(c, input%ops.MemberInputs)
}

func (x multiConv) plan(c *opx.Context) (*conv.Multi, error) {
	return convspec.Multi(c.Graph.Target(), x.op, c.InInfo, convOptions(c))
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
	for i, member := range x.op.Members {
		first := i * ops.MemberInputs
		members[i] = conv.Operands{
			Input: c.In(first), Weights: c.In(first + 1),
			Tail: conv.Tail{Bias: c.In(first + ops.BiasInput), Activation: conv.Activation(member.Activation)},
		}
	}
	outputs, err := plan.Convolution(c.Graph, members)
	copy(c.Out, outputs)
	return err
}
