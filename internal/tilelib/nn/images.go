package nn

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Images views a tensor [sample, channel, ...] as it lies in memory: as [sample, pixel, channel] if
// it is channels-last, and else as [sample, channel, pixel].
type Images struct {
	graph *tile.Graph
	x     *tile.Tensor
	// order lists x's axes as the view takes them.
	order                     []int
	channelsLast              bool
	samples, channels, pixels int
	// counts says how many ways the samples, channels and pixels are cut.
	counts []int
}

const (
	// A share has at least so many pixels, or else its moments would cost more than its elements.
	leastPixels = 16
	// These keep a share's runs of adjacent elements worth a call.
	leastChannelRun, leastPixelRun = 64, 1024
	// mostChannels bounds a vertex's scratch memory.
	mostChannels = 4096
	// A pass waits for memory about so many cycles for each element.
	passCycles = 0.5
)

// ImagesOf takes the axes of x from the third on for pixels.
func ImagesOf(g *tile.Graph, x *tile.Tensor) *Images {
	m := &Images{graph: g, x: x, samples: x.Dim(0), channels: x.Dim(1), pixels: intmath.Product(x.Shape()[2:])}
	inMemory := dimorder.Of(x)
	long := slices.DeleteFunc(slices.Clone(inMemory), func(d int) bool { return x.Dim(d) == 1 })
	spatial := slices.DeleteFunc(inMemory, func(d int) bool { return d < 2 })
	m.channelsLast = len(long) > 0 && long[len(long)-1] == 1
	shares := grid.Shares(g, passCycles*float64(x.Len()))
	if m.channelsLast {
		m.order = slices.Concat([]int{0}, spatial, []int{1})
		counts := split.Even.Counts([]int{m.samples, max(m.pixels/leastPixels, 1), m.channels / leastChannelRun}, shares)
		m.counts = []int{counts[0], max(counts[2], intmath.CeilDiv(m.channels, mostChannels)), counts[1]}
	} else {
		m.order = slices.Concat([]int{0, 1}, spatial)
		m.counts = split.Even.Counts([]int{m.samples, m.channels, m.pixels / leastPixelRun}, shares)
	}
	return m
}

// CanFuse reports whether GroupNorm applies, as it does to float32 images on the host that are not tiny.
func (m *Images) CanFuse() bool {
	return m.graph.Target().IsHost() && m.x.DType() == tensor.Float32 && m.x.Len() > 0 && m.pixels >= leastPixels
}

// GroupNorm standardises each group of adjacent channels of each sample. Its scale and bias are vectors over the channels.
func (m *Images) GroupNorm(groups int, activation pointwise.Activation, n Norm) *tile.Tensor {
	ordered := m.x.Transpose(m.order...)
	x := m.view(ordered)
	terms := m.termsFrom(m.partialMoments(x), groups, n)
	if !n.Overwrite || !ordered.IsContiguous() {
		ordered = m.graph.Variable("normalized", tensor.Float32, ordered.Shape()...)
	}
	y, s := m.view(ordered), newStandardizer(activation)
	work := tile.Work{CyclesPerItem: 2 * passCycles, Run: s.channelsFirst}
	if m.channelsLast {
		work.Run = s.channelsLast
	}
	m.each("group norm", func(b *grid.Box) {
		own := terms.Box([]int{0, b.Begin[0], b.Begin[1]}, []int{termCount, b.End[0], b.End[1]})
		b.Add(work, b.Len(), tile.Out(m.share(b, y)).Rows(), tile.In(m.share(b, x)).Rows(), tile.In(own).Rows(), m.scratch(b))
	})
	return ordered.Transpose(dimorder.Inverse(m.order)...)
}

func (m *Images) view(ordered *tile.Tensor) *tile.Tensor {
	if m.channelsLast {
		return m.graph.Reshape(ordered, m.samples, m.pixels, m.channels)
	}
	return m.graph.Reshape(ordered, m.samples, m.channels, m.pixels)
}

// each visits the boxes of [sample, channel, pixel].
func (m *Images) each(name string, visit func(b *grid.Box)) {
	grid.Each(m.graph, name, []int{m.samples, m.channels, m.pixels}, m.counts, visit)
}

// share returns a box's part of a view.
func (m *Images) share(b *grid.Box, view *tile.Tensor) *tile.Tensor {
	if m.channelsLast {
		return b.Of(view.Transpose(0, 2, 1)).Transpose(0, 2, 1)
	}
	return b.Of(view)
}

func (m *Images) scratch(b *grid.Box) tile.Connection {
	if !m.channelsLast {
		return tile.Scratch(0)
	}
	channels := b.End[1] - b.Begin[1]
	return tile.Scratch(scratchRows * pixelsInRow(channels) * channels * tensor.Float32.Size())
}

// partialMoments returns [sample, piece, channel, 2], with the moments of each piece of the pixels.
func (m *Images) partialMoments(x *tile.Tensor) *tile.Tensor {
	partials := m.graph.Variable("moments", tensor.Float64, m.samples, m.counts[2], m.channels, 2)
	work := tile.Work{CyclesPerItem: passCycles, Run: measureChannelsFirst}
	if m.channelsLast {
		work.Run = measureChannelsLast
	}
	m.each("moments", func(b *grid.Box) {
		own := partials.Box([]int{b.Begin[0], b.Index[2], b.Begin[1]}, []int{b.End[0], b.Index[2] + 1, b.End[1]})
		b.Add(work, b.Len(), tile.Out(own), tile.In(m.share(b, x)).Rows(), m.scratch(b))
	})
	return partials
}

