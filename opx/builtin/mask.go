package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growTrilu)
	registerGrow(func(c *opx.Context, op *ops.EyeLike) error {
		c.SetOut(0, mapDiagonals(c, diagonalExpr.Equal(expr.Arg(2)).Cast(c.OutType(0)), c.Constant(tensor.Scalar(int64(op.K)))))
		return nil
	})
	registerGrow(growOneHot)
}

// diagonalExpr is an element's column less its row, in [mapDiagonals].
var diagonalExpr = expr.Arg(1).Sub(expr.Arg(0))

// mapDiagonals computes a matrix like the output's from each row, each column and a scalar.
func mapDiagonals(c *opx.Context, e *expr.Expr, k *tile.Tensor) *tile.Tensor {
	shape := c.OutShape(0)
	rows, columns := scan.Counting(c.Graph, shape[len(shape)-2]), scan.Counting(c.Graph, shape[len(shape)-1])
	return elementwise.Map(c.Graph, e, rows.Unsqueeze(1), columns, k)
}

var (
	belowDiagonalExpr = diagonalExpr.Less(expr.Arg(2))
	aboveDiagonalExpr = diagonalExpr.Greater(expr.Arg(2))
	choiceExpr        = expr.Where(expr.Arg(0), expr.Arg(1), expr.Arg(2))
)

func growTrilu(c *opx.Context, op *ops.Trilu) error {
	dropped, k := aboveDiagonalExpr, zeroElement(c, tensor.Int64)
	if op.Upper {
		dropped = belowDiagonalExpr
	}
	if c.HasIn(1) {
		k = c.Graph.Reshape(c.In(1))
	}
	c.SetOut(0, elementwise.Map(c.Graph, choiceExpr, mapDiagonals(c, dropped, k), zeroElement(c, c.InType(0)), c.In(0)))
	return nil
}

func growOneHot(c *opx.Context, op *ops.OneHot) error {
	shape, values := c.OutShape(0), c.In(2)
	axis := nonNegative(op.Axis, len(shape))
	index := expr.Arg(0).Cast(tensor.Int64)
	if dtype := c.InType(0); dtype.IsSigned() || dtype.IsFloat() {
		index = expr.Where(index.Less(expr.Const(0)), index.Add(expr.Const(float64(shape[axis]))), index)
	}
	classes := formula{c}.alongAxis(scan.Counting(c.Graph, shape[axis]), axis, len(shape))
	hot := elementwise.Apply(c.Graph, expr.Equal, elementwise.Map(c.Graph, index, c.In(0)).Unsqueeze(axis), classes)
	c.SetOut(0, elementwise.Map(c.Graph, choiceExpr, hot, values.Index(0, 1), values.Index(0, 0)))
	return nil
}
