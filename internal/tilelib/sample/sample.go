// Package sample reads images at coordinates that are known only at run time.
//
// Exchanges are fixed at compile time, so the coordinates travel to the image. One
// that is too large for a tile is cut by channels and then into bands. Each band
// takes in the taps that fall on it, and the bands' results are combined.
package sample

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A Line is the taps of one result along one axis. All but Taps is for the [Sampler] to read back.
type Line struct {
	Taps                int
	Start, Step, Weight float64
}

// A Sampler says which pixels make a result: those at each combination of a tap
// from every axis, weighted by the product of the taps' weights.
type Sampler interface {
	// Line places one of a query's results along an axis, given the query's numbers.
	Line(numbers []float64, query, result, axis int) (Line, error)
	// Tap returns a position and its weight. One outside the image takes no part.
	Tap(line Line, axis, tap int) (position int, weight float64)
}

// Params describes a sampling.
type Params struct {
	Sampler Sampler
	// Results is how many each query has, and Taps about how many pixels make one.
	Results, Taps int
	// Max takes the greatest weighted pixel, and not the sum. With no tap, either is zero.
	Max bool
}

// Apply takes images [batch, channels, spatial...] and float64 queries [batch, queries, numbers] to
// [batch, channels, queries, results]. The images are float32 or float64 or, if all weights are 1, integers of 64 bits.
func Apply(g *tile.Graph, images, queries *tile.Tensor, p Params) *tile.Tensor {
	batch, channels, spatial := images.Dim(0), images.Dim(1), images.Shape()[2:]
	width, bands := cut(g.Target(), channels, spatial, images.DType().Size())
	images = g.Reshape(images, slices.Concat([]int{batch, channels / width, width}, spatial)...).MoveDim(2, len(spatial)+2)
	if g.Target().IsHost() {
		// Otherwise each vertex would make its own copy.
		images = g.Contiguous(images)
	}
	shape := []int{len(bands), batch, channels / width, queries.Dim(1), p.Results}
	y := g.Variable("samples", images.DType(), append(shape, width)...)
	work := tile.Work{CyclesPerItem: float64(p.Taps) * (12 + float64(width*y.DType().Size())/float64(g.Target().VectorBytes)), Run: p.vertex(y.DType())}
	shares := grid.Shares(g, float64(intmath.Product(shape))*work.CyclesPerItem) / len(bands)
	// A vertex may get twice its even share of the images.
	held := grid.Budget(g.Target(), 8) / max(bands[0].Len()*width*y.DType().Size(), 1)
	least := intmath.CeilDiv(batch*(channels/width), min(max(held, 1), batch*(channels/width)))
	counts := append([]int{len(bands)}, grid.Counts(g.Target(), shape[1:], max(shares, least))...)
	var patch tile.Connection
	grid.Each(g, "sample", shape, counts, func(b *grid.Box) {
		if b.Index[3]+b.Index[4] == 0 {
			band := bands[b.Index[0]]
			patch = tile.In(nil)
			if images.Len() > 0 {
				patch = tile.In(images.Box(slices.Concat(b.Begin[1:3], band.Begin), slices.Concat(b.End[1:3], band.End)))
			}
			patch.Origin = band.Begin
		}
		out := tile.Out(b.Of(y))
		out.Origin = slices.Clone(b.Begin)
		own := queries.Box([]int{b.Begin[1], b.Begin[3]}, []int{b.End[1], b.End[3]})
		b.Add(work, out.Tensor.Len()/width, out, patch, tile.In(own).Rows(), tile.Scratch(len(spatial)*lineBytes))
	})
	if len(bands) > 1 && p.Max {
		y = reduce.Apply(g, reduce.Max, y, []int{0})
	} else if len(bands) > 1 {
		y = reduce.Apply(g, reduce.Sum, y, []int{0})
	}
	return g.Reshape(y.Squeeze(0).MoveDim(4, 2), batch, channels, queries.Dim(1), p.Results)
}

// lineBytes is the size of a Line.
const lineBytes = 32

