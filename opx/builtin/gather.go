package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Gather) opx.Opx { return gatherSlices{op: op} })
	registerGrow(func(c *opx.Context, op *ops.GatherElements) error {
		c.SetOut(0, gather.Elements(c.In(0), c.In(1), nonNegative(op.Axis, c.InInfo[0].Rank())).Take(c.Graph))
		return nil
	})
	registerGrow(func(c *opx.Context, op *ops.GatherND) error {
		c.SetOut(0, gather.Points(c.In(0), c.In(1), op.BatchDims).Take(c.Graph))
		return nil
	})
}

type gatherSlices struct {
	opx.Base
	op *ops.Gather
}

func (x gatherSlices) axis(c *opx.Context) int { return nonNegative(x.op.Axis, c.InInfo[0].Rank()) }

// progression returns the first index and the step, if the indices are known, in range, and rise evenly.
func (x gatherSlices) progression(c *opx.Context) (first, step int, ok bool) {
	known := c.Const(1)
	if known == nil || known.Len() == 0 {
		return 0, 0, false
	}
	size := int64(c.InShape(0)[x.axis(c)])
	step = 1
	for i, index := range known.Int64s() {
		if index < -size || index >= size {
			return 0, 0, false
		}
		switch position := int((index + size) % size); {
		case i == 0:
			first = position
		case i == 1 && position > first:
			step = position - first
		case position != first+i*step:
			return 0, 0, false
		}
	}
	return first, step, true
}

func (x gatherSlices) Grow(c *opx.Context) error {
	axis := x.axis(c)
	if first, step, ok := x.progression(c); ok {
		span := c.In(0).Slice(axis, first, first+(c.Const(1).Len()-1)*step+1)
		c.SetOut(0, c.Graph.Reshape(subsample(c.Graph, span, axis, step), c.OutShape(0)...))
		return nil
	}
	c.SetOut(0, gather.Slices(c.In(0), c.In(1), axis).Take(c.Graph))
	return nil
}

func (x gatherSlices) CreatorType(c *opx.Context, input int) opx.CreatorType {
	if input != 0 {
		return opx.Deadend
	}
	switch _, step, isView := x.progression(c); {
	case !isView:
		return opx.CanCreate
	case step == 1 && (!c.Graph.Target().IsHost() || c.Node.Inputs[1].Info.Const != nil):
		// The host keeps a weight's layout, so it must not follow indices that change with the shapes.
		return opx.CanUnwind
	}
	return opx.Deadend
}

func (gatherSlices) CreatePriority(*opx.Context, int) float64 { return math.MaxFloat64 }

func (x gatherSlices) CreateInput(c *opx.Context, _ int) (*tile.Tensor, error) {
	data, indices := tile.Placeholder(c.InType(0), c.InShape(0)...), tile.Placeholder(c.InType(1), c.InShape(1)...)
	return gather.CreateTable(c.Graph, "table", data, indices, x.axis(c)), nil
}

func (x gatherSlices) Unwind(c *opx.Context, _ int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	axis, shape := x.axis(c), c.InShape(0)
	first, _, _ := x.progression(c)
	window, ok := layout.Reshape(slices.Concat(shape[:axis], []int{c.Const(1).Len()}, shape[axis+1:])...)
	if !ok {
		return nil, false
	}
	return surround(window, axis, first, shape[axis]), true
}
