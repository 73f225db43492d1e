package nn_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

const epsilon = 0x1p-16

var (
	channelsFirst, channelsLast = []int{0, 1, 2, 3}, []int{0, 2, 3, 1}

	activations = map[pointwise.Activation]func(float64) float64{
		{}:                              func(x float64) float64 { return x },
		{Name: "Clip", Min: 0, Max: 1}:  func(x float64) float64 { return min(max(x, 0), 1) },
		{Name: "SiLU"}:                  func(x float64) float64 { return x / (1 + math.Exp(-x)) },
		{Name: "LeakyRelu", Alpha: 0.5}: func(x float64) float64 { return max(x, x/2) },
	}
)

func filled(t *testing.T, next func(i int) float64, shape ...int) *tensor.Tensor {
	values := make([]float64, intmath.Product(shape))
	for i := range values {
		values[i] = next(i)
	}
	x, err := tensor.FromFloat64s(tensor.Float32, values, shape...)
	require.NoError(t, err)
	return x
}

// laidOut returns a variable with its dimensions in some order in memory, and a gap after the last.
func laidOut(g *tile.Graph, shape, order []int, gap int) *tile.Tensor {
	stored := slices.Clone(tile.RowMajor(tensor.Float32, shape...).Transpose(order...).Shape())
	stored[len(stored)-1] += gap
	return g.Linear("x", tensor.Float32, stored...).Transpose(dimorder.Inverse(order)...).Box(make([]int, len(shape)), shape)
}

type normCase struct {
	threads, groups, gap int
	order                []int
	activation           pointwise.Activation
	overwrite            bool
}

func (c normCase) check(t *testing.T, x *tensor.Tensor) {
	channels, pixels := x.Shape()[1], intmath.Product(x.Shape()[2:])
	scale, bias := filled(t, func(i int) float64 { return 1.5 - float64(i%5)/2 }, channels), filled(t, func(i int) float64 { return float64(i%3) - 1 }, channels)
	g := tile.NewGraph(tile.Host(c.threads))
	in := laidOut(g, x.Shape(), c.order, c.gap)
	g.Load(in)
	images := nn.ImagesOf(g, in)
	require.True(t, images.CanFuse())
	g.Store(images.GroupNorm(c.groups, c.activation, nn.Norm{Scale: g.Constant("scale", scale), Bias: g.Constant("bias", bias), Epsilon: epsilon, Overwrite: c.overwrite}))
	got, scales, biases, at := tiletest.Run(t, g, x)[0].Float64s(), scale.Float64s(), bias.Float64s(), 0
	activate := activations[c.activation]
	for group := range slices.Chunk(x.Float64s(), channels/c.groups*pixels) {
		mean, variance := 0.0, 0.0
		for _, v := range group {
			mean += v
		}
		mean /= float64(len(group))
		for _, v := range group {
			variance += (v - mean) * (v - mean) / float64(len(group))
		}
		for _, v := range group {
			channel := at / pixels % channels
			want := activate((v-mean)/math.Sqrt(variance+epsilon)*scales[channel] + biases[channel])
			if math.IsNaN(want) != math.IsNaN(got[at]) || math.Abs(got[at]-want) > 5e-6*(1+math.Abs(want)) {
				require.Failf(t, "wrong", "%+v of %v: element %d is %v, not %v", c, x.Shape(), at, got[at], want)
			}
			at++
		}
	}
}

func TestGroupNormInAnyLayout(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	shapes := [][]int{{1, 1, 4, 4}, {2, 3, 1, 17}, {3, 24, 9, 7}, {1, 6, 150, 131}, {1, 1, 300, 301}, {2, 48, 33, 35}, {1, 1030, 8, 9}, {1, 4100, 4, 5}}
	for _, shape := range shapes {
		x := filled(t, func(i int) float64 { return r.NormFloat64() + float64(i/100%7) }, shape...)
		for activation := range activations {
			for _, order := range [][]int{channelsFirst, channelsLast} {
				groups := []int{1, shape[1], max(shape[1]/2, 1)}[len(activation.Name)%3]
				if shape[1]%groups != 0 {
					groups = 1
				}
				normCase{threads: 1 + len(activation.Name), groups: groups, order: order, activation: activation, overwrite: activation.Alpha == 0}.check(t, x)
			}
		}
		for _, order := range [][]int{channelsFirst, channelsLast, r.Perm(4), r.Perm(4)} {
			normCase{threads: 2, groups: shape[1], gap: r.IntN(3), order: order, overwrite: true}.check(t, x)
		}
	}
}

func TestGroupNormStaysAccurate(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const pixels = 200 * 200
	for name, next := range map[string]func(i int) float64{
		"large mean": func(int) float64 { return 1e6 + r.NormFloat64() },
		"constant":   func(int) float64 { return 12345.678 },
		"drift":      func(i int) float64 { return -3e4 + float64(i%pixels)/100 },
		"dark corner": func(i int) float64 {
			return float64(min(i%pixels, 1))*1e4 + r.NormFloat64()
		},
		"NaN in one group": func(i int) float64 { return map[bool]float64{true: math.NaN(), false: r.NormFloat64()}[i == pixels+77] },
		"infinity":         func(i int) float64 { return 1 / float64(i-pixels) },
	} {
		t.Run(name, func(t *testing.T) {
			x := filled(t, next, 1, 4, 200, 200)
			for _, order := range [][]int{channelsFirst, channelsLast} {
				normCase{threads: 1, groups: 4, order: order}.check(t, x)
				normCase{threads: 16, groups: 2, order: order}.check(t, x)
			}
		})
	}
}

func TestGroupNormSplitsEvenlyAndCopiesNothing(t *testing.T) {
	for _, threads := range []int{16, 64} {
		for _, order := range [][]int{channelsFirst, channelsLast} {
			g := tile.NewGraph(tile.Host(threads))
			x, vector := laidOut(g, []int{1, 32, 512, 512}, order, 0), g.Linear("vector", tensor.Float32, 32)
			require.True(t, nn.ImagesOf(g, x).GroupNorm(4, pointwise.Activation{}, nn.Norm{Scale: vector, Bias: vector}).SameLayout(x))
			require.Len(t, g.Program(), 3)
			for _, step := range []int{0, 2} {
				vertices := g.Program()[step].(*tile.ComputeSet).Vertices
				require.GreaterOrEqual(t, len(vertices), threads)
				for _, v := range vertices {
					require.True(t, v.Connections[1].Tensor.IsContiguous())
					require.InEpsilon(t, x.Len()/len(vertices), v.Connections[1].Tensor.Len(), 0.01)
				}
			}
		}
	}
}
