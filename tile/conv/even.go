package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Weights stay on the device, so whatever one layer puts on a tile beyond its share, each equal layer adds again.
// An operand that a loop slices is large, and pieces that divide its blocks may lie on only half the tiles.
// An even layout gives all of a plan's tiles, busy or idle, the same stretch of its blocks laid end to end.
// It is made of vectors, and the same vector of all the steps lies together.

const (
	// An operand is laid out evenly if that adds at most 1/evenFraction to the cycles of the multiplications.
	evenFraction = 16
	// leastStretch is the fewest bytes, in all steps, that are worth a tile of their own.
	leastStretch = 128
)

func (t *tiling) vectorLen() int { return max(t.target.VectorBytes/t.in.Size(), 1) }

// evened makes a layout even if that pays. A reader then holds no part of its block, and may hear from more tiles.
func (l layout) evened() layout {
	t, vector := l.tiling, l.tiling.vectorLen()
	if t.evenTiles == 0 || l.readers == 1 || l.block[rank-1]%vector != 0 || l.shape[rank-1]%vector != 0 {
		return l
	}
	even := l
	even.stretch = intmath.CeilDiv(intmath.Product(l.shape[:])/vector, t.evenTiles) * vector
	if even.stretch > l.pieceLen() || t.stacked(&even)*t.in.Size() < leastStretch {
		return l
	}
	lost := intmath.Product(l.block[:]) / l.readers * t.in.Size() / t.target.ExchangeBytes
	if (lost+(even.pieces()-l.pieces())*t.target.MessageCycles)*evenFraction > t.computeCycles(&t.block) {
		return l
	}
	return even
}

func (l *layout) isEven() bool { return l.stretch > 0 }

// A region is a box of an operand whose blocks are all of one size.
type region struct{ begin, size, block box }

// joinRegions calls view for each region, and gives join the results for the two that differ along a dimension.
func (l *layout) joinRegions(r region, dim int, view func(region) *tile.Tensor, join func(dim int, full, rest *tile.Tensor) *tile.Tensor) *tile.Tensor {
	if dim == rank {
		return view(r)
	}
	rest := l.shape[dim] % l.block[dim]
	r.size[dim], r.block[dim] = l.shape[dim]-rest, l.block[dim]
	full := l.joinRegions(r, dim+1, view, join)
	if rest == 0 {
		return full
	}
	r.begin[dim], r.size[dim], r.block[dim] = r.size[dim], rest, rest
	return join(dim, full, l.joinRegions(r, dim+1, view, join))
}

// digits splits a stack of a region into [layer, then block and index for each dimension, element of a vector].
func (r *region) digits(layers, vector int) []int {
	digits := []int{layers}
	for d, size := range r.size {
		digits = append(digits, size/r.block[d], r.block[d])
	}
	digits[2*rank] /= vector
	return append(digits, vector)
}

// storedDigits is the order of those in memory, and stackedDigits its inverse.
var (
	storedDigits  = []int{1, 3, 5, 7, 9, 11, 2, 4, 6, 8, 10, 12, 0, 13}
	stackedDigits = []int{12, 0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11, 13}
)

// layEvenly is layStack for an even layout.
func (l *layout) layEvenly(g *tile.Graph, name string, dtype tensor.DType, layers int) *tile.Tensor {
	t, vector := l.tiling, l.tiling.vectorLen()
	vectors := g.Variable(name, dtype, intmath.Product(l.shape[:])/vector, layers, vector)
	for i := range t.evenTiles {
		// The last tiles take the longer stretches, since they are the ones that a plan leaves idle.
		begin, end := split.LongerFirst.Bounds(vectors.Dim(0), t.evenTiles, t.evenTiles-1-i)
		g.Map(vectors.Slice(0, vectors.Dim(0)-end, vectors.Dim(0)-begin), (t.start+i)%t.target.Tiles)
	}
	used := 0
	view := func(r region) *tile.Tensor {
		digits, first := r.digits(layers, vector), used
		var stored []int
		for _, d := range storedDigits {
			stored = append(stored, digits[d])
		}
		used += intmath.Product(r.size[:]) / vector
		digitView := g.Reshape(vectors.Slice(0, first, used), stored...)
		return g.Reshape(digitView.Transpose(stackedDigits...), slices.Concat([]int{layers}, r.size[:])...)
	}
	return l.joinRegions(region{}, 0, view, func(dim int, full, rest *tile.Tensor) *tile.Tensor { return tile.Concat(1+dim, full, rest) })
}

// vectors views a stack as [vector, layer, element], in the order of an even layout. It returns nil if no view can.
func (l *layout) vectors(stack *tile.Tensor) *tile.Tensor {
	layers, vector := stack.Dim(0), l.tiling.vectorLen()
	view := func(r region) *tile.Tensor {
		end := r.begin
		for d, size := range r.size {
			end[d] += size
		}
		digitView, ok := stackBox(stack, span{0, layers}, r.begin, end).Reshape(r.digits(layers, vector)...)
		if !ok {
			return nil
		}
		vectors, _ := digitView.Transpose(storedDigits...).Reshape(intmath.Product(r.size[:])/vector, layers, vector)
		return vectors
	}
	return l.joinRegions(region{}, 0, view, func(_ int, full, rest *tile.Tensor) *tile.Tensor {
		if full == nil || rest == nil {
			return nil
		}
		return tile.Concat(0, full, rest)
	})
}
