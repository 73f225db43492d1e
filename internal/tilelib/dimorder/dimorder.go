// Package dimorder finds the order in which a tensor's dimensions lie in memory.
package dimorder

import (
	"cmp"
	"math"
	"slices"

	"github.com/inlay/inlay/tile"
)

// Of lists t's dimensions from the outermost in memory to the innermost,
// judging by its first corner. Those that only repeat elements come first.
func Of(t *tile.Tensor) []int {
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
//
//go:noinline
func Inverse(perm []int) []int {
	inverse := make([]int, len(perm))
	for to, from := range perm {
		inverse[from] = to
	}
	return inverse
}
