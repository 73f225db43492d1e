package batch

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// Take returns a copy of some rows of t, which lie along an axis.
func Take(t *tensor.Tensor, axis int, rows []int) *tensor.Tensor {
	shape, all := slices.Clone(t.Shape()), t.Shape()[axis]
	shape[axis] = len(rows)
	taken, width := zeros(t.DType(), shape), intmath.Product(shape[axis+1:])
	for run := range intmath.Product(shape[:axis]) {
		for i, row := range rows {
			move(taken, run*len(rows)+i, t, run*all+row, width)
		}
	}
	return taken
}

// Stack returns tensors of one type and shape as one, with a first dimension that numbers them.
func Stack(parts []*tensor.Tensor) *tensor.Tensor {
	stacked := zeros(parts[0].DType(), append([]int{len(parts)}, parts[0].Shape()...))
	for i, t := range parts {
		move(stacked, i, t, 0, t.Len())
	}
	return stacked
}
