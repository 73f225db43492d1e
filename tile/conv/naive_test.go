package conv_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func indexOf(n int, shape []int) []int {
	at := make([]int, len(shape))
	for d := len(shape) - 1; d >= 0; d-- {
		at[d], n = n%shape[d], n/shape[d]
	}
	return at
}

// zero stands for an element that a transform put in.
const zero = -1

// transformed lists where each element comes from, by doing each step in turn.
func transformed(n int, t conv.Transform) []int {
	line := slices.Repeat([]int{zero}, t.Padding[0])
	for i := t.Truncation[0]; i < n-t.Truncation[1]; i++ {
		if i > t.Truncation[0] {
			line = append(line, slices.Repeat([]int{zero}, max(t.Dilation, 1)-1)...)
		}
		line = append(line, i)
	}
	line = append(line, slices.Repeat([]int{zero}, t.Padding[1])...)
	if t.Flip {
		slices.Reverse(line)
	}
	return line
}

// meetings lists, for each output along a dimension, the pairs of input and kernel elements that it multiplies.
func meetings(d conv.Dim) [][][2]int {
	in, kernel, t := transformed(d.Input, d.InputTransform), transformed(d.Kernel, d.KernelTransform), d.OutputTransform
	outputs := make([][][2]int, t.Padding[0])
	for at := t.Truncation[0]; at < len(in)-len(kernel)+1-t.Truncation[1]; at += max(t.Stride, 1) {
		var pairs [][2]int
		for k, tap := range kernel {
			if tap != zero && in[at+k] != zero {
				pairs = append(pairs, [2]int{in[at+k], tap})
			}
		}
		outputs = append(outputs, pairs)
	}
	return append(outputs, make([][][2]int, t.Padding[1])...)
}

func naiveConvolution(p conv.Params, in, weights []float64) (out []float64, shape []int) {
	shape = []int{p.Batch, p.Groups * p.OutChannels}
	var pairs [][][][2]int
	for i, d := range p.Dims {
		pairs = append(pairs, meetings(d))
		shape = append(shape, len(pairs[i]))
	}
	var sum func(at []int, dim, x, w int) float64
	sum = func(at []int, dim, x, w int) (total float64) {
		if dim == len(p.Dims) {
			return in[x] * weights[w]
		}
		for _, pair := range pairs[dim][at[2+dim]] {
			total += sum(at, dim+1, x*p.Dims[dim].Input+pair[0], w*p.Dims[dim].Kernel+pair[1])
		}
		return total
	}
	out = make([]float64, intmath.Product(shape))
	for i := range out {
		at := indexOf(i, shape)
		for c := range p.InChannels {
			out[i] += sum(at, 0, (at[0]*p.Groups+at[1]/p.OutChannels)*p.InChannels+c, at[1]*p.InChannels+c)
		}
	}
	return out, shape
}

// smallNumbers returns whole numbers whose products sum exactly in every type, in any order.
func smallNumbers(t testing.TB, r *rand.Rand, dtype tensor.DType, shape ...int) *tensor.Tensor {
	values := make([]float64, intmath.Product(shape))
	for i := range values {
		values[i] = float64(r.IntN(5) - 2)
	}
	return tensorOf(t, dtype, values, shape...)
}

