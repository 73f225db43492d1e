// Package resample interpolates a tensor along one axis, at coordinates known when
// the program is built. A result keeps its input's order of dimensions in memory.
package resample

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Filter weighs the elements around a coordinate.
type Filter struct {
	// Weight is a function of distance, and zero from Radius on.
	Weight func(distance float64) float64
	Radius float64
	// ExcludeOutside drops the taps beyond the axis, which otherwise repeat its ends.
	ExcludeOutside bool
}

// Linear is the filter of linear interpolation.
func Linear() Filter {
	return Filter{Radius: 1, Weight: func(d float64) float64 { return max(1-d, 0) }}
}

// Cubic is Keys' cubic convolution, whose slope at distance 1 is a.
func Cubic(a float64) Filter {
	return Filter{Radius: 2, Weight: func(d float64) float64 {
		if d <= 1 {
			return (d - 1) * (((a+2)*d-1)*d - 1)
		}
		d = min(d, 2)
		return a * (d - 1) * (d - 2) * (d - 2)
	}}
}

// Stretched returns the filter made wider by a factor.
func (f Filter) Stretched(factor float64) Filter {
	weight := f.Weight
	f.Radius, f.Weight = f.Radius*factor, func(d float64) float64 { return weight(d / factor) }
	return f
}

// weigh sets the weights, which add up to 1, of the elements from the one that it returns.
func (f Filter) weigh(weights []float64, at float64, size int) int32 {
	low, high := int(math.Floor(at-f.Radius))+1, int(math.Ceil(at+f.Radius))
	first, sum := max(min(low, size-len(weights)), 0), 0.0
	for i := low; i < high; i++ {
		if inside := min(max(i, 0), size-1); inside == i || !f.ExcludeOutside {
			w := f.Weight(math.Abs(float64(i) - at))
			weights[min(inside-first, len(weights)-1)] += w
			sum += w
		}
	}
	for i := 0; i < len(weights) && sum != 0; i++ {
		weights[i] /= sum
	}
	return int32(first)
}

// Interpolate filters x, which is float32, float64 or complex, at coordinates that rise or fall.
func Interpolate(g *tile.Graph, x *tile.Tensor, axis int, coordinates []float64, f Filter) *tile.Tensor {
	taps := min(int(math.Ceil(2*f.Radius)), x.Dim(axis))
	first, weights := make([]int32, len(coordinates)), make([]float64, len(coordinates)*taps)
	for i, at := range coordinates {
		first[i] = f.weigh(weights[i*taps:][:taps], at, x.Dim(axis))
	}
	p, dtype := &pass{first: first, taps: taps}, tensor.Float64
	run := func(o []tile.Operand) error { return blend(o, p.axis, blendRun[float64]) }
	if x.DType() == tensor.Float32 || x.DType() == tensor.Complex64 {
		dtype, run = tensor.Float32, func(o []tile.Operand) error { return blend(o, p.axis, blendVectors) }
	}
	table, err := tensor.FromFloat64s(dtype, weights, len(first), taps)
	if err != nil {
		panic(err)
	}
	p.weights = g.Constant("weights", table)
	return p.add(g, x, axis, run)
}

// Pick takes the elements of x, of any type, at positions that rise or fall.
func Pick(g *tile.Graph, x *tile.Tensor, axis int, positions []int32) *tile.Tensor {
	p, pickAs := &pass{first: positions, taps: 1}, pickers[x.DType().Size()]
	return p.add(g, x, axis, func(o []tile.Operand) error { return pickAs(o, p.axis) })
}

// A pass makes each output position from some taps, which start at its entry of first.
type pass struct {
	first   []int32
	taps    int
	weights *tile.Tensor
	// axis counts dimensions in their order in memory.
	axis int
}

func (p *pass) add(g *tile.Graph, x *tile.Tensor, axis int, run func([]tile.Operand) error) *tile.Tensor {
	order := dimorder.Of(x)
	x, p.axis = x.Transpose(order...), slices.Index(order, axis)
	shape := slices.Clone(x.Shape())
	shape[p.axis] = len(p.first)
	y, first := g.Variable("resampled", x.DType(), shape...), g.Constant("taps", tensor.Vector(p.first...))
	vectors := float64(x.DType().Size()) / float64(g.Target().VectorBytes)
	work := tile.Work{CyclesPerItem: float64(p.taps+1) * vectors, Run: run}
	if intmath.Product(shape[p.axis+1:]) == 1 {
		work.CyclesPerItem = float64(2*p.taps + 1)
	}
	shares := grid.Shares(g, max(float64(y.Len())*work.CyclesPerItem, float64(x.Len())*vectors))
	grid.Each(g, "resample", shape, split.Even.Counts(shape, shares), func(b *grid.Box) {
		from, to := b.Begin[p.axis], b.End[p.axis]
		begin, end := slices.Clone(b.Begin), slices.Clone(b.End)
		begin[p.axis], end[p.axis] = int(min(p.first[from], p.first[to-1])), int(max(p.first[from], p.first[to-1]))+p.taps
		if g.Target().IsHost() && to-from == len(p.first) {
			// Whole lines lie side by side, and need no copy.
			begin[p.axis], end[p.axis] = 0, x.Dim(p.axis)
		}
		out, patch, weights := b.Of(y), tile.In(x.Box(begin, end)), tile.In(nil)
		patch.Origin = begin
		if p.weights != nil {
			weights = tile.In(p.weights.Slice(0, from, to))
		}
		b.Add(work, out.Len(), tile.Out(out), patch, tile.In(first.Slice(0, from, to)), weights)
	})
	return y.Transpose(dimorder.Inverse(order)...)
}
