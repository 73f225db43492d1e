package passes

import (
	"cmp"
	"math"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// decompose replaces the ops whose shapes depend on data. Each becomes a search that counts
// on the device, and a Slice to that count, so the program is cut for the count alone.
// It also replaces a Gradient by its backward pass.
func (r *run) decompose(g *ir.Graph) {
	r.sweep(g, func(e *editor, n *ir.Node) bool {
		var outputs []*ir.Value
		switch op := n.Op.(type) {
		case *ops.NonZero:
			x := n.Inputs[0]
			positions := e.positions(n, &forms.Positions{}, x)
			outputs = append(outputs, e.add(n, &forms.Coordinates{}, positions, e.add(n, &ops.Shape{End: math.MaxInt}, x)))
		case *ops.Compress:
			x, axis := e.searched(n, op.Axis, op.Flatten)
			positions := e.positions(n, &forms.Positions{Condition: true}, n.Inputs[1])
			outputs = append(outputs, e.add(n, &ops.Gather{Axis: axis}, x, positions))
		case *ops.Unique:
			outputs = e.unique(n, op)
		case *ops.Gradient:
			r.failure = cmp.Or(r.failure, n.Blame(attempt(func() error { return e.expandGradient(n, op.Bodies()[0]) })))
			return true
		default:
			return false
		}
		return e.replace(n, outputs)
	})
}

// searched returns the first input, flattened if the op says so, and the axis to search along.
func (e *editor) searched(n *ir.Node, axis int, flatten bool) (*ir.Value, int) {
	if !flatten {
		return n.Inputs[0], axis
	}
	return e.add(n, &ops.Reshape{}, n.Inputs[0], e.g.Constant("flat", tensor.Vector[int64](-1))), 0
}

// trim cuts a list to a count.
func (e *editor) trim(n *ir.Node, list, count *ir.Value) *ir.Value {
	return e.add(n, &ops.Slice{}, list, e.g.Constant("start", tensor.Vector[int64](0)), count)
}

func (e *editor) positions(n *ir.Node, search *forms.Positions, x *ir.Value) *ir.Value {
	found := e.addN(n, search, 2, x)
	return e.trim(n, found[1], found[0])
}

func (e *editor) unique(n *ir.Node, op *ops.Unique) []*ir.Value {
	x, axis := e.searched(n, op.Axis, op.Flatten)
	keys := x
	if op.Sorted && x.Info.DType == tensor.String {
		keys = e.add(n, &forms.StringRanks{}, x)
	}
	found := e.addN(n, &forms.Distinct{Axis: axis, Sorted: op.Sorted}, 4, keys)
	count, groups := found[0], found[2]
	firsts := e.trim(n, found[1], count)
	return []*ir.Value{e.add(n, &ops.Gather{Axis: axis}, x, firsts), firsts, groups, e.trim(n, found[3], count)}
}
