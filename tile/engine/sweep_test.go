package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func TestSweepCopiesNeitherItsInputNorItsResult(t *testing.T) {
	g, value := tile.NewGraph(tile.Host(2)), tensortest.Ramp(tensor.Float32, 14, 1000)
	results := g.Sweep(7, 2, []*tile.Tensor{tiletest.Input(g, value)}, func(pieces []*tile.Tensor) []*tile.Tensor {
		return []*tile.Tensor{g.Duplicate("second", g.Duplicate("first", pieces[0]))}
	})
	g.Store(results[0])
	outputs, profile, err := tiletest.Try(t, g, nil, value)
	require.NoError(t, err)
	require.Equal(t, value.Bytes(), outputs[0].Bytes())
	require.Len(t, profile.Steps, 2)
	require.Equal(t, 4, profile.Steps[0].Runs)
	require.Equal(t, 4*1000*tensor.Float32.Size(), profile.Memory.Tiles[0].Variables)
}

func TestSweepRefusesABodyThatWritesItsInput(t *testing.T) {
	g := tile.NewGraph(tile.Host(1))
	require.PanicsWithValue(t, "tile: the body of a sweep writes its input", func() {
		g.Sweep(3, 2, []*tile.Tensor{g.Variable("x", tensor.Float32, 3)}, func(pieces []*tile.Tensor) []*tile.Tensor {
			g.Copy(pieces[0], g.Variable("y", tensor.Float32, 2))
			return nil
		})
	})
}
