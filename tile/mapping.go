package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
)

// Map gives t's elements to a tile. Each stretch of storage takes an entry in
// the mapping, so t should have few. On the host, mappings mean nothing and are not kept.
func (g *Graph) Map(t *Tensor, tile int) {
	if g.target.IsHost() {
		return
	}
	if tile < 0 || tile >= g.target.Tiles {
		panic(fmt.Sprintf("tile: there is no tile %d among %d", tile, g.target.Tiles))
	}
	for _, b := range Zip(t) {
		b.eachRun(0, func(begin, end int) { b.Views[0].Variable.assign(Range{begin, end, tile}) })
	}
}

// leastLinearBytes is the smallest piece that a linear mapping gives a tile.
const leastLinearBytes = 128

// MapLinearly deals out the variables under t in equal stretches of whole
// vectors, starting on the tile after the last one that it used.
func (g *Graph) MapLinearly(t *Tensor) {
	if g.target.IsHost() {
		return
	}
	for v := range t.Variables {
		grain := max(g.target.VectorBytes/v.elemSize, 1)
		grains, least := intmath.CeilDiv(v.size, grain), intmath.CeilDiv(leastLinearBytes, grain*v.elemSize)
		perTile := max(intmath.CeilDiv(grains, split.TilesOf(g).Count), intmath.CeilDiv(grains, max(grains/least, 1)))
		tiles := intmath.CeilDiv(grains, perTile)
		v.mapping = make([]Range, tiles)
		for i := range tiles {
			begin, end := split.Even.Bounds(grains, tiles, i)
			v.mapping[i] = Range{begin * grain, min(end*grain, v.size), split.NextTile(g)}
		}
	}
}

// TileOf returns the tile of t's first element, or [Unmapped].
func (t *Tensor) TileOf() int {
	if t.Len() == 0 {
		return Unmapped
	}
	first := t.Box(make([]int, len(t.shape)), slices.Repeat([]int{1}, len(t.shape))).parts[0]
	return first.variable.mapping[first.variable.RangeOf(first.offset)].Tile
}

// Clone returns a new temporary variable of any type that has t's shape, its
// order in memory without the gaps, and its mapping. Elements that t repeats
// become distinct.
func (g *Graph) Clone(name string, dtype tensor.DType, t *Tensor) *Tensor {
	if len(t.parts) > maxParts {
		return g.Linear(name, dtype, t.shape...)
	}
	clone, factors := newTensor(dtype, nil, t.shape)
	if dtype == t.dtype {
		clone.metadata = t.metadata
	}
	v, offset := newVariable(g.variableName(name), t.Len(), dtype.Size()), 0
	for _, p := range t.parts {
		for i, f := range p.factors {
			factors = appendFactor(factors, factor{f.dim, f.size, p.compactStride(i)})
		}
		clone.parts = append(clone.parts, part{v, offset, p.origin, factors})
		offset, factors = offset+volume(factors), nil
	}
	switch {
	case g.target.IsHost():
	case slices.ContainsFunc(t.parts, func(p part) bool { return p.repeats() }):
		// Following a broadcast would pile all the repeats on the few tiles of the original.
		g.MapLinearly(clone)
	default:
		copyMapping(clone, t)
	}
	return clone
}

// compactStride is the stride that factor i would have if p had no gaps. Repeats go outermost.
func (p *part) compactStride(i int) int {
	stride, own := 1, p.factors[i].stride
	for j, f := range p.factors {
		if f.stride == own && j > i || f.stride != 0 && (own == 0 || f.stride < own) {
			stride *= f.size
		}
	}
	return stride
}

func copyMapping(clone, t *Tensor) {
	for _, b := range Zip(clone, t) {
		dst, src := b.Views[0].Variable, b.Views[1].Variable
		b.ByRange(1, func(position int, piece Block) {
			piece.eachRun(0, func(begin, end int) { dst.assign(Range{begin, end, src.mapping[position].Tile}) })
		})
	}
}
