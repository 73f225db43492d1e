package quantized_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/kernel"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// sameWindow pads a square kernel so that it keeps the size of a square image.
func sameWindow(kernel, size int) quantized.Window {
	both := func(n int) []int { return []int{n, n} }
	return quantized.Window{Kernel: both(kernel), Strides: both(1), Dilations: both(1), PadsBefore: both(kernel / 2), PadsAfter: both(kernel / 2), Output: both(size)}
}

func TestLayersSplitEvenlyAmongManyThreads(t *testing.T) {
	codes := func(shape ...int) *tensor.Tensor {
		return o.Tabulate(tensor.Int8, shape, func([]int) float64 { return 1 })
	}
	convolution := func(outputs, kernel int) func(*tile.Graph, *tile.Tensor, quantized.Terms) {
		return func(g *tile.Graph, x *tile.Tensor, terms quantized.Terms) {
			window := sameWindow(kernel, x.Dim(2))
			w, err := quantized.PackFilters(g, codes(outputs, x.Dim(1), kernel, kernel), x, window)
			require.NoError(t, err)
			w.Convolve(g, x, window, terms)
		}
	}
	for name, layer := range map[string]struct {
		size, channels int
		add            func(g *tile.Graph, x *tile.Tensor, terms quantized.Terms)
	}{
		"early":     {56, 64, convolution(64, 3)},
		"late":      {7, 128, convolution(512, 3)},
		"pointwise": {14, 256, convolution(1024, 1)},
		"depthwise": {112, 96, func(g *tile.Graph, x *tile.Tensor, terms quantized.Terms) {
			quantized.PackDepthwise(g, codes(96, 1, 3, 3), nil).Convolve(g, x, sameWindow(3, 112), terms)
		}},
		"maximum": {150, 64, func(g *tile.Graph, x *tile.Tensor, _ quantized.Terms) { quantized.MaxPool(g, x, sameWindow(3, 150)) }},
		"sum": {112, 256, func(g *tile.Graph, x *tile.Tensor, _ quantized.Terms) {
			quantized.Combine(g, new(kernel.CodeOperator), x.Shape(), x, x)
		}},
	} {
		for _, threads := range []int{16, 64} {
			t.Run(fmt.Sprint(name, threads), func(t *testing.T) {
				g := tile.NewGraph(tile.Host(threads))
				x := g.Linear("x", tensor.Uint8, 1, layer.size, layer.size, layer.channels).MoveDim(3, 1)
				layer.add(g, x, quantized.Terms{Scale: g.Linear("scale", tensor.Float32), ResultZero: g.Linear("zero", tensor.Uint8)})
				vertices := g.Program()[len(g.Program())-1].(*tile.ComputeSet).Vertices
				total, largest := 0, 0
				for _, v := range vertices {
					total += v.Connections[0].Tensor.Len()
					largest = max(largest, v.Connections[0].Tensor.Len())
				}
				rounds := math.Ceil(float64(len(vertices)) / float64(threads))
				// No thread has more than twice its due.
				require.LessOrEqual(t, rounds*float64(largest*threads), 2*float64(total))
			})
		}
	}
}

// Shares of the padding start and end anywhere in a line.
func TestPaddingInManyShares(t *testing.T) {
	const size, channels = 101, 37
	x := o.Tabulate(tensor.Int8, o.Dims(2, size, size, channels), func(i []int) float64 { return float64((i[0]+3*i[1]+5*i[2]+7*i[3])%251 - 128) })
	g, window, at := tile.NewGraph(tile.Host(7)), sameWindow(2, size), o.Reader(x)
	g.Store(quantized.MaxPool(g, tiletest.Input(g, x).MoveDim(3, 1), window).MoveDim(1, 3))
	want := o.Tabulate(tensor.Int8, x.Shape(), func(i []int) float64 {
		up, left := max(i[1]-1, 0), max(i[2]-1, 0)
		return max(at(i...), at(i[0], up, i[2], i[3]), at(i[0], i[1], left, i[3]), at(i[0], up, left, i[3]))
	})
	require.Equal(t, want.Bytes(), tiletest.Run(t, g, x)[0].Bytes())
}
