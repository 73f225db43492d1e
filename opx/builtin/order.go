package builtin

import (
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/internal/tilelib/sorting"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
)

func init() {
	registerGrow(func(c *opx.Context, op *ops.Cumulative) error {
		f, axis := formula{c}, nonNegative(int(c.Const(1).Int64s()[0]), c.InInfo[0].Rank())
		f.yield(0, scan.Scan{Product: op.Product, Reverse: op.Reverse, Exclusive: op.Exclusive}.Along(c.Graph, f.wide(0), axis))
		return nil
	})
	registerGrow(growTopK)
}

func growTopK(c *opx.Context, op *ops.TopK) error {
	g, x := c.Graph, c.In(0)
	axis, last := nonNegative(op.Axis, x.Rank()), x.Rank()-1
	lines, n, k := x.MoveDim(axis, last), x.Dim(axis), c.OutShape(0)[axis]
	first := sorting.First(g, g.Reshape(lines, x.Len()/n, n), k, op.Largest)
	positions := g.Reshape(first, lines.Slice(last, 0, k).Shape()...).MoveDim(last, axis)
	if c.HasOut(0) {
		c.SetOut(0, gather.Elements(x, positions, axis).Take(g))
	}
	c.SetOut(1, positions)
	return nil
}
