package tile_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestRepeatedTensorsAreLaidOutOnceAndMappedApart(t *testing.T) {
	g, created := tile.NewGraph(tile.IPU2()), 0
	create := func() *tile.Tensor {
		created++
		return tile.Concat(1, g.Linear("a", tensor.Float32, 64, 8), g.Linear("b", tensor.Float32, 8, 64).Transpose(1, 0))
	}
	first, second := g.Repeated("x", 1, create), g.Repeated("y", 1, create)
	require.True(t, first.SameLayout(second))
	require.False(t, first.SharesStorage(second))

	g.Map(first.Slice(0, 20, 30), 1000)
	require.False(t, first.SameLayout(second))
	require.True(t, second.SameLayout(g.Repeated("z", 1, create)))
	require.NotEqual(t, 1000, second.Slice(0, 20, 30).TileOf())
	require.Equal(t, 1, created)
}
