package conv_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// convolve runs a convolution of given operands.
func convolve(t *testing.T, target tile.Target, p conv.Params, o conv.Options, tail conv.Tail, in, weights []float64) []float64 {
	b, plan := newBench(t, nil, target), mustPlan(t, target, p, o)
	out, err := plan.Convolution(b.g, b.load(plan.CreateInput(b.g, "input"), tensorOf(t, p.InputType, in, p.InputShape()...)),
		b.load(plan.CreateWeights(b.g, "weights"), tensorOf(t, p.InputType, weights, p.WeightsShape()...)), tail)
	require.NoError(t, err)
	b.g.Store(out)
	return tiletest.Run(t, b.g, b.inputs...)[0].Float64s()
}

func TestTransformsByHand(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		p := dense(1, 1, 1)
		p.Dims = []conv.Dim{{
			Input: 5, Kernel: 2, KernelTransform: conv.Transform{Flip: true},
			InputTransform: conv.Transform{Truncation: [2]int{1, 0}, Dilation: 2, Padding: [2]int{1, 0}},
		}}
		in, kernel := []float64{1, 2, 3, 4, 5}, []float64{1, 10}
		require.Equal(t, []float64{2, 20, 3, 30, 4, 40, 5}, convolve(t, target, p, conv.Options{}, conv.Tail{}, in, kernel))
		p.Dims[0].OutputTransform.Stride = 2
		require.Equal(t, []float64{2, 3, 4, 5}, convolve(t, target, p, conv.Options{}, conv.Tail{}, in, kernel))
	})
}

func TestFloat16PartialsLosePrecision(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		// Beside 4096, float16 has no room for the 1.
		p, in := dense(1, 1024, 1), make([]float64, 1024)
		p.InputType, in[0], in[1], in[1023] = tensor.Float16, 4096, 1, -4096
		for partials, want := range map[tensor.DType]float64{tensor.Float32: 1, tensor.Float16: 0} {
			require.Equal(t, []float64{want}, convolve(t, target, p, conv.Options{Partials: partials}, conv.Tail{}, in, slices.Repeat([]float64{1}, 1024)))
		}
	})
}

func TestFloat8FollowsItsMetadata(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(13, 14))
		for range 30 {
			p, b := randomParams(r), newBench(t, r, target)
			p.InputType, p.OutputType = tensor.Float8E4M3FN, pick(r, tensor.Float16, tensor.Float32)
			plan := mustPlan(t, target, p, conv.Options{})
			if r.IntN(2) == 0 {
				plan = forcedPlan(r, target, p)
			}
			// The input is in another format than its type says, as its metadata tells at run time.
			in, weights := smallNumbers(t, r, tensor.Float8E5M2, p.InputShape()...), smallNumbers(t, r, p.InputType, p.WeightsShape()...)
			x := b.operand(in, nil).Reinterpret(p.InputType).WithMetadata(b.operand(tensor.Vector(int8(tensor.Float8E5M2), 3), nil))
			w := b.operand(weights, plan.CreateWeights).WithMetadata(b.operand(tensor.Vector(int8(p.InputType), -1), nil))
			out, err := plan.Convolution(b.g, x, w, conv.Tail{})
			require.NoError(t, err)
			want, shape := naiveConvolution(p, in.Float64s(), weights.Float64s())
			for i := range want {
				want[i] *= 4
			}
			b.requireResult(out, want, shape, plan)
		}
	})
}

func TestActivationsInEachPrecision(t *testing.T) {
	for name, want := range map[string]float64{
		"Gelu": -0.1002108, "GeluTanh": -0.1004284, "Sigmoid": 0.1824255, "Tanh": -0.9051483, "SiLU": -0.2736383, "HardSwish": -0.375,
	} {
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.Float64: 1e-6, tensor.Float16: 1e-3} {
			p := dense(1, 1, 1)
			p.InputType = dtype
			got := convolve(t, tile.Host(1), p, conv.Options{}, conv.Tail{Activation: conv.Activation{Name: name}}, []float64{3}, []float64{-0.5})
			require.InDelta(t, want, got[0], tolerance, "%s in %v", name, dtype)
		}
	}
}