// cut returns how many channels, and which boxes of the spatial axes, a vertex can hold.
func cut(target *tile.Target, channels int, spatial []int, elemSize int) (width int, bands []split.Box) {
	plane := intmath.Product(spatial) * elemSize
	width = min(channels, max(grid.Budget(target, 4)/max(plane, 1), 1))
	for channels%width != 0 {
		width--
	}
	for n := 1; ; n *= 2 {
		bands = bands[:0]
		for _, band := range split.RoundUp.Cut(spatial, n).Boxes {
			bands = append(bands, band.Clone())
		}
		if first := bands[0].Len(); first <= 1 || grid.Fits(target, first*elemSize) {
			return width, bands
		}
	}
}

func (p Params) vertex(dtype tensor.DType) func([]tile.Operand) error {
	switch {
	case dtype.IsInteger():
		// Signed or not, the bits are the same.
		return (&vertex[int64]{p, addScaled[int64]}).run
	case dtype == tensor.Float64 && p.Max:
		return (&vertex[float64]{p, keepGreater[float64]}).run
	case dtype == tensor.Float64:
		return (&vertex[float64]{p, addScaled[float64]}).run
	case p.Max:
		return (&vertex[float32]{p, keepGreater[float32]}).run
	}
	return (&vertex[float32]{p, kernel.Axpy}).run
}

type element interface{ float32 | float64 | int64 }

func addScaled[T element](dst, pixel []T, weight T) {
	for c, v := range pixel {
		dst[c] += weight * v
	}
}

func keepGreater[T element](dst, pixel []T, weight T) {
	for c, v := range pixel {
		dst[c] = max(dst[c], weight*v)
	}
}

// A vertex has a box of the results, a band of some images, their queries, and room for a Line on each axis.
type vertex[T element] struct {
	Params
	take func(dst, pixel []T, weight T)
}

// imageDims counts the dimensions of a band that come before the spatial ones: the batch, and the groups of channels.
const imageDims = 2

func (v *vertex[T]) run(o []tile.Operand) error {
	out, band, queries := &o[0], &o[1], &o[2]
	results, pixels, numbers := tile.Elements[T](out), tile.Elements[T](band), tile.Elements[float64](queries)
	for n := range out.Shape[1] {
		for group := range out.Shape[2] {
			var image []T
			if len(pixels) > 0 {
				image = pixels[n*band.Strides[0]+group*band.Strides[1]:]
			}
			err := v.sampleImage(o, results[n*out.Strides[1]+group*out.Strides[2]:], image, numbers[n*queries.Strides[0]:])
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *vertex[T]) sampleImage(o []tile.Operand, results, image []T, numbers []float64) error {
	out, band, queries := &o[0], &o[1], &o[2]
	width, lines := out.Shape[5], tile.Elements[Line](&o[3])[:len(band.Origin)]
	for q := range out.Shape[3] {
		query := numbers[q*queries.Strides[1]:][:queries.Shape[2]]
		for r := range out.Shape[4] {
			empty := len(image) == 0
			for axis := range lines {
				var err error
				lines[axis], err = v.Sampler.Line(query, out.Origin[3]+q, out.Origin[4]+r, axis)
				if err != nil {
					return err
				}
				empty = empty || lines[axis].Taps == 0
			}
			out.Tick(width)
			clear(results[:width])
			if !empty {
				v.compute(results[:width], image, band, lines)
			}
			results = results[width:]
		}
	}
	return nil
}

func (v *vertex[T]) compute(dst, image []T, band *tile.Operand, lines []Line) {
	for c := 0; v.Max && c < len(dst); c++ {
		dst[c] = T(math.Inf(-1))
	}
	v.visit(dst, image, band, lines, 0, 1)
}

func (v *vertex[T]) visit(dst, pixels []T, band *tile.Operand, lines []Line, axis int, outer float64) {
	band.Tick(lines[axis].Taps * len(dst))
	for tap := range lines[axis].Taps {
		position, weight := v.Sampler.Tap(lines[axis], axis, tap)
		position -= band.Origin[axis]
		if position < 0 || position >= band.Shape[imageDims+axis] {
			continue
		}
		at := pixels[position*band.Strides[imageDims+axis]:]
		if axis == len(lines)-1 {
			v.take(dst, at[:len(dst)], T(outer*weight))
		} else {
			v.visit(dst, at, band, lines, axis+1, outer*weight)
		}
	}
}
