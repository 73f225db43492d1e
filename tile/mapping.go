package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
)

// A strategy is what a graph does differently on the host and on a simulated target.
type strategy interface {
	mapTo(t *Tensor, tile int)
	mapLinearly(t *Tensor)
	mapLike(clone, t *Tensor)
	// counts says how many ways to cut each dimension for some shares of work.
	counts(shape []int, shares int) []int
	needsMapping(t *Tensor) bool
	// addBlock cuts a block of a pointwise compute set into vertices.
	addBlock(p pointwise, b Block)
}

func strategyFor(g *Graph) strategy {
	if g.target.IsHost() {
		return host{g}
	}
	return tiled{g}
}

// Map gives t's elements to a tile. Each stretch of storage takes an entry in
// the mapping, so t should have few. On the host, mappings mean nothing and are not kept.
func (g *Graph) Map(t *Tensor, tile int) { g.strategy.mapTo(t, tile) }

// MapLinearly deals out the variables under t in equal stretches of whole
// vectors, starting on the tile after the last one that it used.
func (g *Graph) MapLinearly(t *Tensor) { g.strategy.mapLinearly(t) }

// host keeps no mappings, and cuts work by its cost.
type host struct{ *Graph }

func (host) mapTo(*Tensor, int)        {}
func (host) mapLinearly(*Tensor)       {}
func (host) mapLike(_, _ *Tensor)      {}
func (host) needsMapping(*Tensor) bool { return false }

func (host) counts(shape []int, shares int) []int { return split.Balanced(shape, shares) }

func (g host) addBlock(p pointwise, b Block) {
	for _, share := range b.Shares(g.shares(float64(b.Len()) * p.codelet.work.CyclesPerItem)) {
		p.add(split.NextTile(g), share)
	}
}

// tiled keeps mappings, and puts work where its data lies.
type tiled struct{ *Graph }

func (tiled) counts(shape []int, shares int) []int { return split.Even.Counts(shape, shares) }

func (g tiled) mapTo(t *Tensor, tile int) {
	if tile < 0 || tile >= g.target.Tiles {
		panic(fmt.Sprintf("tile: there is no tile %d among %d", tile, g.target.Tiles))
	}
	for b := range Blocks(t) {
		g.mapBlock(b, tile)
	}
}

// mapBlock gives a tile the elements of a block's first view.
func (g tiled) mapBlock(b Block, tile int) {
	b.eachRun(0, func(begin, end int) {
		g.grow(rangeBytes)
		b.Views[0].Variable.assign(Range{begin, end, tile})
	})
}

// leastLinearBytes is the smallest piece that a linear mapping gives a tile.
const leastLinearBytes = 128

func (g tiled) mapLinearly(t *Tensor) {
	for v := range t.Variables {
		grain := max(g.target.VectorBytes/v.elemSize, 1)
		grains, least := intmath.CeilDiv(v.size, grain), intmath.CeilDiv(leastLinearBytes, grain*v.elemSize)
		perTile := max(intmath.CeilDiv(grains, split.TilesOf(g).Count), intmath.CeilDiv(grains, max(grains/least, 1)))
		mapping := make([]Range, intmath.CeilDiv(grains, perTile))
		for i := range mapping {
			begin, end := split.Even.Bounds(grains, len(mapping), i)
			mapping[i] = Range{begin * grain, min(end*grain, v.size), split.NextTile(g)}
		}
		g.grow(len(mapping) * rangeBytes)
		v.replaceMapping(mapping)
	}
}

func (g tiled) mapLike(clone, t *Tensor) {
	if slices.ContainsFunc(t.parts, func(p part) bool { return p.repeats() }) {
		// Following a broadcast would pile all the repeats on the few tiles of the original.
		g.mapLinearly(clone)
		return
	}
	for b := range Blocks(clone, t) {
		mapping := b.Views[1].Variable.Mapping()
		b.ByRange(1, func(position int, piece Block) { g.mapBlock(piece, mapping[position].Tile) })
	}
}

func (tiled) needsMapping(t *Tensor) bool { return t.TileOf() == Unmapped }

func (tiled) addBlock(p pointwise, b Block) {
	mapping := b.Views[0].Variable.Mapping()
	b.ByRange(0, func(position int, piece Block) { p.add(mapping[position].Tile, piece) })
}

// TileOf returns the tile of t's first element, or [Unmapped].
func (t *Tensor) TileOf() int {
	if t.Len() == 0 {
		return Unmapped
	}
	first := t.Box(make([]int, len(t.shape)), slices.Repeat([]int{1}, len(t.shape))).parts[0]
	return first.variable.Mapping()[first.variable.RangeOf(first.offset)].Tile
}

// Clone returns a new temporary variable of any type that has t's shape, its
// order in memory without the gaps, and its mapping, but on the present chip.
// Elements that t repeats become distinct.
func (g *Graph) Clone(name string, dtype tensor.DType, t *Tensor) *Tensor {
	if len(t.parts) > maxParts {
		return g.Linear(name, dtype, t.shape...)
	}
	clone, factors := newTensor(dtype, nil, t.shape)
	if dtype == t.dtype {
		clone.metadata = t.metadata
	}
	v, offset := newVariable(g.variableName(name), t.Len(), dtype.Size()), 0
	v.chip = g.chip
	for _, p := range t.parts {
		for i, f := range p.factors {
			factors = appendFactor(factors, factor{f.dim, f.size, p.compactStride(i)})
		}
		clone.parts = append(clone.parts, part{v, offset, p.origin, factors})
		offset, factors = offset+volume(factors), nil
	}
	g.strategy.mapLike(clone, t)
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
