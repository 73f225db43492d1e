// Package tiletest runs small tile graphs for the tests of the tile libraries.
package tiletest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// Device returns a simulated target with the given number of tiles.
func Device(tiles int) tile.Target {
	target := tile.IPU2()
	target.Tiles = tiles
	return target
}

// EachTarget runs a subtest on the host, and on a small odd device that forces uneven splits.
func EachTarget(t *testing.T, test func(t *testing.T, target tile.Target)) {
	for _, target := range []tile.Target{tile.Host(2), Device(7)} {
		t.Run(target.Name, func(t *testing.T) { test(t, target) })
	}
}

// Input adds a linearly mapped input with the type and shape of a value.
func Input(g *tile.Graph, like *tensor.Tensor) *tile.Tensor {
	t := g.Linear("input", like.DType(), like.Shape()...)
	g.Load(t)
	return t
}

// Try compiles g and runs it once on poisoned memory. It requires that the data fits.
// Code is left out, since tests force splits with tiles too small for it.
func Try(t testing.TB, g *tile.Graph, state *engine.State, inputs ...*tensor.Tensor) ([]*tensor.Tensor, *engine.Profile, error) {
	t.Helper()
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	device, err := engine.New(*g.Target())
	require.NoError(t, err)
	defer device.Close()
	profile := &engine.Profile{}
	run := device.Begin(t.Context(), engine.RunOptions{State: state, Profile: profile, Poison: true})
	outputs, err := run.Execute(executable, inputs)
	run.End(err == nil)
	for i, m := range profile.Memory.Tiles {
		if target := g.Target(); !target.IsHost() && m.Total()-m.Code > target.TileBytes {
			t.Fatalf("tile %d needs %+v, but has %d bytes", i, m, target.TileBytes)
		}
	}
	return outputs, profile, err
}

// Run is Try for a graph that has no state and must succeed.
func Run(t testing.TB, g *tile.Graph, inputs ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	outputs, _, err := Try(t, g, nil, inputs...)
	require.NoError(t, err)
	return outputs
}

// Cost sums the cycles and exchanged bytes of a profile, host transfers aside.
func Cost(p *engine.Profile) (cycles, exchangeBytes int64) {
	for _, s := range p.Steps {
		if s.Kind != engine.HostTransfer {
			cycles, exchangeBytes = cycles+s.Cycles, exchangeBytes+s.Bytes
		}
	}
	return cycles, exchangeBytes
}
