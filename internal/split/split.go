// Package split cuts shapes into boxes, and deals them to a range of tiles.
package split

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// A Rule says how long the pieces of a dimension are.
type Rule uint8

const (
	// Even pieces differ in length by at most one.
	Even Rule = iota
	// LongerFirst is Even with all the longer pieces at the start.
	LongerFirst
	// RoundUp pieces have size/count rounded up, so the last ones may be short or empty.
	RoundUp
)

// Bounds returns the indexes [begin, end) of piece i of count.
func (r Rule) Bounds(size, count, i int) (begin, end int) {
	switch r {
	case LongerFirst:
		short, longer := size/count, size%count
		return i*short + min(i, longer), (i+1)*short + min(i+1, longer)
	case RoundUp:
		full := intmath.CeilDiv(size, count)
		return min(i*full, size), min((i+1)*full, size)
	}
	return intmath.Fraction(size, i, count), intmath.Fraction(size, i+1, count)
}

// Count returns the most pieces, from 1 to n, that leave none of a size empty.
func (r Rule) Count(size, n int) int {
	count := max(min(size, n), 1)
	if r == RoundUp && count > 1 {
		return intmath.CeilDiv(size, intmath.CeilDiv(size, count))
	}
	return count
}

// Counts cuts a shape, outermost dimension first, into at most n boxes that are each contiguous in row-major order.
//
//go:noinline
func (r Rule) Counts(shape []int, n int) []int {
	counts := make([]int, len(shape))
	for d, size := range shape {
		counts[d] = r.Count(size, n)
		n /= max(size, 1)
	}
	return counts
}

// Balanced is Even.Counts for boxes that n threads take as they become free. Where
// n boxes would leave much of their time idle, as for 33 rows on 64, it makes a few for each.
func Balanced(shape []int, n int) []int {
	const mostRounds, idleShare = 5, 1.0 / 6
	volume := 1.0
	for _, size := range shape {
		volume *= float64(max(size, 1))
	}
	var best []int
	least := math.Inf(1)
	for rounds := 1; rounds <= mostRounds && least*(1-idleShare) > volume/float64(n); rounds++ {
		counts := Even.Counts(shape, n*rounds)
		duration := float64(intmath.CeilDiv(intmath.Product(counts), n))
		for d, size := range shape {
			duration *= float64(intmath.CeilDiv(max(size, 1), counts[d]))
		}
		if duration < least {
			best, least = counts, duration
		}
	}
	return best
}

// Cut returns the grid with the counts of [Rule.Counts].
func (r Rule) Cut(shape []int, n int) Grid { return Grid{shape, r.Counts(shape, n), r} }

// A Grid is a shape whose dimension d is cut Counts[d] ways.
type Grid struct {
	Shape, Counts []int
	Rule          Rule
}

// Boxes yields the boxes, numbered in row-major order. Each overwrites the slices of the one before.
func (g Grid) Boxes(yield func(int, Box) bool) {
	rank := len(g.Shape)
	numbers := make([]int, 3*rank)
	b := Box{Begin: numbers[:rank:rank], End: numbers[rank : 2*rank : 2*rank], Index: numbers[2*rank:]}
	for i := range intmath.Product(g.Counts) {
		g.Seek(b, i)
		if !yield(i, b) {
			return
		}
	}
}

// Seek overwrites a box with that of a number.
func (g Grid) Seek(b Box, i int) {
	for d, count := range slices.Backward(g.Counts) {
		b.Index[d], i = i%count, i/count
		b.Begin[d], b.End[d] = g.Rule.Bounds(g.Shape[d], count, b.Index[d])
	}
}

// Deal visits each box with its tile. The tiles are evenly spaced over a range.
func (g Grid) Deal(tiles Tiles, visit func(tile int, b Box)) {
	boxes := intmath.Product(g.Counts)
	for i, b := range g.Boxes {
		visit(tiles.First+intmath.Fraction(tiles.Count, i, boxes), b)
	}
}

// A Box is the indexes [Begin[d], End[d]) of each dimension d.
type Box struct {
	Begin, End []int
	// Index is its position in a grid, if it is from one.
	Index []int
}

// Len returns the number of elements in the box.
func (b Box) Len() int {
	n := 1
	for d, begin := range b.Begin {
		n *= b.End[d] - begin
	}
	return n
}

// Sizes returns the box's size along each dimension.
func (b Box) Sizes() []int {
	sizes := make([]int, len(b.Begin))
	for d, begin := range b.Begin {
		sizes[d] = b.End[d] - begin
	}
	return sizes
}

// Clone returns a copy of the box's bounds.
//
//go:noinline
func (b Box) Clone() Box { return Box{Begin: slices.Clone(b.Begin), End: slices.Clone(b.End)} }
