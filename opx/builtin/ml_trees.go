package builtin

import (
	"slices"

	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	registerFallback(runTrees)
}

func runTrees(call *opx.HostCall, op *ops.Trees) (err error) {
	x, targets := call.In[0].(*tensor.Tensor), op.Forest.Targets
	rows, features := hostRows(x)
	totals, _, err := newHostResult[float64](call, rows, targets)
	if err != nil {
		return err
	}
	if err := op.Forest.Score(call.Context, totals, x.Float64s(), features); err != nil {
		return err
	}
	transform, winners := scoreTransform(op.PostTransform), make([]int, 0, rows)
	for row := range slices.Chunk(totals, targets) {
		completeTreeScores(op, row)
		winners = append(winners, max(slices.Index(row, slices.Max(row)), 0))
		transform.Row(row)
	}
	dtype, output := tensor.Float32, 0
	if op.Name == "TreeEnsemble" {
		dtype = x.DType()
	}
	if op.Labels != nil {
		if call.Out[0], err = lookUp(op.Labels, nil, winners, rows); err != nil || len(call.Out) == 1 {
			return err
		}
		output = 1
	}
	call.Out[output], err = tensor.FromFloat64s(dtype, totals, rows, targets)
	return err
}

func completeTreeScores(op *ops.Trees, row []float64) {
	if len(op.Base) > 0 {
		for i := range row {
			row[i] += op.Base[i%len(op.Base)]
		}
	}
	switch op.Binary {
	case ops.BinaryMargin:
		row[0], row[1] = -row[0], row[0]
	case ops.BinaryProbability:
		// Rounding comes first, or the weights' own would decide a tied vote.
		p := float64(float32(row[0]))
		row[0], row[1] = 1-p, p
	}
}
