package conv_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// hostLayer returns a float32 convolution with 3x3 filters, padded by one.
func hostLayer(batch, groups, in, out, height, width int) conv.Params {
	padded := conv.Transform{Padding: [2]int{1, 1}}
	return conv.Params{
		InputType: tensor.Float32, Batch: batch, Groups: groups, InChannels: in, OutChannels: out,
		Dims: []conv.Dim{{Input: height, Kernel: 3, InputTransform: padded}, {Input: width, Kernel: 3, InputTransform: padded}},
	}
}

func TestHostChoosesWinogradByCost(t *testing.T) {
	host := tile.Host(1)
	methods := map[string][]conv.Params{
		"Winograd": {hostLayer(1, 1, 64, 64, 56, 56), hostLayer(2, 1, 512, 512, 7, 7), hostLayer(16, 1, 512, 512, 4, 4)},
		"direct": {
			hostLayer(1, 1, 64, 64, 8, 8), hostLayer(1, 1, 512, 512, 4, 4), hostLayer(1, 1, 64, 64, 1, 900),
			hostLayer(1, 1, 3, 64, 224, 224), hostLayer(1, 1, 64, 24, 56, 56),
		},
	}
	// Four squares repay the transform of the filters only where tiles are narrow.
	marginal := "Winograd"
	if kernel.TileColumns() > kernel.Panel {
		marginal = "direct"
	}
	methods[marginal] = append(methods[marginal], hostLayer(1, 1, 512, 512, 7, 7))
	for method, layers := range methods {
		for _, p := range layers {
			plan, err := conv.NewPlan(&host, p, conv.Options{})
			require.NoError(t, err)
			require.Contains(t, plan.String(), method)
		}
	}
}

func TestWinogradInShares(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, p := range []conv.Params{
		hostLayer(1, 1, 24, 32, 23, 27), hostLayer(3, 1, 32, 48, 11, 10), hostLayer(1, 1, 88, 96, 7, 12), hostLayer(1, 2, 32, 32, 16, 15),
	} {
		in, weights := smallNumbers(t, r, p.InputType, p.InputShape()...), smallNumbers(t, r, p.InputType, p.WeightsShape()...)
		sums, shape := naiveConvolution(p, in.Float64s(), weights.Float64s())
		for _, threads := range []int{1, 2, 3, 8} {
			p.WeightsType = pick(r, tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16)
			weights := tensorOf(t, p.WeightsType, weights.Float64s(), weights.Shape()...)
			b, want := newBench(t, r, tile.Host(threads)), append([]float64(nil), sums...)
			plan, err := conv.NewPlan(b.g.Target(), p, conv.Options{})
			require.NoError(t, err)
			require.Contains(t, plan.String(), "Winograd")
			x, w := b.operand(in, plan.CreateInput), b.operand(weights, plan.CreateWeights)
			out, err := plan.Convolution(b.g, x, w, b.tail(p.InputType, want, shape, shape[1], func(i int) int { return indexOf(i, shape)[1] }))
			require.NoError(t, err)
			b.g.Store(out)
			// The largest results are some hundreds.
			require.InDeltaSlice(t, want, tiletest.Run(t, b.g, b.inputs...)[0].Float64s(), 1e-3, "%v", plan)
		}
	}
}

func TestNarrowGroupsInShares(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for _, p := range []conv.Params{
		hostLayer(1, 5, 4, 4, 9, 11), hostLayer(2, 3, 8, 8, 6, 5), hostLayer(1, 41, 4, 4, 1, 30), hostLayer(2, 7, 1, 3, 8, 8),
	} {
		for _, threads := range []int{1, 1, 2, 3, 3, 8} {
			b := newBench(t, r, tile.Host(threads))
			plan, err := conv.NewPlan(b.g.Target(), p, conv.Options{})
			require.NoError(t, err)
			require.Contains(t, plan.String(), "depthwise in groups")
			b.checkConvolution(p, plan)
		}
	}
}

func TestALargeRightOperandIsPackedWhateverItsLayout(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	// The layouts are drawn at random.
	for range 6 {
		newBench(t, r, tile.Host(2)).checkProduct(tensor.Float32, []int{257, 130}, []int{130, 1013}, conv.Options{})
	}
}
