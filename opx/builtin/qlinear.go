package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.QLinear) opx.Opx { return qlinear{op: op} })
}

type qlinear struct {
	opx.Base
	op *ops.QLinear
}

func (x qlinear) Grow(c *opx.Context) error {
	operands, result := x.op.Inputs(len(c.InInfo))
	var terms termList
	var real *expr.Expr
	if op, ok := x.op.Float.(*ops.Elementwise); ok {
		args := make([]*expr.Expr, len(operands))
		for i, operand := range operands {
			args[i] = terms.dequantized(codedInput(c, operand))
		}
		real = pointwise.Op(*op).Expr(tensor.Float32, args...)
	} else {
		inputs := make([]*tile.Tensor, len(operands))
		for i, operand := range operands {
			inputs[i] = terms.compute(c.Graph, terms.dequantized(codedInput(c, operand)))
		}
		real = terms.arg(x.applyFloat(c, inputs))
	}
	q := codedInput(c, result)
	c.SetOut(0, terms.compute(c.Graph, quantizeExpr(real, terms.arg(q.scale), terms.arg(q.zero), c.OutType(0))))
	return nil
}

func (x qlinear) applyFloat(c *opx.Context, inputs []*tile.Tensor) *tile.Tensor {
	first, last := inputs[0], inputs[0].Rank()-1
	switch {
	case x.op.ChannelsLast:
		return c.Apply(x.op.Float, first.MoveDim(last, 1)).MoveDim(1, last)
	case x.op.Flattens:
		rows := c.Apply(&ops.Flatten{Axis: x.op.Float.(*ops.Softmax).Axis}, first)
		return c.Graph.Reshape(c.Apply(&ops.Softmax{Axis: 1}, rows), first.Shape()...)
	}
	return c.Apply(x.op.Float, inputs...)
}
