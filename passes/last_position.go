package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/apart"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// hoistLastPosition moves a Slice for the last row of a matrix ahead of the operators that work row by row.
// A decoder then computes the logits of one token, however many it is fed.
func hoistLastPosition(e *editor, n *ir.Node) bool {
	if !takesLastRow(n) || rowOperands(e.sole(n.Inputs[0])) == nil {
		return false
	}
	return e.forward(n.Outputs[0], e.lastRow(n, n.Inputs[0], longestHoist))
}

// longestHoist is more operators than lie between a decoder's last attention and its logits.
const longestHoist = 32

func takesLastRow(n *ir.Node) bool {
	if _, ok := n.Op.(*ops.Slice); !ok || n.Input(3) == nil || n.Input(4) != nil && !isScalar(n.Inputs[4], 1) {
		return false
	}
	end, _ := scalar(n.Inputs[2])
	axis := n.Inputs[3]
	rank := n.Inputs[0].Info.Rank()
	// A positive axis would name another in an operand of lower rank.
	return rank >= 2 && isScalar(n.Inputs[1], -1) && end >= ir.MaxSymbol && isScalar(axis, -2)
}

// lastRow returns what the slice would make of v.
func (e *editor) lastRow(slice *ir.Node, v *ir.Value, depth int) *ir.Value {
	producer := e.sole(v)
	operands := rowOperands(producer)
	if operands == nil || depth == 0 {
		return e.add(slice, slice.Op, slices.Concat([]*ir.Value{v}, slice.Inputs[1:])...)
	}
	inputs := slices.Clone(producer.Inputs)
	for _, i := range operands {
		inputs[i] = e.lastRow(slice, inputs[i], depth-1)
	}
	return e.add(producer, producer.Op, inputs...)
}

// rowOperands lists the inputs whose rows give the rows of a node's output, one for one. It is nil
// for a node that is nil, or that mixes rows.
func rowOperands(n *ir.Node) (operands []int) {
	if n == nil || !described(n) || n.Outputs[0].Info.Rank() < 2 || !precedesLogits(n.Op) {
		return nil
	}
	in, out := infos(n.Inputs), n.Outputs[0].Info.Shape
	rows := len(out) - 2
	for i, axis := range apart.InLayers(n.Op, in, out, rows) {
		if axis < 0 {
			continue
		}
		// Rows that may not broadcast must still be found out.
		if axis != in[i].Rank()-2 || !in[i].Shape[axis].Equal(out[rows]) {
			return nil
		}
		operands = append(operands, i)
	}
	return operands
}

// precedesLogits finds the ops that follow a decoder's last attention.
func precedesLogits(op ir.Op) bool {
	switch op.(type) {
	case *ops.Elementwise, *ops.Cast, *ops.MatMul, *ops.MatMulNBits, *ops.LayerNormalization, *ops.RMSNormalization:
		return true
	}
	return false
}
