package quantized

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// tapCycles is what a core takes to add in one code.
const tapCycles = 1.0 / 12

// DepthwiseWeights is the constant filters of a convolution that has a group for
// each channel, packed for the host. It serves any number of graphs.
type DepthwiseWeights struct {
	// values is nil for weights that are all 1. sums has each channel's, or one for all.
	values, sums *tile.Tensor
}

// PackDepthwise packs filters less their zero points, which are one for each or for all, or nil.
func PackDepthwise(g *tile.Graph, filters *tensor.Tensor, zeros []byte) *DepthwiseWeights {
	channels, signed := filters.Shape()[0], filters.DType() == tensor.Int8
	value := func(code byte) int16 {
		if signed {
			return int16(int8(code))
		}
		return int16(code)
	}
	taps := filters.Len() / channels
	g.CheckMemory(int(min(2*float64(channels+kernel.SumColumns)*float64(taps+3), math.MaxInt/2)))
	packed, sums := kernel.DepthwiseWeights{Taps: taps, Data: make([]int16, kernel.DepthwiseWeightsLen(channels, taps))}, make([]int32, channels)
	for c := range channels {
		g.Tick(taps)
		var zero int16
		if zeros != nil {
			zero = value(fromColumn(zeros, c)[0])
		}
		for tap, code := range filters.Bytes()[c*taps:][:taps] {
			packed.Set(c, tap, value(code)-zero)
			sums[c] += int32(value(code) - zero)
		}
	}
	return &DepthwiseWeights{g.Constant("packed", tensor.Vector(packed.Data...)), g.Constant("sums", tensor.Vector(sums...))}
}

// Convolve is as for [Weights], but has no use for the terms' RightZero.
func (w *DepthwiseWeights) Convolve(g *tile.Graph, x *tile.Tensor, window Window, terms Terms) *tile.Tensor {
	channels, taps, signed := x.Dim(1), intmath.Product(window.Kernel), x.DType() == tensor.Int8
	im := newImage(g, channelsLast(x), terms.LeftZero, window, reading{overread: kernel.ChannelOverread(channels)})
	out, f, windows := terms.newResult(g, im.count(), channels), terms.finisher(), &image{windows: im.windows}
	plan := matrixPlan{
		rows: im.count(), columns: channels, rowGrain: 1, columnGrain: kernel.SumColumns,
		perElement: float64(taps)*tapCycles + resultCycles,
		// Rows are cut sooner than columns, as the convolutions before and after are.
		perRow: kernel.SumColumns * resultCycles,
	}
	if w.values != nil {
		g.Scope().FLOPs += 2 * int64(out.Len()) * int64(taps)
	}
	plan.each(g, "integer depthwise", func(b *grid.Box, s share) {
		work := tile.Work{CyclesPerItem: plan.perElement, Run: func(o []tile.Operand) error {
			own := o[termOperands:]
			args := kernel.IntegerDepthwiseArgs{
				Input:       windows.some(own[0].Data[s.begin[1]:], s.begin[0], s.end[0]),
				InputCoding: kernel.Coding{Signed: signed, Zero: scalarCode(&o[leftZeroOperand])}, Channels: s.end[1] - s.begin[1],
				Weights: kernel.DepthwiseWeights{Taps: taps, Data: tile.Elements[int16](&own[1])}, WeightSums: tile.Elements[int32](&own[2]),
				IntegerResult: f.result(o, 0), Scratch: own[3].Data, Progress: &o[epilogue.OutOperand],
			}
			kernel.IntegerDepthwise(&args)
			return nil
		}}
		values := w.values
		if values != nil {
			values = values.Slice(0, kernel.DepthwiseWeightsLen(s.begin[1], taps), kernel.DepthwiseWeightsLen(s.end[1], taps))
		}
		scratch := tile.Scratch(kernel.IntegerDepthwiseScratch(s.end[0]-s.begin[0], taps))
		b.Add(work, s.len(), terms.connect(out, s, tile.In(im.codes), tile.In(values), tile.In(s.columnsOf(w.sums)), scratch)...)
	})
	return out
}
