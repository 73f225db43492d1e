package builtin

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/scores"
	"github.com/inlay/inlay/ops"
)

func init() {
	registerFormula(func(f formula, op *ops.CDist) {
		distances := scores.SquaredDistances(f.Graph, f.In(0), f.In(1))
		if !op.Squared {
			distances = f.of(pointwise.Sqrt, distances)
		}
		f.yield(0, distances)
	})
}
