package survey

import (
	"bytes"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
)

// fixedBatch returns the rows that a graph's first input must have, or 0.
func fixedBatch(g *ir.Graph) int {
	if len(g.Inputs) == 0 || len(g.Inputs[0].Info.Shape) == 0 {
		return 0
	}
	if rows, isFixed := g.Inputs[0].Info.Shape[0].Int(); isFixed {
		return rows
	}
	return 0
}

// axesOfCopies returns the axes of the batch's size along which a term, a factor or a filler does not change.
// It does so whatever the role, since the user may choose to train it.
func (t *Tensor) axesOfCopies(batch int) (axes []int) {
	if batch < 2 || t.Role == Quantised || t.use != asFiller && t.use != asOperand {
		return nil
	}
	shape := t.Value.Shape()
	if isUniform(t.Value) {
		// Equal elements are no sign of copying, so only a class token's place and shape count.
		if t.use == asFiller && len(shape) == 3 && shape[0] == batch && shape[1] == 1 {
			return []int{0}
		}
		return nil
	}
	for axis, size := range shape {
		if size == batch && repeatsEvery(t.Value.Bytes(), intmath.Product(shape[axis+1:])*t.Value.DType().Size(), size) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// repeatsEvery reports whether each run of so many periods has one period over and over.
func repeatsEvery(data []byte, period, periods int) bool {
	for run := range slices.Chunk(data, period*periods) {
		if !bytes.Equal(run[period:], run[:len(run)-period]) {
			return false
		}
	}
	return true
}
