package grid

import (
	"iter"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// Bounds is a box: the indexes [Begin[d], End[d]) of each dimension d.
type Bounds struct {
	Begin, End []int
}

// Len returns the number of elements in the box.
func (b Bounds) Len() int {
	n := 1
	for d, begin := range b.Begin {
		n *= b.End[d] - begin
	}
	return n
}

// Split returns the counts that cut a shape into at most n partitions, as
// [tile.PartitionBounds] does. None is empty, and each is contiguous in row-major order.
func Split(shape []int, n int) []int {
	counts := make([]int, len(shape))
	for d, size := range shape {
		counts[d] = 1
		if size > 0 && n > 1 {
			counts[d] = intmath.CeilDiv(size, intmath.CeilDiv(size, n))
		}
		n /= max(size, 1)
	}
	return counts
}

// Partitions yields the partitions of a shape, numbered in row-major order.
func Partitions(shape, counts []int) iter.Seq2[int, Bounds] {
	return func(yield func(int, Bounds) bool) {
		rank := len(shape)
		for i := range intmath.Product(counts) {
			bounds := make([]int, 2*rank)
			for d, rest := rank-1, i; d >= 0; d, rest = d-1, rest/counts[d] {
				bounds[d], bounds[rank+d] = tile.PartitionBounds(shape[d], counts[d], rest%counts[d])
			}
			if !yield(i, Bounds{bounds[:rank:rank], bounds[rank:]}) {
				return
			}
		}
	}
}

// ExceedsDevice reports whether some bytes are more than all the tiles hold. Work
// on so many is better left in one piece, to be refused, than cut without end.
func ExceedsDevice(target *tile.Target, bytes int) bool {
	return !target.IsHost() && bytes > target.Tiles*target.TileBytes
}
