package pool

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Gradient takes the gradient of [Apply]'s result, in float32 or float64, to that of its input, which has some shape.
// Only Max needs that input, x. It gives all to the first greatest element of a window, or to its last NaN.
func Gradient(g *tile.Graph, kind Kind, gradient, x *tile.Tensor, shape []int, axes []Axis) *tile.Tensor {
	window, lastLong, longAxes := gradient.DType().Size(), 0, 0
	for d, a := range axes {
		window *= min(2*(a.Kernel-1)*a.Dilation+1, shape[d+2])
		if a.Kernel > 1 {
			lastLong, longAxes = d, longAxes+1
		}
	}
	if longAxes < 2 || grid.Fits(g.Target(), 2*window) {
		return unpool(g, kind, gradient, x, shape, axes)
	}
	// Pooling the inner axes first finds the first greatest element too.
	inner, outer, between := slices.Clone(axes), slices.Clone(axes), slices.Clone(shape)
	for d, a := range axes {
		if d < lastLong {
			inner[d] = Axis{Kernel: 1, Stride: 1, Dilation: 1, Output: shape[d+2]}
		} else {
			outer[d], between[d+2] = Axis{Kernel: 1, Stride: 1, Dilation: 1, Output: a.Output}, a.Output
		}
	}
	var pooled *tile.Tensor
	if x != nil {
		pooled = Apply(g, kind, x, inner)
	}
	return unpool(g, kind, Gradient(g, kind, gradient, pooled, between, outer), x, shape, inner)
}

// covering returns the outputs [first, end) whose windows span any of the positions [low, high).
func (a *Axis) covering(low, high int) (first, end int) {
	end = min(a.Output, intmath.CeilDiv(max(high+a.PadBefore, 0), a.Stride))
	return min(end, intmath.CeilDiv(max(low-a.position(0, a.Kernel-1), 0), a.Stride)), end
}

// unpool gives each vertex a box of the result, so that no two add to one element.
func unpool(g *tile.Graph, kind Kind, gradient, x *tile.Tensor, shape []int, axes []Axis) *tile.Tensor {
	last, dtype := len(shape)-1, gradient.DType()
	p := &pooling{kind: kind, axes: axes, input: slices.Concat(shape[:1], shape[2:], shape[1:2])}
	gradient = gradient.MoveDim(1, last)
	taps, around := 1, make([]Axis, len(axes))
	for d, a := range axes {
		taps *= min(a.Kernel, shape[d+2])
		around[d] = Axis{Kernel: 2*(a.Kernel-1)*a.Dilation + 1, Stride: 1, Dilation: 1, Output: shape[d+2]}
	}
	size := intmath.Product(shape)
	cycles := (float64(size) + 4*float64(taps)*float64(gradient.Len())) * float64(dtype.Size()) / float64(g.Target().VectorBytes)
	work := tile.Work{CyclesPerItem: cycles / float64(size), Run: p.runGradient}
	counts := (&pooling{axes: around, input: p.input}).split(g.Target(), p.input, 2*dtype.Size(), grid.Shares(g, cycles))
	counts[last] = split.RoundUp.Count(p.input[last], counts[last])
	result := newResult(g, "unpooled", dtype, p.input, counts[last])
	grid.Each(g, "pool gradient", p.input, counts, func(b *grid.Box) {
		b.Begin[last], b.End[last] = split.RoundUp.Bounds(p.input[last], counts[last], b.Index[last])
		first, end, low, high := slices.Clone(b.Begin), slices.Clone(b.End), slices.Clone(b.Begin), slices.Clone(b.End)
		for axis := range axes {
			d := axis + 1
			first[d], end[d] = axes[axis].covering(b.Begin[d], b.End[d])
			low[d], high[d] = axes[axis].reach(first[d], end[d]-1, p.input[d])
		}
		out, windows, patch := tile.Out(b.Of(result)), tile.In(gradient.Box(first, end)).Rows(), tile.In(nil)
		if x != nil {
			patch = tile.In(x.MoveDim(1, last).Box(low, high)).Rows()
		}
		out.Origin, windows.Origin, patch.Origin = slices.Clone(b.Begin), first, low
		b.Add(work, out.Tensor.Len(), out, windows, patch, tile.Scratch(taps*kernel.TapBytes), tile.Scratch(out.Tensor.Dim(last)*dtype.Size()))
	})
	return result.MoveDim(last, 1)
}

