// Package apart is the table of which axes each op treats apart. An op treats an axis of its first output
// apart if each index along it is computed in one way, from that index of some inputs and all of the others.
// The axis can then be cut anywhere, and the op run on each piece.
//
// Reshapes are left out. They keep the order of elements, so what they do to a cut depends on where it is.
package apart

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// What a piece of the output needs of an input, if not the matching piece along an axis.
const (
	// Whole is all of the input.
	Whole = -1 - iota
	// Table is Whole for an input of which little is read.
	Table
	// Shape is the shape of the piece, in the place of that of the first output.
	Shape
)

// Along says what a piece along an axis of the first output needs of each input: an axis of its own, [Whole], [Table] or [Shape].
// Each further output is cut along the one axis that shrinks with the piece, if there is one. An op that mixes the axis
// needs its inputs whole. Nothing is known of inputs beyond the list, which is nil for an op that the table lacks.
//
// The inputs must be concrete, with all the contents that the op needs. Types are matched exactly, so an op that embeds another is not taken for it.
func Along(op ir.Op, in []*ir.Info, out ir.Shape, axis int) []int {
	if axes := (query{in, out, axis}).other(op); axes != nil {
		return axes
	}
	return InLayers(op, in, out, axis)
}

// InLayers is [Along] for only the layers that networks spend their time in. For an op that broadcasts,
// a product or a normalisation, sizes may be symbols.
func InLayers(op ir.Op, in []*ir.Info, out ir.Shape, axis int) []int {
	return query{in, out, axis}.layer(op)
}

// CountsAcross reports whether an output after the first holds positions in the whole of an input.
func CountsAcross(n *ir.Node) bool {
	_, pools := n.Op.(*ops.MaxPool)
	return pools && len(n.Outputs) > 1 && n.Outputs[1] != nil
}

// A query has a node's inputs, the shape of its first output, and the axis of that which is to be cut.
type query struct {
	in   []*ir.Info
	out  ir.Shape
	axis int
}

func (q query) omits(input int) bool { return input < 0 || input >= len(q.in) || q.in[input] == nil }

//go:noinline
func (q query) isScalar(input int) bool { return q.omits(input) || q.in[input].Shape.Len().Is(1) }

// resolve counts an axis of the first input from the start.
func (q query) resolve(axis int) int {
	if axis < 0 {
		return axis + q.in[0].Rank()
	}
	return axis
}

// fromEnd is 1 if the last axis is cut, 2 for the one before, and so on.
func (q query) fromEnd() int { return len(q.out) - q.axis }

// taking lists the first inputs. The rest are whole.
//
//go:noinline
func (q query) taking(first ...int) []int {
	axes := slices.Repeat([]int{Whole}, max(len(q.in), len(first)))
	copy(axes, first)
	return axes
}

// first cuts the first input like the output.
//
//go:noinline
func (q query) first() []int { return q.taking(q.axis) }

// all cuts every input like the output.
//
//go:noinline
func (q query) all() []int { return slices.Repeat([]int{q.axis}, len(q.in)) }

// unless is for an op that mixes some axes.
//
//go:noinline
func (q query) unless(mixes bool, axes []int) []int {
	if mixes {
		return q.taking()
	}
	return axes
}

// across is for an op that mixes one axis of its first input.
//
//go:noinline
func (q query) across(mixed int, axes []int) []int { return q.unless(q.resolve(mixed) == q.axis, axes) }

// knownIf is for an op of which the table has only some cases.
func knownIf(holds bool, axes []int) []int {
	if !holds {
		return nil
	}
	return axes
}

// bySample is for an op whose first axis counts samples.
//
//go:noinline
func (q query) bySample(first ...int) []int { return knownIf(q.axis == 0, q.taking(first...)) }

// aligned is for an input that broadcasts, and has the axis so far from its end.
//
//go:noinline
func (q query) aligned(input, fromEnd int) int {
	if q.omits(input) {
		return Whole
	}
	axis := q.in[input].Rank() - fromEnd
	if axis < 0 || q.in[input].Shape[axis].Is(1) {
		return Whole
	}
	return axis
}

//go:noinline
func (q query) broadcastOf(input int) int { return q.aligned(input, q.fromEnd()) }

//go:noinline
func (q query) broadcast() []int {
	axes := make([]int, len(q.in))
	for i := range axes {
		axes[i] = q.broadcastOf(i)
	}
	return axes
}