func tensorOf(t testing.TB, dtype tensor.DType, values []float64, shape ...int) *tensor.Tensor {
	value, err := tensor.FromFloat64s(dtype, values, shape...)
	require.NoError(t, err)
	return value
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomType(r *rand.Rand) tensor.DType {
	if r.IntN(2) == 0 {
		return tensor.Float32
	}
	return pick(r, tensor.Float16, tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Int32, tensor.Int64)
}

func randomEnds(r *rand.Rand) [2]int { return [2]int{pick(r, 0, 0, 1, 2), pick(r, 0, 0, 1)} }

func randomTransform(r *rand.Rand) conv.Transform {
	return conv.Transform{Truncation: randomEnds(r), Dilation: r.IntN(3), Padding: randomEnds(r), Flip: r.IntN(2) == 0}
}

// randomParams returns valid parameters. Most are of the kind that ONNX has.
func randomParams(r *rand.Rand) conv.Params {
	host := tile.Host(1)
	for {
		p := conv.Params{
			InputType: randomType(r), Batch: pick(r, 1, 1, 2, 5), Groups: pick(r, 1, 1, 1, 2, 3),
			InChannels: pick(r, 0, 1, 3, 4, 8, 12, 18, 24), OutChannels: pick(r, 1, 2, 6, 16, 20, 32, 40),
		}
		if r.IntN(6) == 0 {
			p.Groups, p.InChannels, p.OutChannels = pick(r, 5, 16, 40), 1, 1
		}
		dims, kind := pick(r, 0, 1, 2, 2, 3), r.IntN(4)
		for range dims {
			d := conv.Dim{Input: 1 + r.IntN(18/dims), Kernel: 1}
			if kind > 0 {
				d.Kernel, d.InputTransform.Padding = 1+r.IntN(3), randomEnds(r)
				d.KernelTransform.Dilation, d.OutputTransform.Stride = r.IntN(3), r.IntN(4)
			}
			if kind == 3 {
				d.InputTransform, d.KernelTransform = randomTransform(r), randomTransform(r)
				d.OutputTransform.Truncation, d.OutputTransform.Padding = randomEnds(r), randomEnds(r)
			}
			p.Dims = append(p.Dims, d)
		}
		if _, err := conv.NewPlan(&host, p, conv.Options{}); err == nil {
			return p
		}
	}
}

// A bench builds a graph and keeps the values of its inputs.
type bench struct {
	*testing.T
	r      *rand.Rand
	g      *tile.Graph
	inputs []*tensor.Tensor
}

func newBench(t *testing.T, r *rand.Rand, target tile.Target) *bench {
	return &bench{T: t, r: r, g: tile.NewGraph(target)}
}

func (b *bench) load(t *tile.Tensor, value *tensor.Tensor) *tile.Tensor {
	b.g.Load(t)
	b.inputs = append(b.inputs, value)
	return t
}

// operand puts a value on the device: as create lays it out, row-major, or column-major.
func (b *bench) operand(value *tensor.Tensor, create func(*tile.Graph, string) *tile.Tensor) *tile.Tensor {
	if create != nil && b.r.IntN(2) == 0 {
		return b.load(create(b.g, "created"), value)
	}
	shape, order := slices.Clone(value.Shape()), make([]int, len(value.Shape()))
	for d := range order {
		order[d] = d
	}
	if b.r.IntN(2) == 0 {
		slices.Reverse(shape)
		slices.Reverse(order)
	}
	return b.load(b.g.Linear("plain", value.DType(), shape...).Transpose(order...), value)
}

// tail returns a random tail, and applies it to the sums.
func (b *bench) tail(dtype tensor.DType, sums []float64, shape []int, channels int, channelOf func(i int) int) (tail conv.Tail) {
	if b.r.IntN(3) == 0 {
		tail.Alpha = new(pick[float32](b.r, -2, 0, 3))
		for i := range sums {
			sums[i] *= float64(*tail.Alpha)
		}
	}
	if b.r.IntN(2) == 0 {
		bias := smallNumbers(b, b.r, dtype, channels)
		tail.Bias = b.operand(bias, nil)
		for i, values := 0, bias.Float64s(); i < len(sums); i++ {
			sums[i] += values[channelOf(i)]
		}
	}
	if b.r.IntN(2) == 0 {
		residual := smallNumbers(b, b.r, dtype, shape...)
		tail.Residual, tail.MayOverwrite = b.operand(residual, nil), b.r.IntN(2) == 0
		for i, x := range residual.Float64s() {
			sums[i] += x
		}
	}
	if b.r.IntN(2) == 0 {
		tail.Activation = conv.Activation{Name: "Clip", Min: -3, Max: float32(math.Inf(1))}
		for i := range sums {
			sums[i] = max(sums[i], -3)
		}
	}
	return tail
}
