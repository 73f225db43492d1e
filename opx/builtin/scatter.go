package builtin

import (
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.ScatterElements) opx.Opx {
		return scatter{reduction: op.Reduction, lookup: func(data, indices *tile.Tensor) gather.Lookup {
			return gather.Elements(data, indices, nonNegative(op.Axis, data.Rank()))
		}}
	})
	register(func(op *ops.ScatterND) opx.Opx {
		return scatter{reduction: op.Reduction, lookup: func(data, indices *tile.Tensor) gather.Lookup {
			return gather.Points(data, indices, 0)
		}}
	})
}

type scatter struct {
	unwindsFirst
	reduction string
	lookup    func(data, indices *tile.Tensor) gather.Lookup
}

func (x scatter) Grow(c *opx.Context) error {
	lookup := x.lookup(updatedOutput(c), c.In(1))
	if x.reduction != "none" {
		return lookup.Fold(c.Graph, c.In(2), combine.Op(x.reduction))
	}
	lookup.Put(c.Graph, c.In(2))
	return nil
}
