package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// compileSteps compiles a program, each of whose steps has a vertex on tile 0 that reads from tile 1.
func compileSteps(t *testing.T, tileBytes int, build func(g *tile.Graph, step func(name string))) (*engine.Executable, []engine.TileMemory) {
	target := tiletest.Device(3)
	target.TileBytes = tileBytes
	g := tile.NewGraph(target)
	x, y := g.Variable("x", tensor.Int32, 4), g.Variable("y", tensor.Int32, 4)
	g.Map(x, 1)
	g.Map(y, 0)
	g.Load(x)
	build(g, func(name string) { g.Compute(name).Add(0, idle{}, tile.Out(y), tile.In(x)) })
	e, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	var profile engine.Profile
	profile.Estimate(e)
	return e, profile.Memory.Tiles
}

func TestCodeFollowsTheProgram(t *testing.T) {
	code := func(build func(g *tile.Graph, step func(string))) int {
		_, tiles := compileSteps(t, 1<<20, build)
		require.Less(t, tiles[2].Code, tiles[1].Code, "an idle tile has no exchange code")
		require.Less(t, tiles[1].Code, tiles[0].Code, "a tile that only sends has no kernel")
		return tiles[0].Code
	}
	once := code(func(_ *tile.Graph, step func(string)) { step("a") })
	looped := code(func(g *tile.Graph, step func(string)) { g.Repeat(1000, func() { step("a") }) })
	twice := code(func(_ *tile.Graph, step func(string)) { step("a"); step("a") })
	unlike := code(func(_ *tile.Graph, step func(string)) { step("a"); step("b") })
	require.InEpsilon(t, 4400, once, 0.1, "the published floor")
	require.Equal(t, once, looped)
	require.Greater(t, twice, once)
	require.Greater(t, unlike-twice, 4*(twice-once), "equal kernels share code")
}

func TestCodeCountsTowardsFitting(t *testing.T) {
	e, tiles := compileSteps(t, 256, func(_ *tile.Graph, step func(string)) { step("a") })
	require.Less(t, tiles[0].Total()-tiles[0].Code, 256)
	var full *engine.OutOfMemoryError
	require.ErrorAs(t, e.Fits(), &full)
	require.Equal(t, tiles[0].Total(), full.Need)
}