// An unpooler is a running vertex. It has a box of the result, the gradients of the windows that span it, and their patch of x.
type unpooler struct {
	*pooling
	out, windows, patch *tile.Operand
	taps                []kernel.Tap
	// spare holds one pixel.
	spare []byte
}

func (p *pooling) runGradient(o []tile.Operand) error {
	u := unpooler{p, &o[0], &o[1], &o[2], raw.As[kernel.Tap](o[3].Data), o[4].Data}
	clear(u.out.Data)
	for n := 0; n < u.out.Shape[0] && len(u.windows.Data) > 0; n++ {
		image := kernel.Tap{To: n * u.out.Strides[0]}
		if len(u.patch.Data) > 0 {
			image.From = n * u.patch.Strides[0]
		}
		var few [3]int
		u.visit(few[:0], image, n*u.windows.Strides[0], 1)
	}
	return nil
}

// visit goes through the windows whose first coordinates are given.
func (u *unpooler) visit(window []int, image kernel.Tap, offset int, divisor float64) {
	axis := len(window)
	if axis == len(u.axes) {
		u.spread(u.tapsOf(window, image), offset, divisor)
		return
	}
	for i := range u.windows.Shape[axis+1] {
		output, factor := u.windows.Origin[axis+1]+i, 1.0
		if u.kind == Mean || u.kind == PaddedMean {
			factor = u.divisor(axis, output)
		}
		u.visit(append(window, output), image, offset+i*u.windows.Strides[axis+1], divisor*factor)
	}
}

// tapsOf lists those of a window that are not padding, in row-major order.
func (u *unpooler) tapsOf(window []int, image kernel.Tap) []kernel.Tap {
	taps := append(u.taps[:0], image)
	for axis, output := range window {
		a, d := &u.axes[axis], axis+1
		first, end := a.taps(output, 0, u.input[d])
		outer, n := len(taps), end-first
		taps = taps[:outer*n]
		// Going backwards, a tap is read before its place is taken.
		for i := outer - 1; i >= 0 && n > 0; i-- {
			parent := taps[i]
			for k := range n {
				at, tap := a.position(output, first+k), kernel.Tap{To: kernel.Nowhere}
				if own := at - u.out.Origin[d]; parent.To != kernel.Nowhere && own >= 0 && own < u.out.Shape[d] {
					tap.To = parent.To + own*u.out.Strides[d]
				}
				if len(u.patch.Data) > 0 {
					tap.From = parent.From + (at-u.patch.Origin[d])*u.patch.Strides[d]
				}
				taps[i*n+k] = tap
			}
		}
	}
	return taps
}

// spread adds the gradient at an offset to the taps of its window.
func (u *unpooler) spread(taps []kernel.Tap, offset int, divisor float64) {
	channels := u.out.Shape[len(u.out.Shape)-1]
	u.out.Tick((1 + len(taps)) * channels)
	if u.out.DType == tensor.Float64 {
		sums, gradient := tile.Elements[float64](u.out), tile.Elements[float64](u.windows)[offset:][:channels]
		if u.kind == Max {
			kernel.AddAtMaxPlain(sums, gradient, tile.Elements[float64](u.patch), taps)
			return
		}
		for _, tap := range taps {
			for c := 0; c < channels && tap.To != kernel.Nowhere; c++ {
				sums[tap.To+c] += gradient[c] / divisor
			}
		}
		return
	}
	sums, gradient := tile.Elements[float32](u.out), tile.Elements[float32](u.windows)[offset:][:channels]
	if u.kind == Max {
		kernel.AddAtMax(sums, gradient, tile.Elements[float32](u.patch), taps)
		return
	}
	share := raw.As[float32](u.spare)[:channels]
	kernel.Div(share, gradient, []float32{float32(divisor)})
	for _, tap := range taps {
		if tap.To != kernel.Nowhere {
			kernel.Add(sums[tap.To:][:channels], sums[tap.To:][:channels], share)
		}
	}
}
