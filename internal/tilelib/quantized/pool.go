package quantized

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The functions here take x as [batch, channels, field...], and are for the host.

// CanPool reports whether the pools here suit x: they need a table of the taps, and a copy with the padding.
func CanPool(x *tile.Tensor, w Window) bool {
	const mostTaps, mostGrowth = 1 << 16, 16
	_, padded := w.paddedShape(channelsLast(x).Shape())
	return x.Len() > 0 && padded <= min(mostGrowth*float64(x.Len()), math.MaxInt/4) && intmath.Product(w.Kernel) <= mostTaps
}

// AsImages returns a matrix with a row for each pixel as [batch, channels, field...].
func AsImages(g *tile.Graph, pixels *tile.Tensor, batch int, field []int) *tile.Tensor {
	return g.Reshape(pixels, slices.Concat([]int{batch}, field, pixels.Shape()[1:])...).MoveDim(len(field)+1, 1)
}

// MaxPool returns the largest code in each window.
func MaxPool(g *tile.Graph, x *tile.Tensor, w Window) *tile.Tensor {
	channels, signed := x.Dim(1), x.DType() == tensor.Int8
	var least *tile.Tensor
	if signed {
		least = g.Constant("least", tensor.Scalar[int8](math.MinInt8))
	}
	im := newImage(g, channelsLast(x), least, w, reading{overread: kernel.ChannelOverread(channels)})
	out, windows := g.Variable("pooled", x.DType(), im.count(), channels), &image{windows: im.windows}
	plan := matrixPlan{rows: im.count(), columns: channels, rowGrain: 1, columnGrain: channels, perElement: float64(len(im.windows.Runs)) * tapCycles}
	plan.each(g, "pool", func(b *grid.Box, s share) {
		work := tile.Work{CyclesPerItem: plan.perElement, Run: func(o []tile.Operand) error {
			some := windows.some(o[1].Data, s.begin[0], s.end[0])
			kernel.MaxCodes(o[0].Data, &some, channels, signed, o[2].Data, &o[0])
			return nil
		}}
		b.Add(work, s.len(), tile.Out(s.rowsOf(out)), tile.In(im.codes), tile.Scratch(kernel.MaxCodesScratch))
	})
	return AsImages(g, out, x.Dim(0), w.Output)
}

// SumPool completes by the terms the sum of each window, as of a convolution with weights of 1.
func SumPool(g *tile.Graph, x *tile.Tensor, w Window, terms Terms) *tile.Tensor {
	ones := DepthwiseWeights{sums: g.Constant("taps", tensor.Scalar(int32(intmath.Product(w.Kernel))))}
	return AsImages(g, ones.Convolve(g, x, w, terms), x.Dim(0), w.Output)
}
