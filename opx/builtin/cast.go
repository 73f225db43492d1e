package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	register(func(op *ops.Cast) opx.Opx {
		return &cast{op: &ops.CastLike{Saturate: op.Saturate, RoundMode: op.RoundMode}, to: op.To}
	})
	register(func(op *ops.CastLike) opx.Opx { return &cast{op: op} })
}

// cast lowers Cast and CastLike.
type cast struct {
	unwindsFirst
	op *ops.CastLike
	// to is Undefined for CastLike.
	to   tensor.DType
	expr *expr.Expr
}

var roundingDirections = map[string]expr.Direction{"up": expr.Up, "down": expr.Down, "nearest": expr.Nearest}

func castRounding(op *ops.Cast) expr.Rounding {
	return expr.Rounding{Saturate: op.Saturate, Direction: roundingDirections[op.RoundMode]}
}

func (x *cast) Grow(c *opx.Context) error {
	if c.InType(0) == c.OutType(0) && c.InPlace(0) != nil {
		c.SetOut(0, c.In(0))
		return nil
	}
	if x.expr == nil {
		x.expr = expr.Arg(0).CastWith(c.OutType(0), castRounding(x.op.Cast(c.OutType(0))))
	}
	mapOutput(c, x.expr, c.In(0))
	return nil
}

func (*cast) OnHost(c *opx.Context) bool {
	return (c.InInfo[0].DType == tensor.String) != (c.OutInfo[0].DType == tensor.String)
}

func (x *cast) RunOnHost(call *opx.HostCall) error {
	return runMetered(call, func(m *meter) error {
		to := x.to
		if to == tensor.Undefined {
			to = m.input(1).DType()
		}
		m.Out[0] = castOffTiles(m, m.input(0), x.op.Cast(to))
		return nil
	})
}

// castOffTiles converts x to another type, within a fallback operator.
func castOffTiles(m *meter, x *tensor.Tensor, op *ops.Cast) *tensor.Tensor {
	if op.To == tensor.String {
		return formatElements(m, x)
	}
	rounding := castRounding(op)
	return m.mapBlocks(x, op.To, func(block *tensor.Tensor) (*tensor.Tensor, error) {
		if block.DType() == tensor.String {
			block = parseElements(m, block, op.To)
		}
		return elementwise.Convert(block, op.To, rounding)
	})
}
