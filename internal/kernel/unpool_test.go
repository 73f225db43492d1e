package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddAtMaxFollowsItsTwin(t *testing.T) {
	trials(t, 200, func(t *testing.T, s source) {
		channels, taps := 1+s.IntN(40), make([]Tap, s.IntN(10))
		values, sums, gradient := make([]float32, 10*channels), s.floats(10*channels), s.floats(channels)
		for i := range values {
			values[i] = float32(pick(s, 0, 0, 1, 1, 2, -1, math.Inf(-1), math.Inf(-1), math.NaN()))
		}
		for i := range taps {
			taps[i] = Tap{From: s.IntN(10) * channels, To: pick(s, i*channels, i*channels, Nowhere)}
		}
		want := slices.Clone(sums)
		addAtMaxFrom(0, want, gradient, values, taps)
		AddAtMax(sums, gradient, values, taps)
		require.Equal(t, want, sums)
	})
}

func TestAddAtMaxChoosesTheFirstOfEquals(t *testing.T) {
	sums := make([]float32, 3)
	AddAtMax(sums, []float32{5}, []float32{1, 2, 2}, []Tap{{0, 0}, {1, 1}, {2, 2}})
	require.Equal(t, []float32{0, 5, 0}, sums)
}

func TestEvaluateSquareFollowsItsTwin(t *testing.T) {
	trials(t, 10, func(t *testing.T, s source) {
		channels := Panel * (1 + s.IntN(4))
		var pixels patchPixels
		for i := range pixels {
			pixels[i] = &s.floats(channels)[0]
		}
		want, got := make([]float32, patchPoints*channels), make([]float32, patchPoints*channels)
		evaluateSquarePlain(want, channels, &pixels, channels)
		evaluateSquare(got, channels, &pixels, channels)
		requireNear(t, widen(want), got, 1e-6, 2e-5, channels)
	})
}
