package conv

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// The functions here go between the shapes that callers use and those of this package.

// withField returns a shape whose field has all three dimensions.
func withField(field []int, before, after []int) []int {
	shape := append(make([]int, 0, rank), before...)
	for range fieldDims - len(field) {
		shape = append(shape, 1)
	}
	return append(append(shape, field...), after...)
}

// activationsIn takes [batch, channels, field...] to six dimensions.
func activationsIn(g *tile.Graph, t *tile.Tensor, groups, channels int) *tile.Tensor {
	shape := t.Shape()
	return reshape(g, t.MoveDim(1, t.Rank()-1), withField(shape[2:], shape[:1], []int{groups, channels})...)
}

// activationsOut undoes activationsIn. It returns false if no view can.
func activationsOut(t *tile.Tensor, shape []int) (*tile.Tensor, bool) {
	t, ok := t.Reshape(slices.Concat(shape[:1], shape[2:], shape[1:2])...)
	if !ok {
		return nil, false
	}
	return t.MoveDim(t.Rank()-1, 1), true
}

// weightsIn takes [output channels, input channels, kernel...] to six dimensions.
func weightsIn(g *tile.Graph, t *tile.Tensor, groups, channels int) *tile.Tensor {
	shape := t.Shape()
	return reshape(g, t, withField(shape[2:], []int{groups, channels, shape[1]}, nil)...).Transpose(3, 4, 5, 2, 0, 1)
}

// weightsOut undoes weightsIn. It returns false if no view can.
func weightsOut(t *tile.Tensor, shape []int) (*tile.Tensor, bool) {
	return t.Transpose(4, 5, 3, 0, 1, 2).Reshape(shape...)
}

// reshape is [tile.Graph.Reshape] for an operand that may be absent.
func reshape(g *tile.Graph, t *tile.Tensor, shape ...int) *tile.Tensor {
	if t == nil {
		return nil
	}
	return g.Reshape(t, shape...)
}

// truncate cuts the spatial dimensions of an operand, which follow its first two.
func truncate(t *tile.Tensor, dims []Dim, of func(Dim) Transform) *tile.Tensor {
	for i, d := range dims {
		if cut := of(d).Truncation; both(cut) > 0 {
			t = t.Slice(2+i, cut[0], t.Dim(2+i)-cut[1])
		}
	}
	return t
}

// untruncate surrounds a new operand with the elements that truncate drops.
func untruncate(g *tile.Graph, name string, t *tile.Tensor, dims []Dim, of func(Dim) Transform) *tile.Tensor {
	for i, d := range dims {
		if cut := of(d).Truncation; both(cut) > 0 {
			shape := slices.Clone(t.Shape())
			shape[2+i] = both(cut)
			unused := g.Linear(name, t.DType(), shape...)
			t = tile.Concat(2+i, unused.Slice(2+i, 0, cut[0]), t, unused.Slice(2+i, cut[0], both(cut)))
		}
	}
	return t
}

func inputTransform(d Dim) Transform { return d.InputTransform }

func kernelTransform(d Dim) Transform { return d.KernelTransform }
