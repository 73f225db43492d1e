package builtin

import (
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(*ops.Identity) opx.Opx { return identity{} })
	for _, name := range []string{"Reshape", "Flatten", "Squeeze", "Unsqueeze"} {
		opx.Register(opdef.Standard(name), func(ir.Op) opx.Opx { return reshape{} })
	}
	register(func(op *ops.Transpose) opx.Opx { return transpose{op: op} })
	register(func(*ops.Expand) opx.Opx { return expand{} })
}

// unwindsFirst is the base of an Opx whose outputs take their layout from its first input.
type unwindsFirst struct{ opx.Base }

func (unwindsFirst) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == 0 {
		return opx.CanUnwind
	}
	return opx.Deadend
}

// nonNegative counts a negative axis, which Infer has checked, from the end.
func nonNegative(axis, rank int) int {
	if axis < 0 {
		return axis + rank
	}
	return axis
}

type identity struct{ unwindsFirst }

func (identity) Grow(c *opx.Context) error {
	c.SetOut(0, c.In(0))
	return nil
}

func (identity) OnHost(c *opx.Context) bool { return c.InInfo[0].Kind != ir.KindTensor }

func (identity) RunOnHost(call *opx.HostCall) error {
	call.Out[0] = call.In[0]
	return nil
}

type reshape struct{ unwindsFirst }

func (reshape) Grow(c *opx.Context) error {
	c.SetOut(0, c.Graph.Reshape(c.In(0), c.OutShape(0)...))
	return nil
}

func (reshape) Unwind(c *opx.Context, _ int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	return layout.Reshape(c.InShape(0)...)
}

type transpose struct {
	unwindsFirst
	op *ops.Transpose
}

func (x transpose) Grow(c *opx.Context) error {
	c.SetOut(0, c.In(0).Transpose(x.op.Permutation(c.InInfo[0].Rank())...))
	return nil
}

func (x transpose) Unwind(_ *opx.Context, _ int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	inverse := make([]int, layout.Rank())
	for to, from := range x.op.Permutation(layout.Rank()) {
		inverse[from] = to
	}
	return layout.Transpose(inverse...), true
}

type expand struct{ opx.Base }

func (expand) Grow(c *opx.Context) error {
	c.SetOut(0, c.In(0).Broadcast(c.OutShape(0)...))
	return nil
}
