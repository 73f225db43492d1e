package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestAdviceOffersOnlyWhatCanHelp(t *testing.T) {
	const width = 256
	b := layers(2, width, nil)
	advice := func(batch int, options ...inlay.Option) string {
		p := profile(t, open(t, b, append(options, inlay.WithTiles(4))...), rows(batch, width))
		require.False(t, p.Fits)
		for _, line := range p.Advice {
			require.Regexp(t, "--[a-z]|nothing fits", line)
		}
		return strings.Join(p.Advice, "\n")
	}
	const weightsPerTile = 2 * width * width * 4 / 4

	tooManyWeights := advice(64, inlay.WithTileBytes(weightsPerTile-1))
	require.Contains(t, tooManyWeights, "alone need 5 tiles of this size, and a run needs more")
	require.Contains(t, tooManyWeights, "--float16")
	require.Contains(t, tooManyWeights, "--find chips")
	require.NotContains(t, tooManyWeights, "batch")

	require.NotContains(t, advice(1, inlay.WithTileBytes(weightsPerTile+1)), "batch")
	require.Contains(t, advice(4096), "smaller batch with --shape")
	require.NotContains(t, advice(8192, inlay.WithFloat16()), "--float16")

	oneLargeWeight := advice(1, inlay.WithTileBytes(weightsPerTile/4))
	require.Contains(t, oneLargeWeight, "alone is larger than a chip")
	require.NotContains(t, oneLargeWeight, "--find chips")
}

func TestAProfileFindsTheProportionThatFits(t *testing.T) {
	b, found := layers(2, 256, nil), 0
	for tileBytes := 100_000; tileBytes < 200_000; tileBytes += 10_000 {
		device := []inlay.Option{inlay.WithTiles(16), inlay.WithTileBytes(tileBytes)}
		p := profile(t, open(t, b, device...), rows(256, 256))
		highest := 0.0
		for _, proportion := range []float64{0.05, 0.15, 0.3} {
			if !p.Fits && profile(t, open(t, b, append(device, inlay.WithMemoryProportion(proportion))...), rows(256, 256)).Fits {
				highest = proportion
			}
		}
		require.Equal(t, highest, p.FittingProportion, tileBytes)
		if highest > 0 {
			require.Regexp(t, `^It fits with --memory-proportion 0\.\d+, and a run then takes`, p.Advice[0])
			found++
		}
	}
	require.Positive(t, found)
}

func TestAdviceMovesNodesOnlyIfAChipHasRoom(t *testing.T) {
	const width = 256
	advice := func(numbers ...int) string {
		b := layers(len(numbers), width, onChips(numbers...))
		return strings.Join(profile(t, open(t, b, chips(2, inlay.WithTileBytes(100_000))...), rows(1, width)).Advice, "\n")
	}
	require.Contains(t, advice(0, 1, 1), "Chip 1 is the fullest. Move nodes off it")

	allFull := advice(0, 0, 1, 1)
	require.Contains(t, allFull, "As they are placed, the weights and state alone need 11 tiles")
	require.Contains(t, allFull, "--find chips")
	require.NotContains(t, allFull, "Move nodes")
}

func TestAdviceTakesAnInputWithoutARank(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("Softmax", nil, b.InputOf("x", &ir.Info{Kind: ir.KindTensor, DType: tensor.Float32})))
	p := profile(t, open(t, b, inlay.WithTiles(2), inlay.WithTileBytes(20_000)), rows(64, 256))
	require.Contains(t, strings.Join(p.Advice, "\n"), "A chip works on 64 items")
}
