package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.QLinear) opx.Opx { return qlinear{op: op} })
	register(func(op *forms.QLinear) opx.Opx { return qlinear{op: &op.QLinear, activation: op.Activation} })
	registerGrow(func(c *opx.Context, _ *forms.LookUp) error {
		c.SetOut(0, quantized.LookUp(c.Graph, c.In(0), c.In(1)))
		return nil
	})
}

type qlinear struct {
	opx.Base
	op         *ops.QLinear
	activation pointwise.Activation
}

func (x qlinear) Grow(c *opx.Context) error {
	positions, result := x.op.Inputs(len(c.InInfo))
	operands := make([]coded, len(positions))
	for i, position := range positions {
		operands[i] = codedInput(c, position)
	}
	var out *tile.Tensor
	if c.Graph.Target().IsHost() {
		out = x.onCodes(c, operands, codedInput(c, result))
	}
	if out == nil {
		out = x.inFloat(c, operands, codedInput(c, result))
	}
	c.SetOut(0, out)
	return nil
}

// inFloat does what the operator means.
func (x qlinear) inFloat(c *opx.Context, operands []coded, result coded) *tile.Tensor {
	var terms termList
	var real *expr.Expr
	if op, ok := x.op.Float.(*ops.Elementwise); ok {
		args := make([]*expr.Expr, len(operands))
		for i, operand := range operands {
			args[i] = terms.dequantized(operand)
		}
		real = pointwise.Op(*op).Expr(tensor.Float32, args...)
	} else {
		inputs := make([]*tile.Tensor, len(operands))
		for i, operand := range operands {
			inputs[i] = terms.compute(c.Graph, terms.dequantized(operand))
		}
		real = terms.arg(x.applyFloat(c, inputs))
	}
	return x.quantized(c, &terms, real, result)
}

// quantized applies the activation, and gives the result's codes.
func (x qlinear) quantized(c *opx.Context, terms *termList, real *expr.Expr, result coded) *tile.Tensor {
	real = x.activation.Expr(tensor.Float32, real)
	return terms.compute(c.Graph, quantizeExpr(real, terms.arg(result.scale), terms.arg(result.zero), c.OutType(0)))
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
