package passes

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// chooseSignedness gives the codes that lie between QuantizeLinear and DequantizeLinear the type that
// this processor multiplies, by moving their zero points. It changes all or none, since an
// operator is fused only if its codes have one type.
func (r *run) chooseSignedness(g *ir.Graph) {
	from, to, shift := tensor.Int8, tensor.Uint8, 128.0
	if kernel.MultipliesSignedCodes {
		from, to, shift = to, from, -shift
	}
	retyped := r.privateCodes(g, from)
	if len(retyped) == 0 {
		return
	}
	r.sweep(g, func(e *editor, n *ir.Node) bool {
		if !retyped[n] {
			return false
		}
		zero, _ := scalar(n.Input(2))
		inputs := []*ir.Value{n.Inputs[0], n.Inputs[1], e.filled("zero", to, zero+shift)}
		if _, quantizes := n.Op.(*ops.QuantizeLinear); !quantizes {
			return e.become(n, n, n.Op, inputs...)
		}
		op := *n.Op.(*ops.QuantizeLinear)
		op.To = tensor.Undefined
		e.become(n, n, &op, inputs...)
		e.reinfer(n)
		return true
	})
}

// privateCodes returns the nodes that make and read codes of a type, other than constants,
// if they all quantise or dequantise by constant parameters, and the graph returns no such codes.
func (r *run) privateCodes(g *ir.Graph, dtype tensor.DType) map[*ir.Node]bool {
	nodes := map[*ir.Node]bool{}
	isCodes := func(v *ir.Value) bool { return v != nil && v.Info.DType == dtype && !v.IsConstant() }
	for _, n := range g.Nodes {
		r.visit(n)
		if _, quantizes := n.Op.(*ops.QuantizeLinear); quantizes && described(n) && isCodes(n.Outputs[0]) {
			_, nodes[n] = codingOf(n, n.Outputs[0])
		}
		for i, v := range n.Inputs {
			if !isCodes(v) {
				continue
			}
			if i > 0 || !nodes[v.Producer] || !described(n) {
				return nil
			}
			if source, _ := decoded(n.Outputs[0]); source != n {
				return nil
			}
			nodes[n] = true
		}
	}
	for _, v := range g.Outputs {
		if isCodes(v) {
			return nil
		}
	}
	return nodes
}
