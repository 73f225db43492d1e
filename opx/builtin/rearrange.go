package builtin

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growTile)
	registerGrow(func(c *opx.Context, op *ops.DepthToSpace) error {
		in, channels, b := c.InShape(0), c.OutShape(0)[1], op.Block
		if op.ChannelsFirst {
			return growShuffled(c, []int{in[0], channels, b, b, in[2], in[3]}, 0, 1, 4, 2, 5, 3)
		}
		return growShuffled(c, []int{in[0], b, b, channels, in[2], in[3]}, 0, 3, 4, 1, 5, 2)
	})
	registerGrow(func(c *opx.Context, op *ops.SpaceToDepth) error {
		in, b := c.InShape(0), op.Block
		return growShuffled(c, []int{in[0], in[1], in[2] / b, b, in[3] / b, b}, 0, 3, 5, 1, 2, 4)
	})
	registerGrow(growReverseSequence)
	register(func(*ops.BitCast) opx.Opx { return bitCast{} })
}

func growTile(c *opx.Context, _ *ops.Tile) error {
	t, out := c.In(0), c.OutShape(0)
	var repeated []int
	for axis, size := range c.InShape(0) {
		t, repeated = t.Unsqueeze(2*axis), append(repeated, out[axis]/size, size)
	}
	c.SetOut(0, c.Graph.Reshape(t.Broadcast(repeated...), out...))
	return nil
}

// growShuffled permutes the digits that the input's index is split into.
func growShuffled(c *opx.Context, digits []int, perm ...int) error {
	c.SetOut(0, c.Graph.Reshape(c.Graph.Reshape(c.In(0), digits...).Transpose(perm...), c.OutShape(0)...))
	return nil
}

func growReverseSequence(c *opx.Context, op *ops.ReverseSequence) error {
	x := c.In(0).MoveDim(op.BatchAxis, 0)
	batch, steps := x.Dim(0), x.Dim(1)
	sources := c.Graph.Variable("sources", tensor.Int64, batch, steps)
	c.Graph.Spread(tile.Work{Name: "reversed steps", CyclesPerItem: 3, Run: func(o []tile.Operand) error {
		out, lengths, width := tile.Elements[int64](&o[0]), tile.Elements[int64](&o[1]), o[0].Shape[1]
		for i := range out {
			length, step := lengths[i/width*o[1].Strides[0]], int64(o[0].Origin[1]+i%width)
			if length < 0 || length > int64(steps) {
				return errors.Errorf("sequence length %d is out of range for %d steps", length, steps)
			}
			out[i] = step
			if step < length {
				out[i] = length - 1 - step
			}
		}
		return nil
	}}, 2, tile.Out(sources), tile.In(c.In(1).Unsqueeze(1).Broadcast(batch, steps)).AnyStrides())
	c.SetOut(0, gather.Points(x, sources.Unsqueeze(2), 1).Take(c.Graph).MoveDim(0, op.BatchAxis))
	return nil
}

type bitCast struct{ unwindsFirst }

func (bitCast) Grow(c *opx.Context) error {
	t, to := c.In(0), c.OutType(0)
	if width := to.Bits(); width < 8 && to.IsSigned() != t.DType().IsSigned() {
		// A narrow type takes a byte, whose spare bits repeat the sign if it has one.
		e := expr.Arg(0).Apply(expr.And, expr.Const(float64(int(1)<<width-1)))
		if sign := expr.Const(float64(int(1) << (width - 1))); to.IsSigned() {
			e = e.Apply(expr.Xor, sign).Sub(sign)
		}
		t = elementwise.Map(c.Graph, e, t.Reinterpret(tensor.Int8))
	}
	c.SetOut(0, t.Reinterpret(to))
	return nil
}
