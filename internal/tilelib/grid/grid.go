// Package grid cuts a shape into boxes, one for each vertex of a compute set. It
// serves the work that [tile.Graph.Spread] cannot express, in which a vertex's
// operands are not all the same box.
package grid

import (
	"cmp"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// Counts says how many ways to cut each dimension, outermost first, to get at most n boxes.
func Counts(shape []int, n int) []int {
	counts := make([]int, len(shape))
	for d, size := range shape {
		counts[d] = max(min(size, n), 1)
		n /= counts[d]
	}
	return counts
}

// Fits reports whether a vertex can have operands of so many bytes, and leave its tile room for the rest.
func Fits(target *tile.Target, bytes int) bool { return target.IsHost() || bytes <= target.TileBytes/4 }

// Box is one vertex's share of a shape. Its slices are valid only during the visit.
type Box struct {
	// Index is the box's position among the cuts of each dimension.
	Index, Begin, End []int

	graph *tile.Graph
	set   *tile.ComputeSet
	tile  int
}

// Each appends a compute set, and visits the boxes that come of cutting dimension d counts[d] ways.
func Each(g *tile.Graph, name string, shape, counts []int, visit func(b *Box)) {
	rank, boxes := len(shape), intmath.Product(counts)
	numbers := make([]int, 3*rank)
	b := &Box{numbers[:rank:rank], numbers[rank : 2*rank : 2*rank], numbers[2*rank:], g, g.Compute(name), 0}
	for i := range boxes {
		for d, rest := rank-1, i; d >= 0; d-- {
			b.Index[d], rest = rest%counts[d], rest/counts[d]
			b.Begin[d], b.End[d] = b.Index[d]*shape[d]/counts[d], (b.Index[d]+1)*shape[d]/counts[d]
		}
		b.tile = i * g.Target().Tiles / boxes
		visit(b)
	}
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

// MemoryOrder lists t's dimensions from the outermost in memory to the innermost,
// judging by its first corner. Those that only repeat elements come first.
func MemoryOrder(t *tile.Tensor) []int {
	order := make([]int, t.Rank())
	view, ok := t.Strided()
	if !ok {
		corner := make([]int, t.Rank())
		for d, size := range t.Shape() {
			corner[d] = min(size, 2)
		}
		view, ok = t.Box(order, corner).Strided()
	}
	for d := range order {
		order[d] = d
	}
	if ok {
		stride := func(d int) int { return cmp.Or(view.Strides[d], math.MaxInt) }
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(stride(b), stride(a)) })
	}
	return order
}

// Inverse returns the permutation that undoes another.
func Inverse(perm []int) []int {
	inverse := make([]int, len(perm))
	for to, from := range perm {
		inverse[from] = to
	}
	return inverse
}
