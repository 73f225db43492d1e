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

// Concat joins tensors of one type along their first axis, which is the only one in which they may differ.
func Concat(parts []*tensor.Tensor) *tensor.Tensor {
	shape := slices.Clone(parts[0].Shape())
	for _, t := range parts[1:] {
		shape[0] += t.Shape()[0]
	}
	joined, width, row := zeros(parts[0].DType(), shape), intmath.Product(shape[1:]), 0
	for _, t := range parts {
		for i := range t.Shape()[0] {
			move(joined, row, t, i, width)
			row++
		}
	}
	return joined
}

// Rows returns a copy of so many rows of t along its first axis.
func Rows(t *tensor.Tensor, first, count int) *tensor.Tensor {
	rows := make([]int, count)
	for i := range rows {
		rows[i] = first + i
	}
	return Take(t, 0, rows)
}
