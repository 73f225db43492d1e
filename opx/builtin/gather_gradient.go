package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func registerGatherGradients() {
	registerGrow(func(c *opx.Context, op *backward.GatherAdd) error {
		return gather.Slices(updatedOutput(c), c.In(2), nonNegative(op.Axis, c.InInfo[0].Rank())).Fold(c.Graph, c.In(1), combine.Add)
	})
	registerGrow(func(c *opx.Context, op *backward.GatherNDAdd) error {
		return gather.Points(updatedOutput(c), c.In(2), op.BatchDims).Fold(c.Graph, c.In(1), combine.Add)
	})
	registerGrow(growSliceAdd)
}

func growSliceAdd(c *opx.Context, _ *backward.SliceAdd) error {
	sum, part := updatedOutput(c), c.In(1)
	if part.Len() == 0 {
		return nil
	}
	ranges := new(ops.Slice).Ranges(slices.Delete(slices.Clone(c.InInfo), 1, 2))
	window, isView := windowOf(sum, ranges)
	if !isView {
		c.SetOut(0, c.Graph.Contiguous(sum))
		window, _ = windowOf(c.Out[0], ranges)
	}
	for dim, r := range ranges {
		if r.Step < 0 {
			part = reverse(c.Graph, part, dim)
		}
	}
	elementwise.MapInto(c.Graph, window, expr.Arg(0).Add(expr.Arg(1)), window, part)
	return nil
}

// windowOf returns the elements that a Slice takes, in ascending order, if they are a view.
func windowOf(t *tile.Tensor, ranges []ops.SliceRange) (_ *tile.Tensor, isView bool) {
	for dim, r := range ranges {
		last := r.Start + (r.Count-1)*r.Step
		if t, isView = t.Slice(dim, min(r.Start, last), max(r.Start, last)+1).Subsample(dim, max(r.Step, -r.Step)); !isView {
			return nil, false
		}
	}
	return t, true
}
