package resample

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestBundledLinesAgreeWithSingleOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ lines, inputs, outputs, inner int }{
		{8, 1, 5, 1}, {67, 20, 40, 1}, {141, 33, 21, 1}, {30, 9, 31, 3}, {17, 700, 1500, 1}, {9, 4000, 4200, 1},
	} {
		values := make([]float32, c.lines*c.inputs*c.inner)
		for i := range values {
			values[i] = r.Float32()
		}
		x, err := tensor.New(values, c.lines, c.inputs, c.inner)
		require.NoError(t, err)
		source := func(i int) float64 { return float64(i*c.inputs) / float64(c.outputs) }
		run := func(target tile.Target) []*tensor.Tensor {
			g := tile.NewGraph(target)
			in := tiletest.Input(g, x)
			g.Store(Pick(g, in, 1, c.outputs, func(i int) int { return int(source(i)) }))
			g.Store(Interpolate(g, in, 1, c.outputs, source, Linear()))
			g.Store(Interpolate(g, in, 1, c.outputs, source, Cubic(-0.75)))
			return tiletest.Run(t, g, x)
		}
		want := run(tiletest.Device(7))
		for _, threads := range []int{1, 4} {
			for i, got := range run(tile.Host(threads)) {
				require.NoError(t, compare.Values(got, want[i], compare.Tolerance{Absolute: 1e-6}), "%+v", c)
			}
		}
	}
}
