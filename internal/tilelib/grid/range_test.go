package grid_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tilelib/steps"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The libraries must use tiles 6 to 10 of 16 exactly as they would a device of 5.
func TestWorkStaysWithinARangeOfTiles(t *testing.T) {
	tiles := split.Tiles{First: 6, Count: 5}
	numbers := make([]float64, 60*200)
	for i := range numbers {
		numbers[i] = float64(i%97) / 10
	}
	value, err := tensor.FromFloat64s(tensor.Float32, numbers, 60, 200)
	require.NoError(t, err)
	build := func(g *tile.Graph) {
		x, indices := tiletest.Input(g, value), g.Constant("indices", tensor.Vector[int64](3, 59, 17))
		y := nn.RowsOf(g, elementwise.Apply(g, expr.Abs, x), 1, 2).Softmax(false)
		table := gather.CreateTable(g, "table", y, indices, 0)
		g.Copy(table, y)
		gather.Slices(table, indices, 0).Put(g, gather.Slices(x, indices, 0).Take(g))
		g.Store(reduce.Apply(g, reduce.Sum, table, []int{0}))
		g.Store(steps.Read(g, steps.Readable(g, x), indices.Index(0, 2)))
		scale, _ := quantized.Calibrate(g, x)
		g.Store(scale)
	}
	small, narrowed := tile.NewGraph(tiletest.Device(tiles.Count)), tile.NewGraph(tiletest.Device(16))
	split.SetTiles(narrowed, tiles)
	build(small)
	build(narrowed)

	want, wantProfile, err := tiletest.Try(t, small, nil, value)
	require.NoError(t, err)
	got, profile, err := tiletest.Try(t, narrowed, nil, value)
	require.NoError(t, err)
	require.Equal(t, want, got)
	for i, memory := range profile.Memory.Tiles {
		if i < tiles.First || i >= tiles.First+tiles.Count {
			require.Equal(t, memory.Code, memory.Total(), "tile %d", i)
		} else {
			require.Equal(t, wantProfile.Memory.Tiles[i-tiles.First], memory, "tile %d", i)
		}
	}
	require.Equal(t, vertexTiles(small, tiles.First), vertexTiles(narrowed, 0))
}

func vertexTiles(g *tile.Graph, shift int) (tiles []int) {
	for _, p := range g.Program() {
		if set, ok := p.(*tile.ComputeSet); ok {
			for _, v := range set.Vertices {
				tiles = append(tiles, v.Tile+shift)
			}
		}
	}
	return tiles
}
