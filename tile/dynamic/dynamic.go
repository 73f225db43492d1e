// Package dynamic reads and writes a window of a tensor at a position that is
// known only at run time.
//
// The window spans some axes from a start that an index tensor gives, and the
// other axes whole. The index has one element for each of those axes, in any
// shape and any integer type. A window that passes the end of an axis wraps to
// its beginning. A start outside the axis fails the run, and nothing is written.
//
// Tensors may have any layout, but on a simulated target those that the Create
// functions return stay where they are: the index travels to them.
package dynamic

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// Slice returns a copy of the window of t that has the given sizes along the axes.
func Slice(g *tile.Graph, t, index *tile.Tensor, axes, sizes []int) (*tile.Tensor, error) {
	slice, err := CreateSlice(g, "slice", t, axes, sizes)
	if err != nil {
		return nil, err
	}
	slice = slice.Squeeze(0)
	return slice, SliceInto(g, slice, t, index, axes)
}

// SliceInto is [Slice] with the result, and so the sizes, given.
func SliceInto(g *tile.Graph, slice, t, index *tile.Tensor, axes []int) error {
	if err := checkWritable(slice); err != nil {
		return err
	}
	return access{t: apartFrom(g, t, slice), slice: slice, index: apartFrom(g, index, slice), axes: axes}.add(g, "dynamic slice")
}

// Update overwrites a window of t with a slice of t's rank. On the host, if t is
// a plain strided array, it takes time in proportion to the window alone.
func Update(g *tile.Graph, t, index, slice *tile.Tensor, axes []int) error {
	return access{t: t, slice: slice, index: index, axes: axes, fold: combine.Replace}.write(g, "dynamic update")
}

// UpdateBatch is [Update] with a start of its own for each position of axis 0,
// which is not among the axes. The index holds those starts one after another.
func UpdateBatch(g *tile.Graph, t, index, slice *tile.Tensor, axes []int) error {
	if t.Rank() == 0 || slices.Contains(axes, 0) {
		return errors.Errorf("%v sliced along axes %v has no axis 0 left for the batch", t, axes)
	}
	return access{t: t, slice: slice, index: index, axes: axes, fold: combine.Replace, batched: true}.write(g, "dynamic update")
}

// Add is [Update], but adds the slice to the window.
func Add(g *tile.Graph, t, index, slice *tile.Tensor, axes []int) error {
	add, err := combine.Add.For(t.DType())
	if err != nil {
		return err
	}
	return access{t: t, slice: slice, index: index, axes: axes, fold: add}.write(g, "dynamic add")
}

// Zero clears every bit of the window of t that has the given sizes along the axes.
func Zero(g *tile.Graph, t, index *tile.Tensor, axes, sizes []int) error {
	shape, err := windowShape(t.Shape(), axes, sizes)
	if err != nil {
		return err
	}
	return access{t: t, shape: shape, index: index, axes: axes, fold: func(dst, _ []byte) { clear(dst) }}.write(g, "dynamic zero")
}

func (a access) write(g *tile.Graph, name string) error {
	if err := checkWritable(a.t); err != nil {
		return err
	}
	a.index = apartFrom(g, a.index, a.t)
	if a.slice != nil {
		a.slice = apartFrom(g, a.slice, a.t)
	}
	return a.add(g, name)
}

func checkWritable(t *tile.Tensor) error {
	if !t.IsWritable() {
		return errors.Errorf("%v cannot be written, since it is constant or repeats elements", t)
	}
	return nil
}

// apartFrom returns t, or a copy if writing the other tensor could change it.
func apartFrom(g *tile.Graph, t, written *tile.Tensor) *tile.Tensor {
	if t.SharesStorage(written) {
		return g.Duplicate("operand", t)
	}
	return t
}

func checkAxes(shape, axes []int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= len(shape) || slices.Contains(axes[:i], axis) {
			return errors.Errorf("axes %v must be distinct axes of shape %v", axes, shape)
		}
	}
	return nil
}

// withSizes returns a copy of shape with other sizes along the axes.
func withSizes(shape, axes, sizes []int) ([]int, error) {
	if err := checkAxes(shape, axes); err != nil {
		return nil, err
	}
	if len(sizes) != len(axes) || slices.ContainsFunc(sizes, func(size int) bool { return size < 0 }) {
		return nil, errors.Errorf("axes %v need as many sizes, none negative, but have %v", axes, sizes)
	}
	changed := slices.Clone(shape)
	for i, axis := range axes {
		changed[axis] = sizes[i]
	}
	return changed, nil
}

func windowShape(shape, axes, sizes []int) ([]int, error) {
	window, err := withSizes(shape, axes, sizes)
	if err != nil {
		return nil, err
	}
	return window, checkWindow(shape, window, axes)
}

func checkWindow(shape, window, axes []int) error {
	fits := len(window) == len(shape)
	for d := range shape {
		fits = fits && (window[d] == shape[d] || window[d] < shape[d] && slices.Contains(axes, d))
	}
	if !fits {
		return errors.Errorf("shape %v is no window of %v along axes %v", window, shape, axes)
	}
	return nil
}
