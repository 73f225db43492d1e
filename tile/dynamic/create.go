package dynamic

import (
	"math/bits"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// CreateSliceable returns a new tensor laid out for windows along the axes. Each
// tile holds a chunk of the other axes at every sliced position, so only the
// index crosses tiles.
//
// Where the other axes are too small to spread a tensor that is larger than a
// tile, the sliced axes are cut as well, and the slice goes to several tiles.
// How many does not depend on the lengths of the sliced axes.
func CreateSliceable(g *tile.Graph, name string, dtype tensor.DType, shape, axes []int) (*tile.Tensor, error) {
	if err := checkAxes(shape, axes); err != nil {
		return nil, err
	}
	if dtype.Size() == 0 || slices.ContainsFunc(shape, func(size int) bool { return size < 0 }) {
		return nil, errors.Errorf("a tensor on tiles cannot be %v%v", dtype, shape)
	}
	if g.Target().IsHost() || len(shape) == 0 || intmath.Product(shape) == 0 {
		return g.Linear(name, dtype, shape...), nil
	}
	l := planLayout(g, dtype, shape, axes)
	t, err := allocate(g, name, dtype, shape, l.counts, axes)
	if err != nil {
		return nil, err
	}
	for _, s := range l.strips(split.TilesOf(g)) {
		for _, b := range s {
			g.Map(t.Box(b.Begin, b.End), b.tile)
		}
	}
	return t, nil
}

// CreateSlice returns a new tensor that is laid out like the window of t at
// position 0, with an extra leading dimension of 1.
func CreateSlice(g *tile.Graph, name string, t *tile.Tensor, axes, sizes []int) (*tile.Tensor, error) {
	shape, err := windowShape(t.Shape(), axes, sizes)
	if err != nil {
		return nil, err
	}
	return g.Clone(name, t.DType(), t.Box(make([]int, len(shape)), shape)).Unsqueeze(0), nil
}

// CreateSliceableFromSlice returns a new tensor of as many copies of a slice
// along each axis as counts says, each on the slice's own tiles. If that would
// crowd a large tensor on a few tiles, it is laid out by [CreateSliceable] instead.
func CreateSliceableFromSlice(g *tile.Graph, name string, slice *tile.Tensor, axes, counts []int) (*tile.Tensor, error) {
	copies, err := withSizes(slices.Repeat([]int{1}, slice.Rank()), axes, counts)
	if err != nil {
		return nil, err
	}
	shape := slices.Clone(slice.Shape())
	var interleaved []int
	for d := range shape {
		shape[d] *= copies[d]
		interleaved = append(interleaved, len(shape)+d, d)
	}
	if g.Target().IsHost() || intmath.Product(shape) == 0 {
		return g.Linear(name, slice.DType(), shape...).WithMetadata(slice.Metadata()), nil
	}
	blocks, found := blocksOf(g, slice)
	if !found || crowds(g, blocks, intmath.Product(copies)*slice.DType().Size()) {
		return CreateSliceable(g, name, slice.DType(), shape, axes)
	}
	// With the copies innermost, a stretch of the slice becomes one stretch of storage.
	storage := g.Variable(name, slice.DType(), slices.Concat(slice.Shape(), copies)...)
	for _, b := range blocks {
		g.Map(storage.Box(b.Begin, b.End), b.tile)
	}
	t, _ := storage.Transpose(interleaved...).Reshape(shape...)
	return t.WithMetadata(slice.Metadata()), nil
}

// tileFraction is the part of a tile that one tensor, or one round's slice, may take unless it must.
const tileFraction = 8

// isLarge reports whether a tensor must be spread as widely as can be. All that
// are larger than a tile must, so that growing further changes no exchange.
func isLarge(target *tile.Target, bytes, mostOnATile int) bool {
	return bytes > target.TileBytes || mostOnATile > target.TileBytes/tileFraction
}

// crowds reports whether blocks, at so many bytes an element, are large and far from evenly spread.
func crowds(g *tile.Graph, blocks []block, elementBytes int) bool {
	held, total := make([]int, g.Target().Tiles), 0
	for _, b := range blocks {
		held[b.tile] += b.Len()
		total += b.Len()
	}
	most := slices.Max(held)
	return isLarge(g.Target(), total*elementBytes, most*elementBytes) && most*split.TilesOf(g).Count > 2*total
}

// A layout partitions a tensor. A sliced axis is cut into exactly its count of near equal pieces.
type layout struct {
	shape, axes, counts []int
}

// newLayout cuts the axes that are not sliced into at most so many chunks.
func newLayout(shape, axes []int, chunks int) layout {
	return layout{shape, axes, split.RoundUp.Counts(layerShape(shape, axes), chunks)}
}

func planLayout(g *tile.Graph, dtype tensor.DType, shape, axes []int) layout {
	target, tiles := g.Target(), split.TilesOf(g)
	// A chunk is at least a word of the exchange.
	words := intmath.CeilDiv(intmath.Product(layerShape(shape, axes))*dtype.Size(), target.ExchangeBytes)
	l := newLayout(shape, axes, min(tiles.Count, words))
	chunks, bytes := intmath.Product(l.counts), intmath.Product(shape)*dtype.Size()
	if len(axes) == 0 || !isLarge(target, bytes, bytes/chunks) {
		return l
	}
	// A power of two can be dealt among the axes whatever their lengths.
	for range bits.Len(uint(tiles.Count/chunks)) - 1 {
		longest := slices.MaxFunc(axes, func(a, b int) int { return shape[a]/l.counts[a] - shape[b]/l.counts[b] })
		if 2*l.counts[longest] <= shape[longest] {
			l.counts[longest] *= 2
		}
	}
	return l
}

// strips deals out the partitions from a tile that the layer's shape decides, so that small tensors do not pile up.
func (l layout) strips(tiles split.Tiles) []strip {
	chunks := split.Grid{Shape: layerShape(l.shape, l.axes), Counts: layerShape(l.counts, l.axes), Rule: split.RoundUp}
	next := tiles.Hash(slices.Concat(chunks.Shape, l.axes))
	strips := make([]strip, intmath.Product(chunks.Counts))
	for i, chunk := range chunks.Boxes {
		strips[i] = make(strip, intmath.Product(l.counts)/len(strips))
		for j := range strips[i] {
			box, rest := chunk.Clone(), j
			for _, axis := range l.axes {
				size, count := l.shape[axis], l.counts[axis]
				box.Begin[axis], box.End[axis] = split.LongerFirst.Bounds(size, count, rest%count)
				rest /= count
			}
			strips[i][j] = block{box, tiles.At(next)}
			next++
		}
	}
	return strips
}

// allocate returns unmapped storage in which each partition of a layout is contiguous.
func allocate(g *tile.Graph, name string, dtype tensor.DType, shape, counts, axes []int) (*tile.Tensor, error) {
	if len(axes) == 0 {
		return g.Partitionable(name, dtype, shape, counts)
	}
	axis := axes[0]
	short, longer := shape[axis]/counts[axis], shape[axis]%counts[axis]
	var pieces []*tile.Tensor
	for _, class := range [][2]int{{longer, short + 1}, {counts[axis] - longer, short}} {
		if class[0] == 0 {
			continue
		}
		shape, counts := slices.Clone(shape), slices.Clone(counts)
		shape[axis], counts[axis] = class[0]*class[1], class[0]
		piece, err := allocate(g, name, dtype, shape, counts, axes[1:])
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	return tile.Concat(axis, pieces...), nil
}
