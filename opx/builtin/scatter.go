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

func (x scatter) Grow(c *opx.Context) (err error) {
	fold := combine.Replace
	if x.reduction != "none" {
		if fold, err = combine.Op(x.reduction).For(c.InType(0)); err != nil {
			return err
		}
	}
	x.lookup(updatedOutput(c), c.In(1)).Put(c.Graph, c.In(2), fold)
	return nil
}
