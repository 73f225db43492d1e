// Package grid sizes the vertices of a compute set, and gives each a box of a
// shape. It serves the work that [tile.Graph.Spread] cannot express, in which a
// vertex's operands are not all the same box.
package grid

import (
	"math"

	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tile"
)

// Shares is [tile.Target.Shares] for the tiles that g uses.
func Shares(g *tile.Graph, cycles float64) int {
	target := *g.Target()
	target.Tiles = split.TilesOf(g).Count
	return target.Shares(int(min(cycles, math.MaxInt/2)))
}

// Counts says how many ways to cut each dimension of a shape for some shares. The host may get a few boxes for each.
func Counts(target *tile.Target, shape []int, shares int) []int {
	if target.IsHost() {
		return split.Balanced(shape, shares)
	}
	return split.Even.Counts(shape, shares)
}

// Budget returns the bytes in a fraction of a tile's memory. The host sets no limit.
func Budget(target *tile.Target, fraction int) int {
	if target.IsHost() {
		return math.MaxInt
	}
	return target.TileBytes / fraction
}

// Fits reports whether a vertex can have operands of so many bytes, and leave its tile room for the rest.
func Fits(target *tile.Target, bytes int) bool { return bytes <= Budget(target, 4) }

// ExceedsTiles reports whether some bytes are more than all of g's tiles hold. Work
// on so many is better left in one piece, to be refused, than cut without end.
func ExceedsTiles(g *tile.Graph, bytes int) bool {
	return float64(bytes) > float64(split.TilesOf(g).Count)*float64(Budget(g.Target(), 1))
}

// Box is one vertex's share of a shape. Its slices are valid only during the visit.
type Box struct {
	split.Box
	graph *tile.Graph
	set   *tile.ComputeSet
	tile  int
}

// Each appends a compute set, and visits the boxes that come of cutting dimension d evenly, counts[d] ways.
func Each(g *tile.Graph, name string, shape, counts []int, visit func(b *Box)) {
	b := &Box{graph: g, set: g.Compute(name)}
	split.Grid{Shape: shape, Counts: counts}.Deal(split.TilesOf(g), func(on int, box split.Box) {
		g.Tick(len(shape))
		b.Box, b.tile = box, on
		visit(b)
	})
}

// Add gives the box its vertex, which does some items of work. What it writes is mapped to its tile.
func (b *Box) Add(work tile.Work, items int, connections ...tile.Connection) {
	for _, c := range connections {
		if c.Tensor != nil && c.Access == tile.Write {
			b.graph.Map(c.Tensor, b.tile)
		}
	}
	b.set.Add(b.tile, &codelet{work, items}, connections...)
}

// Of returns the box of a tensor, which may be nil.
func (b *Box) Of(t *tile.Tensor) *tile.Tensor {
	if t == nil {
		return nil
	}
	return t.Box(b.Begin, b.End)
}

type codelet struct {
	work  tile.Work
	items int
}

func (c *codelet) Run(operands []tile.Operand) error { return c.work.Run(operands) }

func (c *codelet) Cycles(target *tile.Target, _ []tile.Operand) int {
	return target.VertexCycles(c.items, c.work.CyclesPerItem)
}
