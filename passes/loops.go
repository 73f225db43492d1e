package passes

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// steadyShapes takes what changes at every step of a loop, or of a caller's loop
// of runs, out of the keys of programs: a slice's position, and a growing tensor's length.
func (r *run) steadyShapes(g *ir.Graph) {
	forBodies(g, func(body *ir.Graph) { r.sweep(body, collectPieces, moveWindow) })
	if r.ScarceMemory {
		r.sweep(g, collectPieces)
	} else {
		r.sweep(g, collectPieces, moveWindow)
	}
}

// maxWindowStep bounds the waste of a window, which copies all that it spans before it steps through it.
const maxWindowStep = 4

// moveWindow decomposes a Slice whose starts depend on data.
func moveWindow(e *editor, n *ir.Node) bool {
	if _, ok := n.Op.(*ops.Slice); !ok || output(n) == nil || !dependsOnData(n.Inputs[1].Info) {
		return false
	}
	axes, steps, ok := sliceAxes(n)
	if !ok || slices.Max(steps) > maxWindowStep || slices.Min(steps) < -maxWindowStep {
		return false
	}
	bounds := e.addN(n, &forms.SliceBounds{Axes: axes, Steps: steps}, 2, n.Inputs[:3:3]...)
	e.become(n, n, &forms.Window{Axes: axes, Steps: steps}, n.Inputs[0], bounds[0], bounds[1])
	return true
}

// dependsOnData reports whether a list has elements that are neither constants nor sizes.
func dependsOnData(list *ir.Info) bool {
	return list.Const == nil && (list.Elems == nil || slices.ContainsFunc(list.Elems, ir.Dim.IsUnknown))
}

// sliceAxes returns the axes and steps of a Slice, if they are constant and valid.
func sliceAxes(n *ir.Node) (axes, steps []int, ok bool) {
	list := cmp.Or(n.Input(3), n.Inputs[1]).Info
	length, ok := list.Shape.Len().Int()
	if !ok || !list.Ranked || length < 1 || length > ir.MaxElems {
		return nil, nil, false
	}
	axes, steps = make([]int, length), slices.Repeat([]int{1}, length)
	for i := range axes {
		axes[i] = i
	}
	return axes, steps, readInts(axes, n.Input(3)) && readInts(steps, n.Input(4)) && !slices.Contains(steps, 0)
}

// readInts fills a list from a constant, unless that is omitted. It declines
// numbers so large that arithmetic on them could overflow.
func readInts(list []int, v *ir.Value) bool {
	const largest = math.MaxInt32 >> 4
	if v == nil {
		return true
	}
	if v.Info.Const == nil || v.Info.Const.Len() != len(list) || infer.CheckIntegerList("", v.Info) != nil {
		return false
	}
	for i, n := range v.Info.Const.Int64s() {
		if n < -largest || n > largest {
			return false
		}
		list[i] = int(n)
	}
	return true
}

// collectPieces has a loop's body give only the new piece of each carried tensor that it does nothing with but extend.
func collectPieces(_ *editor, n *ir.Node) bool {
	op, loops := n.Op.(ops.Iterator)
	if !loops {
		return false
	}
	it, body := op.Ports(), op.Bodies()[0]
	appended, readers := map[int]ops.ScanAxis{}, countReaders(body)
	for i := range it.Carried {
		for _, front := range []bool{false, true} {
			x := extension{front: front}
			if x.trace(body, readers, body.Inputs[it.Input(i)], it.Result(i)) && x.concat != nil {
				x.detach()
				appended[i] = ops.ScanAxis{Axis: x.concat.Axis, Reverse: front}
				break
			}
		}
	}
	if len(appended) == 0 {
		return false
	}
	maps.Copy(appended, it.Appended)
	switch op := op.(type) {
	case *ops.Loop:
		n.Op = new(*op)
	case *ops.Scan:
		n.Op = new(*op)
	}
	n.Op.(ops.Iterator).Ports().Appended = appended
	return true
}

// countReaders counts input positions and graph outputs.
func countReaders(g *ir.Graph) map[*ir.Value]int {
	e := editor{readers: map[*ir.Value]int{}}
	e.retain(g.Outputs)
	for _, n := range g.Nodes {
		e.retain(n.Inputs)
	}
	return e.readers
}

// An extension is the way from a carried tensor to its next value, through Concats
// that all add at one end of one axis, and through Ifs whose branches do that or nothing.
type extension struct {
	front bool
	// concat is nil until one is met.
	concat *ops.Concat
	// edits leave the tensor out, from the start of the way onwards.
	edits []func()
}

// trace reports whether an output of a graph extends v, and nothing else reads v or the values between.
func (x *extension) trace(g *ir.Graph, readers map[*ir.Value]int, v *ir.Value, output int) bool {
	if readers[v] != 1 || v.Info.Kind != ir.KindTensor {
		return false
	}
	if g.Outputs[output] == v {
		// A Concat skips a tensor of this shape, whatever its own rank.
		nothing, err := tensor.Zeros(v.Info.DType, 0)
		x.edits = append(x.edits, func() { g.Outputs[output] = g.Constant("nothing", nothing) })
		return err == nil
	}
	var way []*ir.Node
	for next := g.Outputs[output]; next != v; next = endOf(next.Producer.Inputs, x.front) {
		if readers[next] != 1 || next.Producer == nil {
			return false
		}
		n := next.Producer
		way = append(way, n)
		if choice, ok := n.Op.(*ops.If); ok {
			if !x.traceBranches(choice, slices.Index(n.Inputs, v)-1, slices.Index(n.Outputs, next)) {
				return false
			}
			break
		}
		op, ok := n.Op.(*ops.Concat)
		if !ok || len(n.Inputs) < 2 || x.concat != nil && *op != *x.concat {
			return false
		}
		x.concat = op
	}
	x.edits = append(x.edits, func() { leaveOut(v, way) })
	return true
}

func (x *extension) traceBranches(op *ops.If, input, output int) bool {
	return input >= 0 && !slices.ContainsFunc(op.Bodies(), func(branch *ir.Graph) bool {
		return !x.trace(branch, countReaders(branch), branch.Inputs[input], output)
	})
}

func (x *extension) detach() {
	for _, edit := range x.edits {
		edit()
	}
}

// leaveOut takes v from the Concat that reads it, if one does, and describes afresh the nodes on the way, which are listed last first.
func leaveOut(v *ir.Value, way []*ir.Node) {
	for _, n := range slices.Backward(way) {
		if _, joins := n.Op.(*ops.Concat); joins {
			n.Inputs = slices.DeleteFunc(slices.Clone(n.Inputs), func(u *ir.Value) bool { return u == v })
		}
		if n.Infer() != nil {
			forget(n.Outputs)
		}
	}
}

// endOf returns the input of a Concat that the others extend, in front or behind.
func endOf(inputs []*ir.Value, front bool) *ir.Value {
	if front {
		return inputs[len(inputs)-1]
	}
	return inputs[0]
}
