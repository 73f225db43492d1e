package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

func splitsOf(t *testing.T, model []byte, threads int) []engine.Split {
	m, err := onnx.FromBytes(model, onnx.Limits{})
	require.NoError(t, err)
	g, err := m.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	target := tile.Host(threads)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: target}))
	var inputs []*ir.Info
	for _, v := range g.Inputs {
		inputs = append(inputs, v.Info)
	}
	segment, err := lowering.Prepare(lowering.Options{Target: target}).Lower(t.Context(), g, inputs)
	require.NoError(t, err)
	require.True(t, segment.IsLast())
	splits, err := engine.Splits(t.Context(), segment.Graph)
	require.NoError(t, err)
	for _, s := range splits {
		if s.Name == "convolution" || s.Name == "product" {
			scaleToArithmetic(s)
		}
	}
	return splits
}

// scaleToArithmetic is for steps whose estimates on the host follow only the size of each task's output.
func scaleToArithmetic(s engine.Split) {
	const flopsPerCycle = 32
	scale := float64(s.Scope.FLOPs) / flopsPerCycle / float64(s.Runs) / allCycles(s)
	for i := range s.Cycles {
		s.Cycles[i] *= scale
	}
}

func allCycles(s engine.Split) (cycles float64) {
	for _, task := range s.Cycles {
		cycles += task
	}
	return cycles
}

// duration is the cycles of a step if each task goes to the first thread that is free.
func duration(s engine.Split, threads int) float64 {
	if !s.Offered {
		threads = 1
	}
	busy := make([]float64, threads)
	for _, cycles := range s.Cycles {
		busy[slices.Index(busy, slices.Min(busy))] += cycles
	}
	return slices.Max(busy)
}

const (
	// Some microseconds of work are not worth sharing. That is allowed for at any size of input, so no serial step can grow.
	unsharedCycles = 25_000
	// worstImbalance is for one step, over a perfect split.
	worstImbalance = 1.35
)

func TestNetworksSplitEvenlyOverManyThreads(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("the sizes are too large for 32 bits")
	}
	for _, c := range []struct {
		name  string
		build func(n *network, batch, size int)
		sizes [][2]int
	}{
		{"convolutional", (*network).convolutional, [][2]int{{1, 224}, {3, 299}, {8, 224}, {33, 160}, {1, 1024}}},
		{"encoder", (*network).encoder, [][2]int{{1, 128}, {1, 2048}, {3, 197}, {33, 77}, {65, 256}}},
		{"decoder step", (*network).decoderStep, [][2]int{{1, 100}, {1, 30000}, {3, 4000}, {17, 1000}}},
		{"preprocessing", (*network).preprocessing, [][2]int{{1, 224}, {1, 2000}, {11, 640}}},
		{"resampling", (*network).resampling, [][2]int{{1, 500}, {11, 100}, {33, 64}}},
	} {
		for _, size := range c.sizes {
			n := &network{Builder: onnx.NewBuilder()}
			c.build(n, size[0], size[1])
			model, err := n.Bytes()
			require.NoError(t, err)
			for _, threads := range []int{2, 16, 64} {
				t.Run(fmt.Sprintf("%s %v on %d", c.name, size, threads), func(t *testing.T) {
					for _, s := range splitsOf(t, model, threads) {
						checkSplit(t, s, threads)
					}
				})
			}
		}
	}
}

func checkSplit(t *testing.T, s engine.Split, threads int) {
	perfect := allCycles(s) / float64(threads)
	if got := duration(s, threads); got > perfect*worstImbalance+unsharedCycles {
		assert.Fail(t, fmt.Sprintf("%s: %s has %d tasks, and takes %.0f cycles: %.2f times a perfect split", s.Scope.Name, s.Name, len(s.Cycles), got, got/perfect))
	}
}
