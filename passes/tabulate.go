package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// tabulate makes one table of operators that all start from the same 8-bit codes, as those of x*Sigmoid(x) do.
// The table is what the same operators give for every code, so no result changes.
func tabulate(e *editor, n *ir.Node) bool {
	operands := e.codeOperands(n)
	var codes *ir.Value
	// before has the node that each operand takes in, or nil.
	before := make([]*ir.Node, len(operands))
	for i, at := range operands {
		source := n.Inputs[at]
		if inner := e.sole(source); len(e.codeOperands(inner)) == 1 {
			before[i], source = inner, inner.Inputs[0]
		}
		if codes != nil && source != codes {
			return false
		}
		codes = source
	}
	if !slices.ContainsFunc(before, func(inner *ir.Node) bool { return inner != nil }) {
		return false
	}
	all := e.g.Constant("codes", everyCode(codes.Info.DType))
	inputs := slices.Clone(n.Inputs)
	for i, inner := range before {
		inputs[operands[i]] = all
		if inner != nil {
			inputs[operands[i]] = e.add(inner, inner.Op, slices.Concat([]*ir.Value{all}, inner.Inputs[1:])...)
		}
	}
	return e.become(n, n, &forms.LookUp{}, codes, e.add(n, n.Op, inputs...))
}

// codeOperands says which inputs are the codes of a node that maps them element by element, if its others are constant.
func (e *editor) codeOperands(n *ir.Node) (positions []int) {
	if n == nil || !described(n) {
		return nil
	}
	switch op := n.Op.(type) {
	case *forms.LookUp:
		positions = []int{0}
	case *forms.QLinear:
		positions = elementwiseOperands(&op.QLinear, len(n.Inputs))
	case *ops.QLinear:
		positions = elementwiseOperands(op, len(n.Inputs))
	}
	for i, v := range n.Inputs {
		if v != nil && !slices.Contains(positions, i) && !e.isStatic(v) {
			return nil
		}
	}
	return positions
}

func elementwiseOperands(op *ops.QLinear, inputs int) (positions []int) {
	const mostOperands = 2 // Where has a third, which is not codes
	operands, _ := op.Inputs(inputs)
	switch op.Float.(type) {
	case *ops.Identity, *ops.Elementwise:
		if len(operands) > mostOperands {
			return nil
		}
		for _, operand := range operands {
			positions = append(positions, operand.Codes)
		}
	}
	return positions
}

// everyCode lists the codes in the order of their bytes.
func everyCode(dtype tensor.DType) *tensor.Tensor {
	unsigned, signed := make([]uint8, 256), make([]int8, 256)
	for i := range unsigned {
		unsigned[i], signed[i] = uint8(i), int8(i)
	}
	if dtype == tensor.Int8 {
		return tensor.Vector(signed...)
	}
	return tensor.Vector(unsigned...)
}
