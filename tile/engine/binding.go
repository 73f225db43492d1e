package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// A binding says how a vertex gets an operand. One that lies on other tiles, or not as the vertex requires, is copied to a temporary.
type binding struct {
	// view has the strides that the vertex sees. Its variable is nil for a
	// temporary, and its offset is then in bytes within the tile's block.
	view  tile.Strided
	bytes int
	// staged is what a temporary stands for: the connection without its repeats.
	staged *tile.Tensor
	// source describes it, if it is plain. The strides of dimensions of size 1 mean nothing.
	source tile.Strided
	// copyIn and copyOut say whether the temporary is filled from staged, and written back to it.
	copyIn, copyOut bool
}

func (b *binding) isTemporary() bool { return b.view.Variable == nil }

// bindingBytes is about what a binding refers to: its strides, and its part of a gather.
const bindingBytes = 96

// bind uses an operand where it lies if its layout will do, and the vertex can
// reach its elements from first to last. The caller gives a temporary its offset.
func bind(connection *tile.Connection, reaches func(v *tile.Variable, first, last int) bool) binding {
	t := connection.Tensor
	if t == nil {
		return binding{bytes: connection.ScratchBytes}
	}
	if t.Len() == 0 {
		return binding{view: tile.Strided{Strides: denseStrides(t.Shape(), t.Shape())}}
	}
	view, plain := t.Strided()
	if plain && satisfies(connection.Layout, t, view.Strides) {
		reach := 0
		for d, size := range t.Shape() {
			reach += (size - 1) * view.Strides[d]
		}
		if reaches(view.Variable, view.Offset, view.Offset+reach) {
			return binding{view: view, bytes: (reach + 1) * t.DType().Size()}
		}
	}
	staged := t
	if plain && connection.Layout != tile.Dense {
		staged = withoutRepeats(t, view.Strides, connection.Layout)
	}
	return binding{
		view: tile.Strided{Strides: denseStrides(staged.Shape(), t.Shape())}, bytes: staged.Len() * t.DType().Size(),
		staged: staged, source: view, copyIn: connection.Access&tile.Read != 0, copyOut: connection.Access&tile.Write != 0,
	}
}

func satisfies(layout tile.Layout, t *tile.Tensor, strides []int) bool {
	switch layout {
	case tile.Dense:
		return t.IsContiguous()
	case tile.Rows:
		return len(strides) == 0 || strides[len(strides)-1] == 1
	}
	return true
}

// withoutRepeats cuts broadcast dimensions down to one index, where the layout allows stride 0.
func withoutRepeats(t *tile.Tensor, strides []int, layout tile.Layout) *tile.Tensor {
	for d, stride := range strides {
		if stride == 0 && (layout == tile.AnyStrides || d < len(strides)-1) {
			t = t.Slice(d, 0, 1)
		}
	}
	return t
}

// denseStrides returns the strides that show a row-major array of one shape broadcast to another.
func denseStrides(stored, shown []int) []int {
	strides, stride := make([]int, len(stored)), 1
	for d, size := range slices.Backward(stored) {
		if size == shown[d] {
			strides[d] = stride
		}
		stride *= size
	}
	return strides
}
