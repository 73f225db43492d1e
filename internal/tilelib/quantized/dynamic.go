// Package quantized holds the work on quantised tensors that the other tile
// libraries cannot express: choosing a scale, and the host's operators on codes.
package quantized

import (
	"math"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Calibrate returns the scalars, a float32 scale and a uint8 zero point, that
// spread zero and the values of the float32 x over the range of uint8.
func Calibrate(g *tile.Graph, x *tile.Tensor) (scale, zero *tile.Tensor) {
	scale, zero = g.Variable("scale", tensor.Float32), g.Variable("zero", tensor.Uint8)
	values := flattened(g, x)
	if shares := grid.Shares(g, float64(values.Len()/leastRangeShare(g.Target()))); shares > 1 {
		values = ranges(g, values, shares)
	}
	g.Spread(tile.Work{Name: "calibrate", CyclesPerItem: rangeCycles(g.Target(), values.Len()), Run: calibrate}, 0,
		tile.Out(scale), tile.Out(zero), tile.In(values))
	return scale, zero
}

// leastRangeShare divides the elements into cycles of work. On a simulated
// target it also keeps the ranges, which one tile must receive, few.
func leastRangeShare(target *tile.Target) int {
	if target.IsHost() {
		return 4
	}
	return 16
}

func rangeCycles(target *tile.Target, elements int) float64 {
	return float64(2*4*elements) / float64(target.VectorBytes)
}

// flattened returns x's elements as a vector, in the order of memory if that saves a copy.
func flattened(g *tile.Graph, x *tile.Tensor) *tile.Tensor {
	if _, plain := x.Strided(); plain && !x.IsContiguous() {
		x = x.Transpose(dimorder.Of(x)...)
	}
	return g.Reshape(x, x.Len())
}

// ranges returns the least and the greatest value of each share of a vector.
func ranges(g *tile.Graph, values *tile.Tensor, shares int) *tile.Tensor {
	bounds := g.Variable("ranges", tensor.Float32, 2*shares)
	work := tile.Work{CyclesPerItem: rangeCycles(g.Target(), 1), Run: findRange}
	grid.Each(g, "ranges", values.Shape(), []int{shares}, func(b *grid.Box) {
		i := b.Index[0]
		b.Add(work, b.Len(), tile.Out(bounds.Slice(0, 2*i, 2*i+2)), tile.In(b.Of(values)))
	})
	return bounds
}

func findRange(o []tile.Operand) error {
	bounds := tile.Elements[float32](&o[0])
	bounds[0], bounds[1] = kernel.RangeOf(tile.Elements[float32](&o[1]))
	return nil
}

func calibrate(o []tile.Operand) error {
	low, high := kernel.RangeOf(tile.Elements[float32](&o[2]))
	if low == high {
		high = 1
	}
	scale := (high - low) / math.MaxUint8
	tile.Elements[float32](&o[0])[0] = scale
	kernel.SaturateToUint8(o[1].Data, []float32{-low / scale})
	return nil
}
