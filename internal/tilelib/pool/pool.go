// Package pool slides windows over the spatial axes of tensors shaped [batch,
// channels, spatial...]. Its results lie in memory with their channels last, perhaps in
// groups, and so should its inputs.
package pool

import (
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Axis is how the window moves along one spatial axis. Tap k of output o reads
// position o*Stride + k*Dilation - PadBefore. The last window may overhang PadAfter.
type Axis struct {
	Kernel, Stride, Dilation, PadBefore, PadAfter, Output int
}

func (a *Axis) position(output, tap int) int { return output*a.Stride + tap*a.Dilation - a.PadBefore }

// taps returns the taps [first, end) of an output that fall on the positions [low, high).
func (a *Axis) taps(output, low, high int) (first, end int) {
	start := a.position(output, 0)
	end = min(a.Kernel, intmath.CeilDiv(max(high-start, 0), a.Dilation))
	return min(end, intmath.CeilDiv(max(low-start, 0), a.Dilation)), end
}

// reach returns the positions [begin, end), of an input of some size, that the outputs [first, last] read.
func (a *Axis) reach(first, last, size int) (begin, end int) {
	end = min(max(a.position(last, a.Kernel-1)+1, 0), size)
	return min(max(a.position(first, 0), 0), end), end
}

// Kind is what a window yields. Padding takes no part.
type Kind uint8

const (
	// Max keeps NaN.
	Max Kind = iota
	// Sum adds.
	Sum
	// Mean divides by the number of taps on the input.
	Mean
	// PaddedMean divides by the number of taps on the input or its padding.
	PaddedMean
)

// Apply pools x, which is float32, float64 or, for Max, of 8 bits.
func Apply(g *tile.Graph, kind Kind, x *tile.Tensor, axes []Axis) *tile.Tensor {
	window, longAxes := x.DType().Size(), 0
	for d, a := range axes {
		window *= min((a.Kernel-1)*a.Dilation+1, x.Dim(d+2))
		longAxes += min(a.Kernel-1, 1)
	}
	if longAxes > 1 && !grid.Fits(g.Target(), window) {
		return axisByAxis(g, kind, x, axes)
	}
	y, _ := (&pooling{kind: kind, axes: axes}).add(g, x)
	return y
}

// axisByAxis is for a window larger than a tile. Every kind of pooling is separable.
func axisByAxis(g *tile.Graph, kind Kind, x *tile.Tensor, axes []Axis) *tile.Tensor {
	for d := range slices.Backward(axes) {
		one := make([]Axis, len(axes))
		for other := range one {
			one[other] = Axis{Kernel: 1, Stride: 1, Dilation: 1, Output: x.Dim(other + 2)}
		}
		one[d] = axes[d]
		x = Apply(g, kind, x, one)
	}
	return x
}

// MaxWithIndices also says where each first maximum lies, or -1 for a window of padding. An
// index is the sum of the element's coordinates times the strides given for x's dimensions.
func MaxWithIndices(g *tile.Graph, x *tile.Tensor, axes []Axis, strides []int) (y, indices *tile.Tensor) {
	return (&pooling{kind: Max, axes: axes, indexStrides: slices.Concat(strides[:1], strides[2:], strides[1:2])}).add(g, x)
}

// A pooling works on tensors shaped [batch, spatial..., channels].
type pooling struct {
	kind         Kind
	axes         []Axis
	indexStrides []int
	// input is the shape of the whole input.
	input []int
}

func (p *pooling) add(g *tile.Graph, x *tile.Tensor) (y, indices *tile.Tensor) {
	last := x.Rank() - 1
	x = x.MoveDim(1, last)
	p.input = x.Shape()
	shape, taps := slices.Clone(p.input), 1.0
	for d, a := range p.axes {
		shape[d+1] = a.Output
		taps *= float64(min(a.Kernel, p.input[d+1]))
	}
	work := tile.Work{CyclesPerItem: 2 * (taps + 1), Run: p.plainVertex(x.DType())}
	if x.DType() == tensor.Float32 && len(p.axes) <= 3 && p.indexStrides == nil {
		work = tile.Work{CyclesPerItem: (taps + 1) * 4 / float64(g.Target().VectorBytes), Run: p.runKernel}
	}
	shares := grid.Shares(g, float64(intmath.Product(shape))*work.CyclesPerItem)
	counts := p.split(g.Target(), shape, x.DType().Size(), shares)
	counts[last] = split.RoundUp.Count(shape[last], counts[last])
	y = newResult(g, "pooled", x.DType(), shape, counts[last])
	if p.indexStrides != nil {
		indices = newResult(g, "indices", tensor.Int64, shape, counts[last])
	}
	grid.Each(g, "pool", shape, counts, func(b *grid.Box) {
		b.Begin[last], b.End[last] = split.RoundUp.Bounds(shape[last], counts[last], b.Index[last])
		out, begin, end := tile.Out(b.Of(y)), slices.Clone(b.Begin), slices.Clone(b.End)
		for d := range p.axes {
			begin[d+1], end[d+1] = p.axes[d].reach(b.Begin[d+1], b.End[d+1]-1, p.input[d+1])
		}
		patch := tile.In(x.Box(begin, end)).Rows()
		out.Origin, patch.Origin = slices.Clone(b.Begin), begin
		b.Add(work, out.Tensor.Len(), out, patch, tile.Out(b.Of(indices)))
	})
	if indices != nil {
		indices = indices.MoveDim(last, 1)
	}
	return y.MoveDim(last, 1), indices
}

// newResult returns a tensor whose channels are computed in some groups. A simulated target stores
// the groups apart, so that each vertex's box takes one range of the mapping and not one for each pixel.
func newResult(g *tile.Graph, name string, dtype tensor.DType, shape []int, groups int) *tile.Tensor {
	if groups == 1 || g.Target().IsHost() {
		return g.Variable(name, dtype, shape...)
	}
	t, err := g.Partitionable(name, dtype, shape, append(slices.Repeat([]int{1}, len(shape)-1), groups))
	if err != nil {
		panic(err) // Only the size can be refused, and Variable panics for that too.
	}
	return t
}

// split cuts the channels only as far as it must for a vertex's patch to fit its tile.
func (p *pooling) split(target *tile.Target, shape []int, elemSize, shares int) []int {
	last := len(shape) - 1
	most := min(shape[last], shares)
	for groups := 1; ; groups = min(2*groups, most) {
		counts := grid.Counts(target, shape[:last], shares/groups)
		counts = append(counts, max(min(shares/intmath.Product(counts), shape[last]/(target.VectorBytes*2)), groups))
		patch := intmath.CeilDiv(shape[0], counts[0]) * intmath.CeilDiv(shape[last], counts[last])
		for d, a := range p.axes {
			patch *= min(a.position(intmath.CeilDiv(a.Output, counts[d+1])-1, a.Kernel-1)+a.PadBefore+1, p.input[d+1])
		}
		if groups == most || grid.Fits(target, patch*elemSize) {
			return counts
		}
	}
}

// divisor returns the factor that one axis gives to the divisor of a mean.
func (p *pooling) divisor(axis, output int) float64 {
	a, low, high := &p.axes[axis], 0, p.input[axis+1]
	if p.kind == PaddedMean {
		low, high = -a.PadBefore, high+a.PadAfter
	}
	first, end := a.taps(output, low, high)
	return float64(end - first)
}

func (p *pooling) plainVertex(dtype tensor.DType) func([]tile.Operand) error {
	switch dtype {
	case tensor.Float32:
		return plain[float32]{p, float32(math.Inf(-1))}.run
	case tensor.Float64:
		return plain[float64]{p, math.Inf(-1)}.run
	case tensor.Int8:
		return plain[int8]{p, math.MinInt8}.run
	case tensor.Uint8:
		return plain[uint8]{p, 0}.run
	}
	panic(fmt.Sprintf("pool: cannot pool %v", dtype))
}
