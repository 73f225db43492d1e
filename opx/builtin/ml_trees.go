package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/forest"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

func init() { registerMetered(runTrees) }

func runTrees(m *meter, op *ops.Trees) error {
	x, targets := m.input(0), op.Forest.Targets
	rows, _ := hostRows(x)
	totals, table := newMetered[float64](m, rows, targets)
	switch features := treeFeatures(m, op, x); features.DType() {
	case tensor.Float32:
		scoreTrees[float32](m, op.Forest, totals, features)
	case tensor.Float64:
		scoreTrees[float64](m, op.Forest, totals, features)
	default:
		scoreTrees[int64](m, op.Forest, totals, features)
	}
	transform, winners := scoreTransform(op.PostTransform), makeMetered[int](m, rows)
	for i := range winners {
		const stepsPerScore = 16
		m.Tick(stepsPerScore * targets)
		row := totals[i*targets:][:targets]
		completeTreeScores(op, row)
		winners[i] = max(slices.Index(row, slices.Max(row)), 0)
		transform.Row(row)
	}
	dtype, output := tensor.Float32, 0
	if op.Name == "TreeEnsemble" {
		dtype = x.DType()
	}
	if op.Labels != nil {
		m.Out[0] = lookUp(m, op.Labels, nil, winners, rows)
		output = 1
	}
	if output < len(m.Out) {
		m.Out[output] = castOffTiles(m, table, &ops.Cast{To: dtype})
	}
	return nil
}

// treeFeatures returns x as float32, float64 or int64. Integers are rounded to meet
// float32 thresholds, as scikit-learn rounded them when it chose those.
func treeFeatures(m *meter, op *ops.Trees, x *tensor.Tensor) *tensor.Tensor {
	dtype := tensor.Float32
	if x.DType() == tensor.Float64 {
		dtype = tensor.Float64
	} else if x.DType().IsInteger() && op.WideThresholds {
		dtype = tensor.Int64
	}
	if dtype == x.DType() {
		return x
	}
	return castOffTiles(m, x, &ops.Cast{To: dtype})
}

func scoreTrees[T forest.Feature](m *meter, f *forest.Forest, totals []float64, x *tensor.Tensor) {
	_, features := hostRows(x)
	values, err := tensor.Data[T](x)
	m.must(err)
	forest.Score(f, totals, values, features, m.Tick)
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
