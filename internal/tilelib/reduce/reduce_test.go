package reduce_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// groups lists, for each output, the elements that it reduces.
func groups(x *tensor.Tensor, axes []int) [][]float64 {
	var all [][]float64
	for flat, v := range x.Float64s() {
		to, stride := 0, 1
		for d, size := range slices.Backward(x.Shape()) {
			if !slices.Contains(axes, d) {
				to, stride = to+flat%size*stride, stride*size
			}
			flat /= size
		}
		if to == len(all) {
			all = append(all, nil)
		}
		all[to] = append(all[to], v)
	}
	return all
}

func naive(op reduce.Op, xs []float64) float64 {
	sum, abs, squares, powers, product := 0.0, 0.0, 0.0, 0.0, 1.0
	for _, x := range xs {
		sum, abs, squares, powers, product = sum+x, abs+math.Abs(x), squares+x*x, powers+math.Exp(x), product*x
	}
	return [...]float64{
		reduce.Sum: sum, reduce.Prod: product, reduce.Max: slices.Max(xs), reduce.Min: slices.Min(xs), reduce.Mean: sum / float64(len(xs)),
		reduce.L1: abs, reduce.L2: math.Sqrt(squares), reduce.SumSquare: squares, reduce.LogSum: math.Log(sum), reduce.LogSumExp: math.Log(powers),
	}[op]
}

func filled(t *testing.T, dtype tensor.DType, shape []int, next func() float64) *tensor.Tensor {
	values := make([]float64, intmath.Product(shape))
	for i := range values {
		values[i] = next()
	}
	x, err := tensor.FromFloat64s(dtype, values, shape...)
	require.NoError(t, err)
	return x
}

// run feeds x to build with its dimensions in some order in memory.
func run(t *testing.T, target tile.Target, x *tensor.Tensor, order []int, build func(*tile.Graph, *tile.Tensor) *tile.Tensor) []float64 {
	g := tile.NewGraph(target)
	in := g.Linear("x", x.DType(), tile.RowMajor(x.DType(), x.Shape()...).Transpose(order...).Shape()...).Transpose(dimorder.Inverse(order)...)
	g.Load(in)
	g.Store(build(g, in))
	return tiletest.Run(t, g, x)[0].Float64s()
}

func randomShape(r *rand.Rand) []int {
	shape := make([]int, 1+r.IntN(4))
	for d := range shape {
		shape[d] = 1 + r.IntN(4)
	}
	shape[r.IntN(len(shape))] = []int{1, 7, 300, 2500}[r.IntN(4)]
	return shape
}

func TestAnyAxesInAnyLayout(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(1, 2))
		for i := range 200 {
			op, shape := reduce.Op(i%10), randomShape(r)
			axes := r.Perm(len(shape))[:r.IntN(len(shape)+1)]
			x := filled(t, []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float64}[i%3], shape, func() float64 {
				if op == reduce.Prod || op == reduce.LogSum {
					return 1 + r.NormFloat64()/100
				}
				return r.NormFloat64()
			})
			got := run(t, target, x, r.Perm(len(shape)), func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Apply(g, op, in, axes) })
			for k, group := range groups(x, axes) {
				if want := naive(op, group); !(math.Abs(got[k]-want) <= 1e-4*(1+math.Abs(want))) {
					require.Failf(t, "wrong", "op %d of %v over %v: element %d is %v, not %v", op, x, axes, k, got[k], want)
				}
			}
		}
	})
}

func TestLongSumsStayAccurate(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for _, shape := range [][]int{{400_000, 1}, {200_000, 2}} {
			x := filled(t, tensor.Float32, shape, func() float64 { return 0.1 })
			got := run(t, target, x, []int{0, 1}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Apply(g, reduce.Mean, in, []int{0}) })
			require.InEpsilon(t, 0.1, got[0], 1e-5)
		}
	})
}

// Added one by one, every small term would be lost beside the first.
func TestShortSumsStayAccurate(t *testing.T) {
	const small = 0x1p-12
	for _, length := range []int{23, 100, 128} {
		for op, first := range map[reduce.Op]float64{reduce.Sum: 0x1p12, reduce.SumSquare: 1} {
			x := filled(t, tensor.Float32, []int{200, length}, func() float64 { return small })
			for i := 0; i < x.Len(); i += length {
				raw.As[float32](x.Bytes())[i] = float32(first)
			}
			got := run(t, tile.Host(1), x, []int{0, 1}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Apply(g, op, in, []int{1}) })
			for k, line := range groups(x, []int{1}) {
				require.InEpsilon(t, naive(op, line), got[k], 0x1p-22, "op %d of %d", op, length)
			}
		}
	}
}

