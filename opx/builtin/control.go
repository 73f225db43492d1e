package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.If) opx.Opx { return branching{op: op} })
	register(func(*ops.Call) opx.Opx { return calling{} })
}

// calling lowers a Call. Its body's inputs and outputs are the node's.
type calling struct{ opx.Base }

func (calling) CreatorType(*opx.Context, int) opx.CreatorType { return opx.CanDelegate }
func (calling) BodyInput(_ *opx.Context, _, input int) int    { return input }
func (calling) BodyInputs(c *opx.Context, _ int) []*ir.Info   { return c.InInfo }
func (calling) OnHost(c *opx.Context) bool                    { return !takeBodyOutputs(c, 0) }
func (calling) RunOnHost(call *opx.HostCall) error            { return runWholeBody(call, 0, call.In) }

func (calling) NodeOutput(c *opx.Context, _, output int) int {
	if !c.HasOut(output) {
		return -1
	}
	return output
}

func (calling) Grow(c *opx.Context) error {
	copy(c.Out, c.GrowBody(0, nil))
	return nil
}

// takeBodyOutputs describes the node's outputs as those of a body, if that grows in one piece.
func takeBodyOutputs(c *opx.Context, body int) bool {
	results, ok := c.BodyOutputs(body)
	if ok {
		copy(c.OutInfo, results)
	}
	return ok
}

func runWholeBody(call *opx.HostCall, body int, inputs []tensor.Value) error {
	results, err := call.RunBody(body, inputs)
	copy(call.Out, results)
	return err
}

type branching struct {
	calling
	op *ops.If
}

func (branching) BodyInput(_ *opx.Context, _, input int) int { return input - 1 }

func (x branching) BodyInputs(c *opx.Context, body int) []*ir.Info {
	if taken, known := x.op.Branch(c.InInfo[0]); known && taken != body {
		return nil
	}
	return c.InInfo[1:]
}

func (x branching) OnHost(c *opx.Context) bool {
	if taken, known := x.op.Branch(c.InInfo[0]); known {
		return !takeBodyOutputs(c, taken)
	}
	then, thenGrows := c.BodyOutputs(0)
	otherwise, elseGrows := c.BodyOutputs(1)
	if !thenGrows || !elseGrows || !slices.EqualFunc(then[:len(c.OutInfo)], otherwise[:len(c.OutInfo)], sameTensorType) {
		return true
	}
	for i := range c.OutInfo {
		c.OutInfo[i] = then[i].Type()
	}
	return false
}

func sameTensorType(a, b *ir.Info) bool { return a.DType == b.DType && a.Shape.Equal(b.Shape) }

func (x branching) Grow(c *opx.Context) error {
	if taken, known := x.op.Branch(c.InInfo[0]); known {
		copy(c.Out, c.GrowBody(taken, nil))
		return nil
	}
	branch := func(body int) func() {
		return func() {
			for i, result := range c.GrowBody(body, nil) {
				if !c.HasOut(i) {
					continue
				}
				if c.Out[i] == nil {
					c.Out[i] = variableLike(c.Graph, result)
				}
				c.Graph.Copy(c.Out[i], result)
			}
		}
	}
	c.Graph.If(c.In(0), branch(0), branch(1))
	return nil
}

// variableLike returns a new variable that is laid out like t, unless that is a broadcast.
func variableLike(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	return elementwise.Output(g, t.DType(), t.Shape(), t)
}

func (x branching) RunOnHost(call *opx.HostCall) error {
	taken, _ := x.op.Branch(ir.ConstInfo(call.In[0].(*tensor.Tensor)))
	return runWholeBody(call, taken, call.In[1:])
}
