package passes

import (
	"maps"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// steadyShapes takes what changes at every step of a loop, or of a caller's loop
// of runs, out of the keys of programs: a slice's position, and a growing tensor's length.
func (r *run) steadyShapes(g *ir.Graph) { r.sweep(g, collectPieces, undescribed, moveWindow) }

// moveWindow decomposes a Slice whose starts depend on data.
func moveWindow(e *editor, n *ir.Node) bool {
	if _, ok := n.Op.(*ops.Slice); !ok || !dependsOnData(n.Inputs[1].Info) {
		return false
	}
	axes, steps, ok := sliceAxes(n)
	if !ok {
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

// sliceAxes returns the axes and steps of a Slice, if they are constant and it is sure to be valid.
func sliceAxes(n *ir.Node) (axes, steps []int, ok bool) {
	length, ok := n.Inputs[1].Info.Shape.Len().Int()
	rank := n.Inputs[0].Info.Rank()
	if !ok || length < 1 || length > min(rank, ir.MaxElems) || !n.Inputs[2].Info.Shape.Len().Is(length) {
		return nil, nil, false
	}
	if _, _, err := ir.Infer(n.Op, infos(n.Inputs), 1); err != nil {
		return nil, nil, false
	}
	axes, steps = make([]int, length), slices.Repeat([]int{1}, length)
	for i := range axes {
		axes[i] = i
	}
	if !readInts(axes, n.Input(3)) || !readInts(steps, n.Input(4)) {
		return nil, nil, false
	}
	axes, err := infer.Axes(axes, rank)
	return axes, steps, err == nil
}

// readInts fills a list from a constant, unless that is omitted. It declines
// numbers so large that arithmetic on them could overflow.
func readInts(list []int, v *ir.Value) bool {
	const largest = math.MaxInt32 >> 4
	if v == nil {
		return true
	}
	if v.Info.Const == nil {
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
func collectPieces(e *editor, n *ir.Node) bool {
	op, loops := n.Op.(ops.Iterator)
	if !loops {
		return false
	}
	it, body := op.Ports(), op.Bodies()[0]
	appended, readers := map[int]ops.ScanAxis{}, countReaders(body)
	for i := range it.Carried {
		if along, ok := detach(body.Inputs[it.Input(i)], body.Outputs[it.Result(i)], readers); ok {
			appended[i] = along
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
	e.reinfer(n)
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

// detach takes a value out of the Concats that lead from it to next, if they only add at one end of one axis.
func detach(v, next *ir.Value, readers map[*ir.Value]int) (ops.ScanAxis, bool) {
	for _, front := range []bool{false, true} {
		chain := concatsBetween(v, next, front, readers)
		if chain == nil {
			continue
		}
		innermost := chain[len(chain)-1]
		innermost.Inputs = slices.DeleteFunc(slices.Clone(innermost.Inputs), func(u *ir.Value) bool { return u == v })
		for _, n := range slices.Backward(chain) {
			if n.Infer() != nil {
				forget(n.Outputs)
			}
		}
		return ops.ScanAxis{Axis: innermost.Op.(*ops.Concat).Axis, Reverse: front}, true
	}
	return ops.ScanAxis{}, false
}

// concatsBetween lists such Concats, last first. It returns nil if anything else reads v or what they give.
func concatsBetween(v, next *ir.Value, front bool, readers map[*ir.Value]int) (chain []*ir.Node) {
	for ; readers[next] == 1 && next != v; next = endOf(next.Producer.Inputs, front) {
		op, ok := opOf[*ops.Concat](next.Producer)
		if !ok || len(next.Producer.Inputs) < 2 || chain != nil && *op != *chain[0].Op.(*ops.Concat) {
			return nil
		}
		chain = append(chain, next.Producer)
	}
	if readers[next] != 1 {
		return nil
	}
	return chain
}

// endOf returns the input of a Concat that the others extend, in front or behind.
func endOf(inputs []*ir.Value, front bool) *ir.Value {
	if front {
		return inputs[len(inputs)-1]
	}
	return inputs[0]
}
