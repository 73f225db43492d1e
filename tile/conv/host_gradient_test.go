package conv_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// reshapedLayer is hostLayer with another filter.
func reshapedLayer(p conv.Params, kernel, stride, dilation, padding int) conv.Params {
	p.Dims = slices.Clone(p.Dims)
	for i, d := range p.Dims {
		p.Dims[i] = conv.Dim{
			Input: d.Input, Kernel: kernel, InputTransform: conv.Transform{Padding: [2]int{padding, padding}},
			KernelTransform: conv.Transform{Dilation: dilation}, OutputTransform: conv.OutputTransform{Stride: stride},
		}
	}
	return p
}

// hostGradients returns those of the input and of the weights, and the steps that computed them.
func hostGradients(t *testing.T, r *rand.Rand, threads int, p conv.Params, in, weights, gradient *tensor.Tensor) (results [][]float64, steps []string) {
	b := newBench(t, r, tile.Host(threads))
	there, back := mustMulti(t, *b.g.Target(), conv.Serial, p), mustMulti(t, *b.g.Target(), conv.Serial, p.InputGradient())
	operand := func(value *tensor.Tensor, create func(*tile.Graph, string) *tile.Tensor) *tile.Tensor {
		return b.operand(tensorOf(t, p.InputType, value.Float64s(), value.Shape()...), create)
	}
	x, w, dy := operand(in, there.Plan(0).CreateInput), operand(weights, there.Plan(0).CreateWeights), operand(gradient, back.Plan(0).CreateInput)
	dx, err := back.Convolution(b.g, []conv.Operands{{Input: dy, Weights: w, TransposeAndFlip: true}})
	require.NoError(t, err)
	dw, err := there.WeightDeltas(b.g, []*tile.Tensor{dy}, []*tile.Tensor{x})
	require.NoError(t, err)
	for _, step := range b.g.Program() {
		if set, ok := step.(*tile.ComputeSet); ok {
			steps = append(steps, set.Name)
		}
	}
	return b.results(dx[0], dw[0]), steps
}

// Float64 takes none of the kernels, and finite differences check its path.
func TestHostGradientKernelsMatchFloat64(t *testing.T) {
	volume := hostLayer(2, 1, 5, 7, 6, 5)
	volume.Dims = append(volume.Dims, volume.Dims[0])
	r := rand.New(rand.NewPCG(21, 22))
	for method, layers := range map[string][]conv.Params{
		"Winograd": {
			hostLayer(1, 1, 24, 32, 45, 47), hostLayer(5, 1, 72, 80, 7, 6), hostLayer(2, 2, 32, 32, 16, 15),
			reshapedLayer(hostLayer(2, 1, 32, 32, 19, 18), 3, 1, 1, 0),
		},
		"direct": {
			reshapedLayer(hostLayer(2, 1, 3, 32, 30, 33), 7, 2, 1, 3), reshapedLayer(hostLayer(3, 1, 70, 48, 9, 8), 3, 2, 1, 1),
			reshapedLayer(hostLayer(1, 1, 130, 144, 5, 6), 1, 2, 1, 0), reshapedLayer(hostLayer(4, 1, 300, 24, 9, 9), 1, 1, 1, 0),
			reshapedLayer(hostLayer(2, 3, 4, 4, 14, 13), 3, 4, 2, 5), reshapedLayer(hostLayer(2, 6, 1, 2, 14, 13), 2, 3, 1, 0), reshapedLayer(volume, 3, 2, 1, 1),
		},
		"depthwise": {
			hostLayer(3, 100, 1, 1, 21, 20), reshapedLayer(hostLayer(2, 150, 1, 1, 15, 14), 3, 2, 1, 1), hostLayer(40, 200, 1, 1, 3, 3),
			reshapedLayer(hostLayer(1, 19, 1, 1, 12, 11), 5, 2, 3, 6),
		},
	} {
		for _, p := range layers {
			in, weights := smallNumbers(t, r, p.InputType, p.InputShape()...), smallNumbers(t, r, p.InputType, p.WeightsShape()...)
			gradient, wide := smallNumbers(t, r, p.InputType, p.OutputShape()...), p
			wide.InputType = tensor.Float64
			want, _ := hostGradients(t, r, 1, wide, in, weights, gradient)
			for _, threads := range []int{1, 2, 7} {
				got, steps := hostGradients(t, r, threads, p, in, weights, gradient)
				require.Contains(t, steps, method+" weight deltas", "%v", p)
				for i := range want {
					// Sums of small integers are exact, but for Winograd's points.
					require.InDeltaSlice(t, want[i], got[i], 1e-5*slices.Max(want[i]), "%v on %d threads", p, threads)
				}
			}
		}
	}
}
