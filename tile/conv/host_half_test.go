package conv_test

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func TestConvolutionByHalfWeights(t *testing.T) {
	r := rand.New(rand.NewPCG(21, 22))
	layers := []conv.Params{
		hostLayer(1, 1, 70, 100, 4, 4), hostLayer(2, 1, 3, 40, 15, 15), hostLayer(1, 2, 16, 32, 9, 9), hostLayer(1, 3, 5, 24, 6, 6),
		hostLayer(1, 40, 1, 1, 7, 7), hostLayer(1, 5, 4, 4, 9, 11),
	}
	for range 100 {
		layers = append(layers, randomParams(r))
	}
	for _, p := range layers {
		p.InputType, p.OutputType, p.WeightsType = tensor.Float32, pick(r, tensor.Undefined, tensor.Undefined, tensor.Float16), pick(r, tensor.Float16, tensor.BFloat16)
		target := tile.Host(pick(r, 1, 3))
		newBench(t, r, target).checkConvolution(p, mustPlan(t, target, p, conv.Options{}))
	}
}

func TestProductByHalfWeights(t *testing.T) {
	r := rand.New(rand.NewPCG(23, 24))
	for range 100 {
		m, k, n := pick(r, 0, 1, 1, 5, 13, 80), pick(r, 0, 1, 7, 70), pick(r, 1, 3, 16, 37, 64, 270)
		b := newBench(t, r, tile.Host(pick(r, 1, 3)))
		p := conv.MatMulParams{
			InputType: tensor.Float32, RightType: pick(r, tensor.Float16, tensor.BFloat16),
			Left: []int{pick(r, 1, 2), m, k}, Right: []int{pick(r, 1, 1, 2), k, n},
		}
		x, w := smallNumbers(t, r, p.InputType, p.Left...), smallNumbers(t, r, p.RightType, p.Right...)
		want, shape := naiveProduct(x.Float64s(), w.Float64s(), p.Left, p.Right)
		plan, err := conv.NewMatMul(b.g.Target(), p, conv.Options{})
		require.NoError(t, err)
		tail := b.tail(p.InputType, want, shape, n, func(i int) int { return i % n })
		out, err := plan.Multiply(b.g, b.operand(x, plan.CreateLeft), b.operand(w, plan.CreateRight), tail)
		require.NoError(t, err)
		b.requireResult(out, want, shape, plan.Plan())
	}
}

func TestTypesOfWeightsThatAreRefused(t *testing.T) {
	host, device := tile.Host(1), tiletest.Device(4)
	for _, c := range []struct {
		target      *tile.Target
		in, weights tensor.DType
		options     conv.Options
		want        string
	}{
		{in: tensor.Float16, weights: tensor.BFloat16, want: "cannot multiply an input of type float16 by weights of type bfloat16"},
		{in: tensor.Float32, weights: tensor.Int16, want: "cannot multiply"},
		{target: &device, in: tensor.Float32, weights: tensor.Float16, want: "only the host"},
		{in: tensor.Float32, weights: tensor.Float16, options: conv.Options{Constraints: conv.Partition{InChannels: 2}}, want: "only the host"},
	} {
		p := dense(4, 4, 4)
		p.InputType, p.WeightsType = c.in, c.weights
		_, err := conv.NewPlan(cmp.Or(c.target, &host), p, c.options)
		require.ErrorContains(t, err, c.want)
	}
}
