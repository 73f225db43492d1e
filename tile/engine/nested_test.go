package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// A segment has so many KiB of weights, of variables that it keeps, and of others, all on one tile.
// Its body, if any, runs after it.
type segment struct {
	tile, weights, kept, own int
	body                     *segment
}

func (s *segment) graph(target tile.Target) *tile.Graph {
	g := tile.NewGraph(target)
	kept, own := g.Variable("kept", tensor.Uint8, s.kept<<10), g.Variable("own", tensor.Uint8, s.own<<10)
	weights := g.Constant("weights", ramp(s.weights<<10/4))
	for _, t := range []*tile.Tensor{kept, own, weights} {
		g.Map(t, s.tile)
	}
	g.Compute("work").Add(s.tile, idle{}, tile.Out(kept), tile.Out(own), tile.In(weights))
	g.Keep(kept)
	return g
}

func runSegments(t *testing.T, run *engine.Run, target tile.Target, segments ...segment) {
	var e *engine.Executable
	for _, s := range segments {
		var err error
		if e == nil {
			e, err = engine.Compile(t.Context(), s.graph(target))
		} else {
			e, err = e.Continue(t.Context(), s.graph(target))
		}
		require.NoError(t, err)
		_, err = run.Execute(e, nil)
		require.NoError(t, err)
		if s.body != nil {
			inner := run.Nested()
			runSegments(t, inner, target, *s.body)
			inner.End(true)
		}
	}
}

func TestLaterWeightsCountBesideEveryBody(t *testing.T) {
	target := tiletest.Device(2)
	target.TileBytes = 100 << 10
	device, err := engine.New(target)
	require.NoError(t, err)
	defer device.Close()
	// In each case, the second body needs 70 KiB of tile 0 with what is kept beside it.
	for name, earlier := range map[string][]segment{
		"beside more variables": {{body: &segment{own: 40}}, {kept: 40, body: &segment{own: 30}}},
		"on another tile":       {{body: &segment{tile: 1, own: 80}}, {body: &segment{own: 70}}},
	} {
		for weights, fits := range map[int]bool{20: true, 40: false} {
			segments := append(earlier, segment{weights: weights})
			run := device.Begin(t.Context(), engine.RunOptions{})
			runSegments(t, run, target, segments...)
			require.Equal(t, fits, run.Fits() == nil, name)
			run.End(true)

			var profile engine.Profile
			run = device.Begin(t.Context(), engine.RunOptions{Profile: &profile})
			runSegments(t, run, target, segments...)
			run.End(true)
			memory := profile.Memory.Tiles[0]
			require.Equal(t, (70+weights)<<10, memory.Total()-memory.Code, name)
		}
	}
}
