package nn_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tile"
)

func TestSoftmaxDownColumnsAgreesWithRows(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, shape := range [][]int{{40, 1, 1}, {1300, 4, 1}, {700, 21, 1}, {1, 21, 1100}, {33, 16, 3}, {3, 256, 45}, {2, 5, 9000}} {
		x := filled(t, func(int) float64 {
			if r.IntN(5*shape[1]) == 0 {
				return []float64{math.NaN(), math.Inf(1), math.Inf(-1), -3e38, 200}[r.IntN(5)]
			}
			return 1000 + 3*r.NormFloat64()
		}, shape...)
		for gap := range 2 {
			g := tile.NewGraph(tile.Host(1 + 2*gap))
			in := laidOut(g, shape, []int{0, 1, 2}, gap)
			g.Load(in)
			rows, columns := nn.RowsOf(g, in, 1, 2), nn.ColumnsOf(g, in, 1)
			require.True(t, columns.IsFaster())
			for _, y := range []*tile.Tensor{rows.Softmax(false), rows.LogSoftmax(false), columns.Softmax(false), columns.LogSoftmax(true)} {
				g.Store(y)
			}
			results := tiletest.Run(t, g, x)
			for i, want := range results[:2] {
				require.NoError(t, compare.Values(results[2+i], want, compare.Tolerance{Relative: 2e-6, Absolute: 1e-6}), "%v", shape)
			}
		}
	}
}
