package datafile

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// maxRank is NumPy's limit.
const maxRank = 64

// reshape gives t the declared shape, where there is one natural way to. It never moves an element.
func (r *reader) reshape(t *tensor.Tensor, info *ir.Info) (*tensor.Tensor, error) {
	if !info.Ranked || fits(t.Shape(), info.Shape) {
		return t, nil
	}
	shape, ways := addOnes(t.Shape(), info.Shape)
	if ways == 0 {
		shape, ways = unflatten(t.Shape(), info.Shape)
	}
	if ways == 0 {
		return nil, errors.Errorf("the data has shape %v, but the model wants %v", t.Shape(), info.Shape)
	}
	if ways > 1 {
		return nil, errors.Errorf("shape %v can become the model's %v in more than one way; give the data with all %d dimensions",
			t.Shape(), info.Shape, info.Rank())
	}
	if t.Len() != 1 {
		r.notef("reshaped %v to %v", t.Shape(), shape)
	}
	return t.Reshape(shape...)
}

func allows(d ir.Dim, size int) bool {
	n, fixed := d.Int()
	return !fixed || n == size
}

func fits(shape []int, want ir.Shape) bool { return slices.EqualFunc(want, shape, allows) }

func withoutOnes(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
}

// addOnes fits shape to want by adding and dropping dimensions of size 1. It
// returns one result and the number of ways, where 2 stands for any more.
func addOnes(shape []int, want ir.Shape) ([]int, int) {
	if missing := len(want) - len(shape); missing > 0 {
		// By NumPy's custom, and that of batches, missing dimensions are the leading ones.
		if padded := append(slices.Repeat([]int{1}, missing), shape...); fits(padded, want) {
			return padded, 1
		}
	}
	sizes := withoutOnes(shape)
	// ways[j] counts the ways to spread sizes[:j] over the dimensions seen so far, and found[j] is one.
	ways, found := make([]int, len(sizes)+1), make([][]int, len(sizes)+1)
	ways[0] = 1
	for _, d := range want {
		for j := len(sizes); j >= 0; j-- {
			if allows(d, 1) {
				found[j] = append(found[j], 1)
			} else {
				ways[j] = 0
			}
			if j > 0 && ways[j-1] > 0 && allows(d, sizes[j-1]) {
				ways[j] = min(2, ways[j]+ways[j-1])
				found[j] = append(slices.Clone(found[j-1]), sizes[j-1])
			}
		}
	}
	return found[len(sizes)], ways[len(sizes)]
}

// unflatten fits a flat list to a whole input, or each row of a table to one item of a batch.
func unflatten(shape []int, want ir.Shape) ([]int, int) {
	sizes := withoutOnes(shape)
	if len(want) == 0 || len(sizes) == 0 || len(sizes) > 2 {
		return nil, 0
	}
	item, fixed := want[1:].Ints()
	if !fixed {
		return nil, 0
	}
	batch, flat := sizes[0], want[1:].Len()
	if len(sizes) == 1 {
		batch = 1
		if n, fixed := want[0].Int(); fixed {
			batch, flat = n, want.Len()
		}
	}
	if !allows(want[0], batch) || !flat.Is(sizes[len(sizes)-1]) {
		return nil, 0
	}
	return append([]int{batch}, item...), 1
}
