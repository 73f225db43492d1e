// Package resample interpolates a tensor along one axis, at coordinates known when
// the program is built. A result keeps its input's order of dimensions in memory.
// Vertices work out their own taps, so a program holds no table that grows with the axis.
package resample

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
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

// place returns the first of some taps around a coordinate, moved so that all lie on an axis
// of some size. Unless weights is nil, it sets theirs, which add up to 1.
func (f *Filter) place(at float64, taps, size int, weights []float64) int {
	low := int64(math.Floor(at-f.Radius)) + 1
	first := max(min(low, int64(size-taps)), 0)
	if weights == nil {
		return int(first)
	}
	clear(weights)
	sum := 0.0
	for i, high := low, int64(math.Ceil(at+f.Radius)); i < high; i++ {
		inside := min(max(i, 0), int64(size-1))
		if inside == i || !f.ExcludeOutside {
			w := f.Weight(math.Abs(float64(i) - at))
			weights[min(int(inside-first), taps-1)] += w
			sum += w
		}
	}
	for i := 0; i < taps && sum != 0 && sum != 1; i++ {
		weights[i] /= sum
	}
	return int(first)
}

// pass filters an axis of some size.
func (f Filter) pass(size, count int, coordinate func(i int) float64) *pass {
	p := &pass{count: count, taps: int(min(math.Ceil(2*f.Radius), float64(size)))}
	p.place = func(i int, weights []float64) int { return f.place(coordinate(i), p.taps, size, weights) }
	return p
}

// Interpolate filters x, which is float32, float64 or complex, at count coordinates that rise or fall.
func Interpolate(g *tile.Graph, x *tile.Tensor, axis, count int, coordinate func(i int) float64, f Filter) *tile.Tensor {
	p := f.pass(x.Dim(axis), count, coordinate)
	if x.DType() == tensor.Float32 || x.DType() == tensor.Complex64 {
		p.weightBytes = tensor.Float32.Size()
		return p.add(g, x, axis, func(o []tile.Operand) error { return blend(p, o, kernel.Blend) })
	}
	p.weightBytes = tensor.Float64.Size()
	return p.add(g, x, axis, func(o []tile.Operand) error { return blend(p, o, kernel.BlendPlain[float64]) })
}

// Pick takes the elements of x, of any type, at count positions that rise or fall.
func Pick(g *tile.Graph, x *tile.Tensor, axis, count int, position func(i int) int) *tile.Tensor {
	p := &pass{count: count, taps: 1, place: func(i int, _ []float64) int { return position(i) }}
	pickAs := pickers[x.DType().Size()]
	return p.add(g, x, axis, func(o []tile.Operand) error { return pickAs(p, o) })
}

// A pass makes each of count output positions from some adjacent taps.
type pass struct {
	count, taps int
	// place returns an output's first tap, and sets the weights unless they are nil.
	place func(i int, weights []float64) int
	// weightBytes is 0 if there are no weights.
	weightBytes int
	// axis counts dimensions in their order in memory.
	axis int
}

const (
	// tapsAtOnce is how many taps a vertex works out before it applies them to its lines.
	tapsAtOnce = 4096
	// cyclesPerTap is what working one out costs.
	cyclesPerTap = 12
)

// stretch returns how many of a vertex's positions it takes at once.
func (p *pass) stretch(positions int) int { return min(positions, max(tapsAtOnce/p.taps, 1)) }

// A bundle has from leastBundled to mostBundled lines, in at most mostBundleBytes.
const leastBundled, mostBundled, mostBundleBytes = 8, 64, 128 << 10

// bundleBytes returns the room for a vertex to set lines side by side, or 0 if that would not pay:
// only elements of four bytes have a fast transposition, and it takes in those that no tap reads too.
func (p *pass) bundleBytes(target *tile.Target, out, patch *tile.Tensor) int {
	const size, longRun, mostSkipped = 4, 8, 2
	inputs, outputs, inner := patch.Dim(p.axis), out.Dim(p.axis), intmath.Product(out.Shape()[p.axis+1:])
	if !target.IsHost() || out.DType().Size() != size || inner >= longRun || inputs/p.taps/mostSkipped >= outputs {
		return 0
	}
	lineBytes := (inputs + outputs) * inner * size
	count := min(intmath.Product(out.Shape()[:p.axis]), mostBundled, mostBundleBytes/max(lineBytes, 1))
	return count / leastBundled * leastBundled * lineBytes
}

func (p *pass) add(g *tile.Graph, x *tile.Tensor, axis int, run func([]tile.Operand) error) *tile.Tensor {
	order := dimorder.Of(x)
	x, p.axis = x.Transpose(order...), slices.Index(order, axis)
	shape := slices.Clone(x.Shape())
	shape[p.axis] = p.count
	y := g.Variable("resampled", x.DType(), shape...)
	vectors := float64(x.DType().Size()) / float64(g.Target().VectorBytes)
	cyclesPerItem := float64(p.taps+1) * vectors
	if intmath.Product(shape[p.axis+1:]) == 1 {
		cyclesPerItem = 2*float64(p.taps) + 1
	}
	tapCycles := float64(p.taps) * cyclesPerTap
	shares := grid.Shares(g, max(float64(y.Len())*cyclesPerItem+float64(p.count)*tapCycles, float64(x.Len())*vectors))
	grid.Each(g, "resample", shape, grid.Counts(g.Target(), shape, shares), func(b *grid.Box) {
		from, to := b.Begin[p.axis], b.End[p.axis]
		begin, end := slices.Clone(b.Begin), slices.Clone(b.End)
		first, last := p.place(from, nil), p.place(to-1, nil)
		begin[p.axis], end[p.axis] = min(first, last), max(first, last)+p.taps
		if g.Target().IsHost() && to-from == p.count {
			// Whole lines lie side by side, and need no copy.
			begin[p.axis], end[p.axis] = 0, x.Dim(p.axis)
		}
		out, patch := tile.Out(b.Of(y)), tile.In(x.Box(begin, end))
		out.Origin, patch.Origin = slices.Clone(b.Begin), begin
		items, stretch := out.Tensor.Len(), p.stretch(to-from)
		work := tile.Work{CyclesPerItem: cyclesPerItem + tapCycles*float64(to-from)/float64(items), Run: run}
		b.Add(work, items, out, patch, tile.Scratch(stretch*tensor.Int32.Size()),
			tile.Scratch(stretch*p.taps*p.weightBytes), tile.Scratch(p.taps*tensor.Float64.Size()),
			tile.Scratch(p.bundleBytes(g.Target(), out.Tensor, patch.Tensor)))
	})
	return y.Transpose(dimorder.Inverse(order)...)
}
