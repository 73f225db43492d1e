package conv_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func eachTarget(t *testing.T, test func(t *testing.T, target tile.Target)) {
	tiletest.EachTarget(t, test)
	t.Run("64 tiles", func(t *testing.T) { test(t, tiletest.Device(64)) })
}

// requireResult runs the graph and compares one output.
func (b *bench) requireResult(out *tile.Tensor, want []float64, shape []int, about any) {
	b.g.Store(out)
	got := tiletest.Run(b, b.g, b.inputs...)[0]
	require.Equal(b, shape, append([]int{}, got.Shape()...), about)
	require.True(b, slices.Equal(tensorOf(b, out.DType(), want, shape...).Float64s(), got.Float64s()), "%+v", about)
}

func (b *bench) checkConvolution(p conv.Params, plan *conv.Plan) {
	in, weights := smallNumbers(b, b.r, p.InputType, p.InputShape()...), smallNumbers(b, b.r, cmp.Or(p.WeightsType, p.InputType), p.WeightsShape()...)
	want, shape := naiveConvolution(p, in.Float64s(), weights.Float64s())
	x, w := b.operand(in, plan.CreateInput), b.operand(weights, plan.CreateWeights)
	dtype := p.OutputType
	if dtype == tensor.Undefined {
		dtype = p.InputType
	}
	tail := b.tail(dtype, want, shape, shape[1], func(i int) int { return indexOf(i, shape)[1] })
	out, err := plan.Convolution(b.g, x, w, tail)
	require.NoError(b, err)
	b.requireResult(out, want, shape, []any{p.Dims, plan})
}

func TestConvolutionMatchesNaive(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(1, 2))
		for range 150 {
			p := randomParams(r)
			plan, err := conv.NewPlan(&target, p, conv.Options{})
			require.NoError(t, err)
			newBench(t, r, target).checkConvolution(p, plan)
		}
	})
}

func TestConvolutionInManyShares(t *testing.T) {
	window := func(size, kernel, stride int) []conv.Dim {
		return slices.Repeat([]conv.Dim{{
			Input: size, Kernel: kernel, InputTransform: conv.Transform{Padding: [2]int{kernel / 2, kernel / 2}},
			OutputTransform: conv.OutputTransform{Stride: stride},
		}}, 2)
	}
	r, target := rand.New(rand.NewPCG(3, 4)), tile.Host(3)
	for _, p := range []conv.Params{
		{Batch: 2, Groups: 1, InChannels: 3, OutChannels: 40, Dims: window(31, 3, 2)},
		{Batch: 1, Groups: 1, InChannels: 70, OutChannels: 100, Dims: window(4, 3, 1)},
		{Batch: 1, Groups: 1, InChannels: 70, OutChannels: 100, Dims: window(12, 1, 1)},
		{Batch: 1, Groups: 2, InChannels: 16, OutChannels: 32, Dims: window(12, 3, 1)},
		{Batch: 1, Groups: 400, InChannels: 1, OutChannels: 1, Dims: window(7, 3, 1)},
	} {
		for _, p.InputType = range []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float16} {
			plan, err := conv.NewPlan(&target, p, conv.Options{})
			require.NoError(t, err)
			newBench(t, r, target).checkConvolution(p, plan)
		}
	}
}

// naiveProduct multiplies operands of one rank, of 2 or more.
func naiveProduct(left, right []float64, leftShape, rightShape []int) (out []float64, shape []int) {
	n := len(leftShape)
	for d := range n - 2 {
		shape = append(shape, max(leftShape[d], rightShape[d]))
	}
	shape = append(shape, leftShape[n-2], rightShape[n-1])
	out = make([]float64, intmath.Product(shape))
	for i := range out {
		at, a, b, depth := indexOf(i, shape), 0, 0, leftShape[n-1]
		for d := range n - 2 {
			a, b = a*leftShape[d]+at[d]%leftShape[d], b*rightShape[d]+at[d]%rightShape[d]
		}
		for k := range depth {
			out[i] += left[(a*shape[n-2]+at[n-2])*depth+k] * right[(b*depth+k)*shape[n-1]+at[n-1]]
		}
	}
	return out, shape
}

func TestMatMulMatchesNaive(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(5, 6))
		for range 120 {
			m, k, n := pick(r, 0, 1, 1, 5, 13, 40), pick(r, 0, 1, 7, 32, 70), pick(r, 1, 3, 16, 37, 64, 270)
			left, right := []int{m, k}, []int{k, n}
			for range r.IntN(3) {
				size := 2 + r.IntN(2)
				left, right = slices.Insert(left, 0, pick(r, 1, size, size)), slices.Insert(right, 0, pick(r, 1, size))
			}
			newBench(t, r, target).checkProduct(randomType(r), left, right, conv.Options{})
		}
	})
}

func (b *bench) checkProduct(dtype tensor.DType, left, right []int, options conv.Options) {
	x, w := smallNumbers(b, b.r, dtype, left...), smallNumbers(b, b.r, dtype, right...)
	want, shape := naiveProduct(x.Float64s(), w.Float64s(), left, right)
	plan, err := conv.NewMatMul(b.g.Target(), conv.MatMulParams{InputType: dtype, Left: left, Right: right}, options)
	require.NoError(b, err)
	n := right[len(right)-1]
	out, err := plan.Multiply(b.g, b.operand(x, plan.CreateLeft), b.operand(w, plan.CreateRight),
		b.tail(dtype, want, shape, n, func(i int) int { return i % n }))
	require.NoError(b, err)
	b.requireResult(out, want, shape, []any{left, right, plan.Plan()})
}