func TestSearchSettlesTiesAcrossTiles(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		r := rand.New(rand.NewPCG(3, 4))
		for i := range 60 {
			s, shape := reduce.Search{Least: i%2 == 0, Last: i%4 < 2}, randomShape(r)
			axis := r.IntN(len(shape))
			x := filled(t, []tensor.DType{tensor.Float32, tensor.Int16, tensor.Uint64}[i%3], shape, func() float64 { return float64(r.IntN(200)) })
			var want []float64
			for _, group := range groups(x, []int{axis}) {
				best := slices.Max(group)
				if s.Least {
					best = slices.Min(group)
				}
				at := slices.Index(group, best)
				if s.Last {
					slices.Reverse(group)
					at = len(group) - 1 - slices.Index(group, best)
				}
				want = append(want, float64(at))
			}
			require.Equal(t, want, run(t, target, x, r.Perm(len(shape)), func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Arg(g, s, in, axis) }))
		}
	})
}

func TestSearchOrdersTheEndsOfAnIntegerType(t *testing.T) {
	for _, x := range []*tensor.Tensor{
		tensor.Vector[int8](-1, math.MinInt8, 0, math.MaxInt8, 1), tensor.Vector[uint64](1<<63, 0, 1, math.MaxUint64, 1<<63-1),
	} {
		for s, want := range map[reduce.Search]float64{{}: 3, {Least: true}: 1} {
			require.Equal(t, []float64{want}, run(t, tile.Host(1), x, []int{0}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Arg(g, s, in, 0) }))
		}
	}
}

func TestChannelsLastAverageIsReadInPlace(t *testing.T) {
	g := tile.NewGraph(tile.Host(2))
	reduce.Apply(g, reduce.Mean, g.Variable("x", tensor.Float32, 1, 7, 7, 2048).MoveDim(3, 1), []int{2, 3})
	require.Len(t, g.Program(), 1)
	for _, v := range g.Program()[0].(*tile.ComputeSet).Vertices {
		view, plain := v.Connections[1].Tensor.Strided()
		require.True(t, plain)
		require.Equal(t, []int{2048, 1}, view.Strides[1:])
	}
}

// Each of these takes another way through the host's vertices, when its middle is reduced.
var hostShapes = [][]int{
	{1, 5000, 1}, {3, 129, 1}, {1100, 1, 1}, {1100, 3, 1}, {1100, 27, 1}, {2, 300, 1}, {70, 128, 1}, {300, 16, 4}, {45, 4, 31}, {2, 1001, 3}, {2, 333, 24}, {1, 70, 1030},
}

func TestFloatsOnTheHost(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, shape := range hostShapes {
		x := filled(t, tensor.Float32, shape, func() float64 {
			if r.IntN(3*shape[1]) == 0 {
				return []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[r.IntN(3)]
			}
			return float64(r.IntN(40) - 20)
		})
		lines := groups(x, []int{1})
		for _, op := range []reduce.Op{reduce.Sum, reduce.SumSquare, reduce.Max, reduce.Min} {
			got := run(t, tile.Host(2), x, []int{0, 1, 2}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Apply(g, op, in, []int{1}) })
			for k, line := range lines {
				want := naive(op, line)
				require.True(t, got[k] == want || math.IsNaN(got[k]) && math.IsNaN(want), "op %d of %v: element %d is %v, not %v", op, shape, k, got[k], want)
			}
		}
		for _, s := range []reduce.Search{{}, {Least: true}, {Last: true}, {Least: true, Last: true}} {
			search := func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Arg(g, s, in, 1) }
			require.Equal(t, run(t, tiletest.Device(7), x, []int{0, 1, 2}, search), run(t, tile.Host(2), x, []int{0, 1, 2}, search), "%+v of %v", s, shape)
		}
	}
}

func TestALongSearchIsShared(t *testing.T) {
	for _, s := range []reduce.Search{{}, {Last: true}} {
		const length = 200_000
		i := -1
		x := filled(t, tensor.Float32, []int{length, 2}, func() float64 { i++; return float64(i % 70_000) })
		want := map[bool][]float64{false: {34_999, 34_999}, true: {174_999, 174_999}}[s.Last]
		require.Equal(t, want, run(t, tile.Host(16), x, []int{0, 1}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Arg(g, s, in, 0) }))
	}
}

func TestIntegers(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for i, shape := range hostShapes {
		x := filled(t, []tensor.DType{tensor.Int32, tensor.Int64}[i%2], shape, func() float64 { return float64(r.IntN(200_000) - 100_000) })
		for _, op := range []reduce.Op{reduce.Sum, reduce.Max, reduce.Min, reduce.L1} {
			var want []float64
			for _, line := range groups(x, []int{1}) {
				want = append(want, naive(op, line))
			}
			require.Equal(t, want, run(t, tile.Host(1), x, []int{0, 1, 2}, func(g *tile.Graph, in *tile.Tensor) *tile.Tensor { return reduce.Apply(g, op, in, []int{1}) }))
		}
	}
}
