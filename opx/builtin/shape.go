package builtin

import (
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growConstantOfShape)
	registerGrow(growRange)
}

func growConstantOfShape(c *opx.Context, op *ops.ConstantOfShape) error {
	value, err := op.Value.Reshape()
	if err == nil {
		c.SetOut(0, c.Constant(value).Broadcast(c.OutShape(0)...))
	}
	return err
}

func growRange(c *opx.Context, op *ops.Range) error {
	start, delta, dtype := c.Const(0), c.Const(2), c.OutType(0)
	var out *tile.Tensor
	switch {
	case dtype.IsInteger():
		out = countFrom(c, start.Int64s()[0], delta.Int64s()[0])
	case dtype == tensor.Float64 || dtype.Size() == 2 && op.StashType == tensor.Float64:
		out = countFrom(c, start.Float64s()[0], delta.Float64s()[0])
	default:
		out = countFrom(c, float32(start.Float64s()[0]), float32(delta.Float64s()[0]))
	}
	if out.DType() != dtype {
		out = c.Apply(&ops.Cast{To: dtype}, out)
	}
	c.SetOut(0, out)
	return nil
}

func countFrom[T int64 | float32 | float64](c *opx.Context, start, delta T) *tile.Tensor {
	out := c.Graph.Variable("range", tensor.DTypeOf[T](), c.OutShape(0)...)
	c.Graph.Spread(tile.Work{Name: "range", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		values := tile.Elements[T](&o[0])
		for i := range values {
			values[i] = start + T(T(o[0].Origin[0]+i)*delta)
		}
		return nil
	}}, 1, tile.Out(out))
	return out
}
