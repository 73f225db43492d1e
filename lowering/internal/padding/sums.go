package padding

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tile"
)

// This file has the ops that combine the elements along an axis. Its padding is first given a value that changes nothing.

func everyAxis(int) bool { return true }

// filled returns an input with a value in the padding of some axes.
func filled(n lengths.Node, input int, value float64, along func(axis int) bool) *tile.Tensor {
	t, copied := n.In(input), false
	for axis, size := range n.TrueIn[input].Shape {
		if !lengths.Varies(size) || !along(axis) {
			continue
		}
		if !copied {
			t, copied = n.Graph.Duplicate("filled", t), true
		}
		ragged.Fill(n.Graph, t, axis, n.Length(size), nil, n.Scalar(t.DType(), value))
	}
	return t
}

// growFilled applies the node's op, with a value in the padding of some axes of its first input.
func growFilled(value float64, axes ...int) func(n lengths.Node) {
	return func(n lengths.Node) {
		x := filled(n, 0, value, func(axis int) bool { return slices.Contains(axes, axis) })
		inputs := []*tile.Tensor{x, n.In(1)}
		n.SetOut(0, n.Apply(n.Node.Op, inputs[:len(n.InInfo)]...))
	}
}

func (n *node) reduce(op *ops.Reduce) bool {
	axes := op.Axes(n.in)
	if !slices.ContainsFunc(axes, func(axis int) bool { return lengths.Varies(n.in[0].Shape[axis]) }) {
		return true
	}
	isFloat := n.in[0].DType.IsFloat()
	switch {
	case slices.Contains([]string{"ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum"}, op.Name):
		n.grow = growFilled(0, axes...)
	case op.Name == "ReduceProd":
		n.grow = growFilled(1, axes...)
	case op.Name == "ReduceMax" && isFloat:
		n.grow = growFilled(math.Inf(-1), axes...)
	case op.Name == "ReduceMin" && isFloat:
		n.grow = growFilled(math.Inf(1), axes...)
	}
	return n.grow != nil
}

func (n *node) softmax(axis int) bool {
	if axis = n.axis(axis); lengths.Varies(n.in[0].Shape[axis]) {
		n.grow = growFilled(math.Inf(-1), axis)
	}
	return true
}

func (n *node) product() bool {
	a, b, out := n.in[0].Shape, n.in[1].Shape, n.out[0].Shape
	if len(a) < 2 || len(b) < 2 || !a[len(a)-1].Equal(b[len(b)-2]) {
		return false
	}
	if batch := out[:len(out)-2]; !broadcastsTo(a[:len(a)-2], batch) || !broadcastsTo(b[:len(b)-2], batch) {
		return false
	}
	if slices.ContainsFunc(n.in[forms.BiasInput:], func(info *ir.Info) bool { return info != nil && !broadcastsTo(info.Shape, out) }) {
		return false
	}
	if lengths.Varies(a[len(a)-1]) {
		n.grow = growProduct
	}
	return true
}

// growProduct clears the padding of both operands, since zero times NaN is NaN.
func growProduct(n lengths.Node) {
	inputs := make([]*tile.Tensor, len(n.InInfo))
	for i := range inputs {
		if i < forms.BiasInput {
			inner := n.InInfo[i].Rank() - 1 - i
			inputs[i] = filled(n, i, 0, func(axis int) bool { return axis == inner })
		} else {
			inputs[i] = n.In(i)
		}
	}
	n.SetOut(0, n.Apply(n.Node.Op, inputs...))
}