func TestAnyFusableActivation(t *testing.T) {
	curves := map[conv.Activation]func(float64) float64{
		{Name: "LeakyRelu", Alpha: 0.25}:              func(x float64) float64 { return max(x, x/4) },
		{Name: "HardSigmoid", Alpha: 0.25, Beta: 0.5}: func(x float64) float64 { return min(max(x/4+0.5, 0), 1) },
		{Name: "Mish"}: func(x float64) float64 { return x * math.Tanh(math.Log1p(math.Exp(x))) },
	}
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(15, 16))
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float16: 1e-3, tensor.Float32: 1e-5, tensor.Float64: 1e-12} {
			for _, p := range []conv.Params{dense(5, 32, 20), square(4, 3, 32, 20)} {
				p.InputType = dtype
				in, weights := smallNumbers(t, r, dtype, p.InputShape()...).Float64s(), smallNumbers(t, r, dtype, p.WeightsShape()...).Float64s()
				sums, _ := naiveConvolution(p, in, weights)
				// A split of the input channels moves the epilogue to the reduction.
				for _, options := range []conv.Options{{}, {Constraints: conv.Partition{InChannels: 2}}} {
					for activation, curve := range curves {
						for i, got := range convolve(t, target, p, options, conv.Tail{Activation: activation}, in, weights) {
							want := curve(sums[i])
							require.InDelta(t, want, got, tolerance*(1+math.Abs(want)), "%s of %v in %v", activation.Name, sums[i], dtype)
						}
					}
				}
			}
		}
	})
}

func TestActivationsThatAreRefused(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		for name, dtype := range map[string]tensor.DType{"Wiggle": tensor.Float32, "Mish": tensor.Int32, "LeakyRelu": tensor.Uint64} {
			g, p := tile.NewGraph(target), dense(1, 2, 1)
			p.InputType = dtype
			plan := mustPlan(t, target, p, conv.Options{})
			_, err := plan.Convolution(g, plan.CreateInput(g, "input"), plan.CreateWeights(g, "weights"), conv.Tail{Activation: conv.Activation{Name: name}})
			require.EqualError(t, err, fmt.Sprintf("there is no activation %q for %v", name, dtype))
		}
	})
}

func TestEmptyBatch(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		p := square(4, 3, 16, 40)
		p.Batch = 0
		for _, options := range []conv.Options{{}, {Constraints: conv.Partition{InChannels: 2}}} {
			require.Zero(t, mustPlan(t, target, p, options).Partition())
			require.Empty(t, convolve(t, target, p, options, conv.Tail{}, nil, make([]float64, 40*16*3*3)))
		}
	})
}

func TestIntegersStayExact(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		b, p := newBench(t, nil, target), dense(1, 2, 1)
		p.InputType = tensor.Uint64
		operand := func(x, y uint64) *tile.Tensor {
			return b.load(b.g.Linear("x", p.InputType, 2), tensor.Vector(x, y)).Unsqueeze(0)
		}
		relu := conv.Tail{Activation: conv.Activation{Name: "Clip", Max: float32(math.Inf(1))}}
		out, err := mustPlan(t, target, p, conv.Options{}).Convolution(b.g, operand(1<<60, 1), operand(8, 3), relu)
		require.NoError(t, err)
		b.g.Store(out)
		got, err := tensor.Data[uint64](tiletest.Run(t, b.g, b.inputs...)[0])
		require.NoError(t, err)
		require.Equal(t, []uint64{1<<63 + 3}, got)
	})
}

func TestResultTakesTheResidualsPlace(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		g, plan := tile.NewGraph(target), mustPlan(t, target, square(8, 3, 16, 16), conv.Options{})
		run := func(in *tile.Tensor, tail conv.Tail) *tile.Tensor {
			out, err := plan.Convolution(g, in, plan.CreateWeights(g, "weights"), tail)
			require.NoError(t, err)
			return out
		}
		x := plan.CreateInput(g, "input")
		y := run(x, conv.Tail{})
		require.True(t, run(x, conv.Tail{Residual: y, MayOverwrite: true}).SharesStorage(y))
		require.False(t, run(x, conv.Tail{Residual: y}).SharesStorage(y))
		require.False(t, run(y, conv.Tail{Residual: y, MayOverwrite: true}).SharesStorage(y), "it is still read as the input")
	})
}

func TestScatteredHalvesAreRegroupedOnce(t *testing.T) {
	target, p := tiletest.Device(16), square(8, 1, 32, 256)
	p.InputType = tensor.Float16
	plan := mustPlan(t, target, p, conv.Options{Constraints: conv.Partition{Field: [3]int{2, 1}, OutChannels: 8}})
	copies := func(create func(g *tile.Graph) *tile.Tensor) int {
		g := tile.NewGraph(target)
		_, err := plan.Convolution(g, create(g), plan.CreateWeights(g, "weights"), conv.Tail{})
		require.NoError(t, err)
		return len(g.Program()) - 1
	}
	require.Equal(t, 1, copies(func(g *tile.Graph) *tile.Tensor { return g.Linear("planes", p.InputType, 1, 32, 8, 8) }))
	require.Equal(t, 0, copies(func(g *tile.Graph) *tile.Tensor { return g.Linear("pixels", p.InputType, 1, 8, 8, 32).MoveDim(3, 1) }))
	require.Equal(t, 0, copies(func(g *tile.Graph) *tile.Tensor { return plan.CreateInput(g, "created") }))
}
