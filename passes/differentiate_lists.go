package passes

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// stackLists turns a list that a loop appends to, and that is then joined, into a scan output, which has a gradient.
// PyTorch exports torch.stack and torch.cat after a loop so. Lists that do not depend on the xs may
// have items of many shapes, and are left alone.
func (r *run) stackLists(g *ir.Graph, xs []*ir.Value) {
	varying, hasChanged := varyingWith(g, xs), false
	r.sweep(g, func(e *editor, n *ir.Node) bool {
		join, joins := n.Op.(*ops.ConcatFromSequence)
		isStacked := joins && varying[n.Inputs[0]] && e.stackList(n, join)
		hasChanged = hasChanged || isStacked
		return isStacked
	})
	if hasChanged {
		r.specialiseBodies(g) // later bodies learn the stack's sizes
	}
}

func (e *editor) stackList(n *ir.Node, join *ops.ConcatFromSequence) bool {
	list := n.Inputs[0]
	if list.Producer == nil || e.readers[list] != 1 || output(n) == nil {
		return false
	}
	loop, carried := list.Producer, slices.Index(list.Producer.Outputs, list)
	item := appendedItem(loop, carried)
	if item == nil || !item.Info.Ranked {
		return false
	}
	if join.NewAxis {
		return e.forward(n.Outputs[0], e.scanInstead(loop, carried, item, join.Axis))
	}
	axis, err := infer.Axis(join.Axis, item.Info.Rank())
	if err != nil {
		return false
	}
	stack := e.scanInstead(loop, carried, item, axis)
	sizes := func(start, end int) *ir.Value { return e.add(n, &ops.Shape{Start: start, End: end}, stack) }
	joined := e.add(n, &ops.Elementwise{Name: pointwise.Mul.Name}, sizes(axis, axis+1), sizes(axis+1, axis+2))
	shape := e.add(n, &ops.Concat{}, sizes(0, axis), joined, sizes(axis+2, math.MaxInt))
	return e.forward(n.Outputs[0], e.add(n, &ops.Reshape{AllowZero: true}, stack, shape))
}

// appendedItem returns what a Loop's body appends to a carried list, if that starts empty and the body does no more with it.
func appendedItem(loop *ir.Node, carried int) *ir.Value {
	op, isLoop := loop.Op.(*ops.Loop)
	if !isLoop || carried >= op.Carried || len(op.Appended) > 0 {
		return nil
	}
	body := op.Bodies()[0]
	start, before, after := loop.Inputs[op.Input(carried)], body.Inputs[op.Input(carried)], body.Outputs[op.Result(carried)]
	readers, insert := countReaders(body), after.Producer
	if start.Producer == nil || insert == nil || readers[before] != 1 || readers[after] != 1 {
		return nil
	}
	_, startsEmpty := start.Producer.Op.(*ops.SequenceEmpty)
	_, inserts := insert.Op.(*ops.SequenceInsert)
	if !startsEmpty || !inserts || insert.Inputs[0] != before || insert.Input(2) != nil {
		return nil
	}
	return insert.Inputs[1]
}

// scanInstead takes a carried value from a Loop, and returns a new output that stacks a value of its body.
func (e *editor) scanInstead(loop *ir.Node, carried int, item *ir.Value, axis int) *ir.Value {
	it := loop.Op.(*ops.Loop).Ports()
	body, input, result := it.Bodies()[0], it.Input(carried), it.Result(carried)
	e.release(loop.Inputs[input:input+1], nil)
	loop.Inputs = slices.Delete(loop.Inputs, input, input+1)
	loop.Outputs = slices.Delete(loop.Outputs, carried, carried+1)
	body.Inputs = slices.Delete(body.Inputs, input, input+1)
	body.Outputs = slices.Delete(body.Outputs, result, result+1)
	it.Carried--
	it.Declare(nil) // the results have moved
	stack := addScanOutput(e.g, loop, item, ops.ScanAxis{Axis: axis})
	e.prune(body)
	e.reinfer(loop)
	return stack
}
