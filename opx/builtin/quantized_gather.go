package builtin

import (
	"math"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.GatherBlockQuantized) opx.Opx { return quantizedGather{op: op} })
}

// quantizedGather gathers codes, scales and zero points, and dequantises only those.
type quantizedGather struct {
	opx.Base
	op *ops.GatherBlockQuantized
}

func (x quantizedGather) axes(c *opx.Context) (gathered, blocked int) {
	rank := c.InInfo[0].Rank()
	return nonNegative(x.op.GatherAxis, rank), nonNegative(x.op.QuantizeAxis, rank)
}

func (x quantizedGather) Grow(c *opx.Context) error {
	noteNarrowCodes(c)
	gathered, blocked := x.axes(c)
	if gathered == blocked {
		x.growWithinBlocks(c, gathered)
		return nil
	}
	indices := c.In(1)
	if blocked > gathered {
		blocked += indices.Rank() - 1
	}
	q := x.take(c, indices, indices)
	if q.codes.DType() == tensor.Uint8 {
		q.codes = unpackCodes(c, q.codes, x.op.Bits)
		if c.HasIn(3) {
			q.zero = unpackCodes(c, q.zero, x.op.Bits).Slice(blocked, 0, q.scale.Dim(blocked))
		}
	}
	dequantize := &ops.DequantizeLinear{Granularity: ops.Granularity{Axis: blocked, BlockSize: x.op.BlockSize}}
	c.SetOut(0, c.Apply(dequantize, q.codes, q.scale, q.zero))
	return nil
}

// growWithinBlocks gathers along the quantised axis, where each index takes the scale of its own block.
func (x quantizedGather) growWithinBlocks(c *opx.Context, axis int) {
	var terms termList
	index, size := terms.arg(c.In(1)).Cast(tensor.Int64), expr.Const(float64(c.InShape(0)[axis]))
	position := expr.Where(index.Less(expr.Const(0)), index.Add(size), index)
	blocks := terms.compute(c.Graph, position.Div(expr.Const(float64(x.op.BlockSize))))
	values := terms.dequantized(x.take(c, c.In(1), blocks))
	c.SetOut(0, terms.compute(c.Graph, values.Cast(c.OutType(0))))
}

// take gathers the codes by one list of indices, and their scales and zero points by another.
func (x quantizedGather) take(c *opx.Context, ofCodes, ofBlocks *tile.Tensor) coded {
	op := &ops.Gather{Axis: x.op.GatherAxis}
	q := coded{codes: c.Apply(op, c.In(0), ofCodes), scale: c.Apply(op, c.In(2), ofBlocks)}
	if c.HasIn(3) {
		q.zero = c.Apply(op, c.In(3), ofBlocks)
	} else if c.InType(0) == tensor.Uint8 {
		q.zero = c.Scalar(tensor.Uint8, float64(int(1)<<(x.op.Bits-1))).Broadcast(q.scale.Shape()...)
	}
	return q
}

func (quantizedGather) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == 1 {
		return opx.Deadend
	}
	return opx.CanCreate
}

func (quantizedGather) CreatePriority(*opx.Context, int) float64 { return math.MaxFloat64 }

func (x quantizedGather) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	axis, _ := x.axes(c)
	table, indices := tile.Placeholder(c.InType(input), c.InShape(input)...), tile.Placeholder(c.InType(1), c.InShape(1)...)
	return gather.CreateTable(c.Graph, "table", table, indices, axis), nil
}
