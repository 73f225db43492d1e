package pool_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tilelib/pool"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func digits(flat int, shape []int) []int {
	index := make([]int, len(shape))
	for d, size := range slices.Backward(shape) {
		index[d], flat = flat%size, flat/size
	}
	return index
}

// naive returns the pooled values, and the row-major positions of the maxima.
func naive(kind pool.Kind, x *tensor.Tensor, axes []pool.Axis) (values, positions []float64) {
	in, shape, kernel := x.Float64s(), slices.Clone(x.Shape()[:2]), []int{}
	for _, a := range axes {
		shape, kernel = append(shape, a.Output), append(kernel, a.Kernel)
	}
	for flat := range intmath.Product(shape) {
		out := digits(flat, shape)
		largest, where, sum, taps, padded := math.Inf(-1), -1, 0.0, 0.0, 0.0
		for tap := range intmath.Product(kernel) {
			source, inside, overhangs := out[0]*shape[1]+out[1], true, false
			for d, k := range digits(tap, kernel) {
				at, size := out[d+2]*axes[d].Stride+k*axes[d].Dilation-axes[d].PadBefore, x.Shape()[d+2]
				source, inside, overhangs = source*size+at, inside && at >= 0 && at < size, overhangs || at >= size+axes[d].PadAfter
			}
			if !overhangs {
				padded++
			}
			if inside {
				sum, taps = sum+in[source], taps+1
				if in[source] > largest {
					largest, where = in[source], source
				}
			}
		}
		values = append(values, [...]float64{pool.Max: largest, pool.Sum: sum, pool.Mean: sum / taps, pool.PaddedMean: sum / padded}[kind])
		positions = append(positions, float64(where))
	}
	return values, positions
}

func randomProblem(t *testing.T, r *rand.Rand, dtype tensor.DType) (*tensor.Tensor, []pool.Axis) {
	shape, axes := []int{1 + r.IntN(2), []int{1, 3, 40}[r.IntN(3)]}, make([]pool.Axis, 1+r.IntN(4))
	for d := range axes {
		a := pool.Axis{Kernel: 1 + r.IntN(3), Stride: 1 + r.IntN(3), Dilation: 1 + r.IntN(2), PadBefore: r.IntN(3), PadAfter: r.IntN(2)}
		size := 1 + r.IntN(16/len(axes))
		a.Output = 1 + intmath.CeilDiv(max(size+a.PadBefore+a.PadAfter-(a.Kernel-1)*a.Dilation-1, 0), a.Stride)
		axes[d], shape = a, append(shape, size)
	}
	values := make([]float64, intmath.Product(shape))
	for i := range values {
		values[i] = float64(r.IntN(20) - 15)
	}
	x, err := tensor.FromFloat64s(dtype, values, shape...)
	require.NoError(t, err)
	return x, axes
}

func TestAgainstNaive(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(1, 2))
		for i := range 120 {
			kind := pool.Kind(i % 4)
			x, axes := randomProblem(t, r, []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float64}[i%3])
			g := tile.NewGraph(target)
			in := tiletest.Input(g, x)
			y := pool.Apply(g, kind, in, axes)
			require.True(t, y.MoveDim(1, y.Rank()-1).IsContiguous())
			strides, _ := in.Strided()
			_, indices := pool.MaxWithIndices(g, in, axes, strides.Strides)
			g.Store(y)
			g.Store(indices)
			got := tiletest.Run(t, g, x)
			values, positions := naive(kind, x, axes)
			require.InDeltaSlice(t, values, got[0].Float64s(), 1e-5, "kind %d of %v by %+v", kind, x, axes)
			require.Equal(t, positions, got[1].Float64s())
		}
	})
}

func TestWideWindowIsSplitOverChannelsToFit(t *testing.T) {
	target := tiletest.Device(16)
	target.TileBytes = 32 << 10
	x, err := tensor.FromFloat64s(tensor.Float32, slices.Repeat([]float64{2}, 32*20*20), 1, 32, 20, 20)
	require.NoError(t, err)
	g, axis := tile.NewGraph(target), pool.Axis{Kernel: 17, Stride: 1, Dilation: 1, Output: 4}
	g.Store(pool.Apply(g, pool.Sum, tiletest.Input(g, x), []pool.Axis{axis, axis}))
	require.Equal(t, slices.Repeat([]float64{2 * 17 * 17}, 32*16), tiletest.Run(t, g, x)[0].Float64s())
}

func TestWindowLargerThanATileIsPooledAxisByAxis(t *testing.T) {
	target := tiletest.Device(40)
	target.TileBytes = 4 << 10
	x := tensortest.Random(1, tensor.Float32, 1, 1, 60, 70)
	axes := []pool.Axis{{Kernel: 9, Stride: 3, Dilation: 5, PadBefore: 4, PadAfter: 2, Output: 9}, {Kernel: 50, Stride: 7, Dilation: 1, PadBefore: 3, Output: 5}}
	for kind := range pool.PaddedMean + 1 {
		g := tile.NewGraph(target)
		g.Store(pool.Apply(g, kind, tiletest.Input(g, x), axes))
		values, _ := naive(kind, x, axes)
		require.InDeltaSlice(t, values, tiletest.Run(t, g, x)[0].Float64s(), 1e-5)
	}
}

func TestResultThatIsSplitOverChannelsTakesARangeForEachTile(t *testing.T) {
	target := tiletest.Device(16)
	target.TileBytes = 32 << 10
	x := tensortest.Random(2, tensor.Float32, 2, 37, 20, 20)
	axes := slices.Repeat([]pool.Axis{{Kernel: 15, Stride: 1, Dilation: 1, Output: 6}}, 2)
	g := tile.NewGraph(target)
	y := pool.Apply(g, pool.Max, tiletest.Input(g, x), axes)
	ranges := 0
	for v := range y.Variables {
		ranges += len(v.Mapping())
	}
	require.LessOrEqual(t, ranges, target.Tiles)
	g.Store(y)
	values, _ := naive(pool.Max, x, axes)
	require.Equal(t, values, tiletest.Run(t, g, x)[0].Float64s())
}
