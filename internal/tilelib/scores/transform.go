// Package scores measures the distances that classical models score by, and turns their raw scores into probabilities and choices.
package scores

import (
	"math"
	"slices"

	"github.com/inlay/inlay/tile"
)

// Transform is a function of one row of scores.
type Transform uint8

// The transforms. SoftmaxZero leaves out the scores that are zero, and Probit
// is the inverse of the standard normal distribution function.
const (
	None Transform = iota
	Softmax
	Logistic
	SoftmaxZero
	Probit
)

// negligible is the magnitude up to which SoftmaxZero takes a score for zero.
const negligible = 1e-7

// Row transforms scores in place.
func (t Transform) Row(scores []float64) {
	switch t {
	case Logistic:
		for i, s := range scores {
			scores[i] = logistic(s)
		}
	case Probit:
		for i, s := range scores {
			scores[i] = math.Sqrt2 * math.Erfinv(2*s-1)
		}
	case Softmax, SoftmaxZero:
		softmax(scores, t == SoftmaxZero)
	}
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softmax(scores []float64, keepZeros bool) {
	counts := func(s float64) bool { return !keepZeros || math.Abs(s) > negligible || math.IsNaN(s) }
	top, sum := math.Inf(-1), 0.0
	for _, s := range scores {
		if counts(s) {
			top = max(top, s)
		}
	}
	for i, s := range scores {
		scores[i] = 0
		if counts(s) {
			scores[i] = math.Exp(s - top)
		}
		sum += scores[i]
	}
	for i := range scores {
		if sum == 0 {
			// No class is preferred.
			scores[i] = 1 / float64(len(scores))
		} else {
			scores[i] /= sum
		}
	}
}

// Apply returns the transform of each row of a float64 matrix.
func (t Transform) Apply(g *tile.Graph, x *tile.Tensor) *tile.Tensor {
	const cyclesPerScore = 30
	y, width := g.Variable("transformed", x.DType(), x.Shape()...), x.Dim(1)
	g.Spread(tile.Work{Name: "transform scores", CyclesPerItem: cyclesPerScore * float64(width), Run: func(o []tile.Operand) error {
		out := tile.Elements[float64](&o[1])
		copy(out, tile.Elements[float64](&o[0]))
		for row := range slices.Chunk(out, width) {
			o[0].Tick(cyclesPerScore * width)
			t.Row(row)
		}
		return nil
	}}, 1, tile.In(x), tile.Out(y))
	return y
}
