package builtin

import (
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

var reductionsByName = map[string]reduce.Op{
	"ReduceSum": reduce.Sum, "ReduceProd": reduce.Prod, "ReduceMax": reduce.Max, "ReduceMin": reduce.Min,
	"ReduceMean": reduce.Mean, "ReduceL1": reduce.L1, "ReduceL2": reduce.L2, "ReduceSumSquare": reduce.SumSquare,
	"ReduceLogSum": reduce.LogSum, "ReduceLogSumExp": reduce.LogSumExp,
}

func init() {
	registerFormula(growReduce)
	registerFormula(func(f formula, op *ops.ArgMax) { growArgSearch(f, op, false) })
	registerFormula(func(f formula, op *ops.ArgMin) { growArgSearch(f, (*ops.ArgMax)(op), true) })
}

func growReduce(f formula, op *ops.Reduce) {
	reduction := reductionsByName[op.Name]
	x := f.wide(0)
	if x.DType().IsInteger() && (reduction == reduce.L2 || reduction == reduce.LogSum || reduction == reduce.LogSumExp) {
		x = f.as(tensor.Float64, x)
	}
	if reduction == reduce.Mean && (x.DType() == tensor.Int32 || x.DType() == tensor.Uint32) {
		x = f.as(tensor.Int64, x) // a mean is in range even where the sum is not
	}
	f.yield(0, f.over(reduction, x, op.Axes(f.InInfo)...))
}

func growArgSearch(f formula, op *ops.ArgMax, least bool) {
	x := f.wide(0)
	f.yield(0, reduce.Arg(f.Graph, reduce.Search{Least: least, Last: op.SelectLastIndex}, x, nonNegative(op.Axis, x.Rank())))
}
