package builtin

import (
	"math"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/tilelib/random"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/collective"
)

func init() {
	registerGrow(growCommit)
	registerGrow(growAllReduce)
	registerGrow(growMask)
	registerFormula(func(f formula, _ *backward.Recall) { f.SetOut(0, f.In(0)) })
}

func growCommit(c *opx.Context, _ *backward.Commit) error {
	c.SetOut(0, c.In(0))
	c.Graph.Spread(tile.Work{Name: "check the loss", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		if x := float64(tile.Elements[float32](&o[0])[0]); math.IsNaN(x) || math.IsInf(x, 0) {
			return backward.ErrNotFinite
		}
		return nil
	}}, 0, tile.In(c.In(1)))
	c.Graph.Add(tile.Commit{})
	return nil
}

func growAllReduce(c *opx.Context, _ *backward.AllReduce) error {
	c.SetOut(0, c.Must(collective.AllReduce(c.Graph, c.In(0), collective.Add)))
	return nil
}

func growMask(c *opx.Context, op *backward.Mask) error {
	c.SetOut(0, random.Keep(c.Graph, c.In(1), op.Stream, op.Ratio, c.OutShape(0)))
	return nil
}
