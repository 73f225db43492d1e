package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

func init() {
	registerGrow(growSliceBounds)
	registerGrow(growWindow)
}

func growSliceBounds(c *opx.Context, op *forms.SliceBounds) error {
	const cyclesPerAxis = 12
	shape := c.InInfo[0].Shape
	c.Graph.Spread(tile.Work{Name: "slice bounds", CyclesPerItem: float64(cyclesPerAxis * len(op.Axes)), Run: func(o []tile.Operand) error {
		for i, axis := range op.Axes {
			lowest, count := op.Along(i, shape[nonNegative(axis, len(shape))], positionAt(&o[2], i), positionAt(&o[3], i))
			for k, d := range [...]ir.Dim{lowest, count} {
				n, _ := d.Int()
				tile.Elements[int64](&o[k])[i] = int64(n)
			}
		}
		return nil
	}}, 0, tile.Out(c.NewOut(0)), tile.Out(c.NewOut(1)), tile.In(c.In(1)), tile.In(c.In(2)))
	return nil
}

// positionAt reads a start or an end. One that no int can hold is clamped, as it will be to the axis anyway.
func positionAt(list *tile.Operand, i int) ir.Dim {
	if list.DType == tensor.Int32 {
		return ir.Int(int(tile.Elements[int32](list)[i]))
	}
	return ir.Int(int(min(max(tile.Elements[int64](list)[i], math.MinInt), math.MaxInt)))
}

func growWindow(c *opx.Context, op *forms.Window) error {
	axes, _ := infer.Axes(op.Axes, c.InInfo[0].Rank()) // Infer has passed them
	spans, steps := make([]int, len(axes)), slices.Clone(op.Steps)
	for i, axis := range axes {
		count := c.OutShape(0)[axis]
		if count == 1 {
			steps[i] = 1
		}
		spans[i] = (count-1)*max(steps[i], -steps[i]) + 1
	}
	t := c.In(0)
	if lowest := c.Const(1); lowest != nil {
		for i, begin := range lowest.Int64s() {
			t = t.Slice(axes[i], int(begin), int(begin)+spans[i])
		}
	} else {
		t = c.Must(dynamic.Slice(c.Graph, t, c.In(1), axes, spans))
	}
	for i, axis := range axes {
		t = stepThrough(c.Graph, t, axis, steps[i])
	}
	c.SetOut(0, t)
	return nil
}