// An element's result is (x - center)*factor + shift, with these terms of its sample and channel.
const (
	centerTerm = iota
	factorTerm
	shiftTerm
	termCount
)

// termsFrom merges the moments of each group, and returns [term, sample, channel].
func (m *Images) termsFrom(partials *tile.Tensor, groups int, n Norm) *tile.Tensor {
	const cyclesPerMoment = 8
	g, pieces, pixels, width := m.graph, m.counts[2], m.pixels, m.channels/groups
	terms := g.Variable("terms", tensor.Float32, termCount, m.samples, groups, width)
	byGroup := func(vector *tile.Tensor) tile.Connection {
		return tile.In(g.Reshape(vector, groups, width).Broadcast(m.samples, groups, width))
	}
	epsilon := float64(n.Epsilon)
	g.Spread(tile.Work{Name: "group statistics", CyclesPerItem: cyclesPerMoment * float64(pieces*width), Run: func(o []tile.Operand) error {
		centers, factors, shifts := tile.Elements[float32](&o[0]), tile.Elements[float32](&o[1]), tile.Elements[float32](&o[2])
		parts, scales, biases := tile.Elements[moments](&o[3]), tile.Elements[float32](&o[4]), tile.Elements[float32](&o[5])
		for first := 0; first < len(centers); first += width {
			mean, variance := mergePieces(parts[first*pieces:][:width*pieces], pieces, pixels)
			center, invStd := float32(mean), 1/math.Sqrt(variance+epsilon)
			for i := first; i < first+width; i++ {
				factor := float64(scales[i]) * invStd
				// The shift makes up for the rounding of the mean, which may be large beside the deviation.
				shift := float64(biases[i]) - (mean-float64(center))*factor
				centers[i], factors[i], shifts[i] = center, float32(factor), float32(shift)
			}
		}
		return nil
	}}, 2, tile.Out(terms.Index(0, centerTerm)), tile.Out(terms.Index(0, factorTerm)), tile.Out(terms.Index(0, shiftTerm)),
		tile.In(g.Reshape(partials, m.samples, pieces, groups, width, 2).MoveDim(2, 1)), byGroup(n.Scale), byGroup(n.Bias))
	return g.Reshape(terms, termCount, m.samples, m.channels)
}

// A standardizer is the vertex that applies the terms. Its operands are the result, the input, the terms and scratch memory.
type standardizer struct {
	bounds kernel.Clip
	// curve is an activation other than a clip, or nil.
	curve kernel.Activation
}

func newStandardizer(a pointwise.Activation) *standardizer {
	s := &standardizer{bounds: kernel.Clip{Min: float32(math.Inf(-1)), Max: float32(math.Inf(1))}}
	if a.IsClip() {
		s.bounds = kernel.Clip{Min: a.Min, Max: a.Max}
	} else if a.Name != "" {
		s.curve = elementwise.NewUnary[float32](a.Expr(tensor.Float32, expr.Arg(0)))
	}
	return s
}

func (s *standardizer) apply(dst, src []float32, terms *[termCount][]float32) {
	kernel.Standardize(dst, src, terms[centerTerm], terms[factorTerm], terms[shiftTerm], s.bounds)
	if s.curve != nil {
		s.curve.Apply(dst, dst)
	}
}

func (s *standardizer) channelsFirst(o []tile.Operand) error {
	var terms [termCount][]float32
	shape := o[0].Shape
	for sample := range shape[0] {
		for channel := range shape[1] {
			for t := range terms {
				terms[t] = from(&o[2], t, sample)[channel:][:1]
			}
			dst, src := from(&o[0], sample, channel), from(&o[1], sample, channel)
			for first := 0; first < shape[2]; first += lineBlock {
				n := min(lineBlock, shape[2]-first)
				o[0].Tick(n)
				s.apply(dst[first:][:n], src[first:][:n], &terms)
			}
		}
	}
	return nil
}

func (s *standardizer) channelsLast(o []tile.Operand) error {
	pixels, channels, step := o[0].Shape[1], o[0].Shape[2], 1
	if isDense(&o[0]) && isDense(&o[1]) {
		step = min(pixelsInRow(channels), pixels)
	}
	var terms [termCount][]float32
	for sample := range o[0].Shape[0] {
		for t := range terms {
			terms[t] = tile.Elements[float32](&o[3])[t*step*channels:][:step*channels]
			copy(terms[t], from(&o[2], t, sample)[:channels])
			repeatStart(terms[t], channels)
		}
		for first := 0; first < pixels; first += step {
			n := min(step, pixels-first) * channels
			for t := range terms {
				terms[t] = terms[t][:n]
			}
			o[0].Tick(n)
			s.apply(from(&o[0], sample, first)[:n], from(&o[1], sample, first)[:n], &terms)
		}
	}
	return nil
}
