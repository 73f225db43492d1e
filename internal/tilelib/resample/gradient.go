package resample

import (
	"slices"
	"sort"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Gradient takes the gradient of [Interpolate]'s result, in float32 or float64, to that of its input, whose axis has some size.
// With a Linear filter and whole coordinates, it is the gradient of [Pick].
func Gradient(g *tile.Graph, gradient *tile.Tensor, axis, size int, coordinate func(i int) float64, f Filter) *tile.Tensor {
	p, order := f.pass(size, gradient.Dim(axis), coordinate), dimorder.Of(gradient)
	gradient, p.axis = gradient.Transpose(order...), slices.Index(order, axis)
	shape := slices.Clone(gradient.Shape())
	shape[p.axis] = size
	result := g.Variable("resampled", gradient.DType(), shape...)
	cycles := float64(result.Len()) + 2*float64(p.taps)*float64(gradient.Len())
	work := tile.Work{CyclesPerItem: cycles / float64(result.Len()), Run: p.runGradient}
	grid.Each(g, "resample gradient", shape, grid.Counts(g.Target(), shape, grid.Shares(g, cycles)), func(b *grid.Box) {
		begin, end := slices.Clone(b.Begin), slices.Clone(b.End)
		begin[p.axis], end[p.axis] = p.reading(b.Begin[p.axis], b.End[p.axis])
		out, patch := tile.Out(b.Of(result)), tile.In(gradient.Box(begin, end))
		out.Origin, patch.Origin = slices.Clone(b.Begin), begin
		b.Add(work, out.Tensor.Len(), out, patch, tile.Scratch(p.taps*tensor.Float64.Size()))
	})
	return result.Transpose(dimorder.Inverse(order)...)
}

// reading returns the outputs [first, end) that have a tap among the positions [low, high).
func (p *pass) reading(low, high int) (first, end int) {
	isFalling := p.place(0, nil) > p.place(p.count-1, nil)
	passing := func(position int) int {
		return sort.Search(p.count, func(i int) bool { return p.place(i, nil) >= position != isFalling })
	}
	first, end = passing(low-p.taps+1), passing(high)
	return min(first, end), max(first, end)
}

func (p *pass) runGradient(o []tile.Operand) error {
	out, patch, weights := &o[0], &o[1], tile.Elements[float64](&o[2])[:p.taps]
	clear(out.Data)
	lines, size, inner := intmath.Product(out.Shape[:p.axis]), out.Shape[p.axis], intmath.Product(out.Shape[p.axis+1:])
	// Lines are taken a few at a time, which stay in cache while their positions are visited.
	const cached = 1 << 14
	count := patch.Shape[p.axis]
	together := max(cached/((size+count)*inner), 1)
	for line := 0; line < lines; line += together {
		for i := range count {
			first := p.place(patch.Origin[p.axis]+i, weights) - out.Origin[p.axis]
			out.Tick(p.taps * (cyclesPerTap + together*inner))
			for at := max(first, 0); at < min(first+p.taps, size); at++ {
				runs := runs{min(together, lines-line), inner, (line*size + at) * inner, size * inner, (line*count + i) * inner, count * inner}
				switch weight := weights[at-first]; {
				case weight == 0:
				case out.DType == tensor.Float32:
					addScaled(tile.Elements[float32](out), tile.Elements[float32](patch), float32(weight), runs)
				default:
					addScaled(tile.Elements[float64](out), tile.Elements[float64](patch), weight, runs)
				}
			}
		}
	}
	return nil
}

// runs places some runs of one length in two arrays.
type runs struct{ count, length, to, toStride, from, fromStride int }

func addScaled[T float32 | float64](dst, src []T, weight T, r runs) {
	for n := range r.count {
		sums := dst[r.to+n*r.toStride:][:r.length]
		for i, x := range src[r.from+n*r.fromStride:][:r.length] {
			sums[i] += weight * x
		}
	}
}
