package builtin

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerFormula(growLoss)
}

func growLoss(f formula, op *ops.Loss) {
	x, targets := f.wide(0), f.as(tensor.Int64, f.In(1))
	if op.FromScores && x.Len() > 0 {
		x = f.logSoftmax(x, 1, false)
	}
	f.yield(1, x)
	unlessIgnored := func(t *tile.Tensor) *tile.Tensor { return t }
	if op.Ignores {
		ignored := f.of(pointwise.Equal, targets, f.Constant(tensor.Scalar(int64(op.Ignored))))
		unlessIgnored = func(t *tile.Tensor) *tile.Tensor { return f.of(pointwise.Where, ignored, f.Scalar(t.DType(), 0), t) }
	}
	targets = unlessIgnored(targets)
	weights := f.Scalar(x.DType(), 1).Broadcast(targets.Shape()...)
	if f.HasIn(2) {
		weights = f.Apply(&ops.Gather{}, f.wide(2), targets)
	}
	chosen := f.Apply(&ops.GatherElements{Axis: 1}, x, targets.Unsqueeze(1)).Squeeze(1)
	loss, all := unlessIgnored(f.of(pointwise.Mul, f.of(pointwise.Neg, chosen), weights)), axisRange(0, targets.Rank())
	switch op.Reduction {
	case "sum":
		loss = f.over(reduce.Sum, loss, all...)
	case "mean":
		loss = f.of(pointwise.Div, f.over(reduce.Sum, loss, all...), f.over(reduce.Sum, unlessIgnored(weights), all...))
	}
	f.yield(0, loss)
}
