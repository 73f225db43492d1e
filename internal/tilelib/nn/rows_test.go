package nn_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestNormsOnTheHostAgreeWithADevice(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	random := func(int) float64 { return 3 + r.NormFloat64() }
	for _, c := range []struct{ rows, length, scaleRows, biasRows int }{
		{1, 5, 1, 1}, {37, 16, 1, 1}, {900, 50, 1, 1}, {37, 24, 37, 1}, {37, 24, 1, 37}, {20, 256, 1, 1}, {20, 257, 1, 1},
	} {
		x, scale, bias := filled(t, random, c.rows, c.length), filled(t, random, c.scaleRows, c.length), filled(t, random, c.biasRows, c.length)
		run := func(target tile.Target) []*tensor.Tensor {
			g := tile.NewGraph(target)
			rows := nn.RowsOf(g, tiletest.Input(g, x), 1, 2)
			n := nn.Norm{Scale: tiletest.Input(g, scale), Epsilon: 1e-5}
			g.Store(rows.RMSNorm(n))
			unshifted, _, _ := rows.LayerNorm(n)
			g.Store(unshifted)
			n.Bias, n.Overwrite = tiletest.Input(g, bias), true
			shifted, _, _ := rows.LayerNorm(n)
			g.Store(shifted)
			return tiletest.Run(t, g, x, scale, bias)
		}
		want := run(tiletest.Device(7))
		for i, got := range run(tile.Host(3)) {
			require.NoError(t, compare.Values(got, want[i], compare.Tolerance{Relative: 1e-6, Absolute: 4e-6}), "%+v", c)
		}
	}
}
