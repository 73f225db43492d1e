package passes

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// computeOnlyTakenRows moves each Gather of one row of a matrix ahead of the nodes that work row by row for it alone.
// A classifier reads one token, so its encoder's last layer then goes forth and back for only that one, from the attention on.
// The nodes are changed and not replaced, so that they keep their places.
func (r *run) computeOnlyTakenRows(g *ir.Graph) {
	h := rowHoist{g: g, readers: map[*ir.Value]int{}, before: map[*ir.Node][]*ir.Node{}}
	for _, v := range g.Outputs {
		h.readers[v]++
	}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			h.readers[v]++
		}
	}
	for _, n := range g.Nodes {
		r.visit(n)
		if takesOneRow(n) {
			h.hoist(n)
		}
	}
	var nodes []*ir.Node
	for _, n := range g.Nodes {
		nodes = append(append(nodes, h.before[n]...), n)
	}
	g.Nodes = nodes
}

type rowHoist struct {
	g       *ir.Graph
	readers map[*ir.Value]int
	// before has the new Gathers that each node reads.
	before map[*ir.Node][]*ir.Node
}

func takesOneRow(n *ir.Node) bool {
	gather, ok := n.Op.(*ops.Gather)
	if !ok || !described(n) {
		return false
	}
	index, rank := n.Inputs[1].Info, n.Inputs[0].Info.Rank()
	return index.Const != nil && index.Rank() == 0 && rank >= 2 && (gather.Axis == -2 || gather.Axis == rank-2)
}

func (h *rowHoist) hoist(gather *ir.Node) {
	nodes, operands := h.servingOnly(gather)
	if len(nodes) == 0 {
		return
	}
	row, _ := gather.Inputs[1].Info.Const.Reshape(1) // it is a scalar
	index := h.g.Constant(gather.Inputs[1].Name, row)
	// Each node took these types before, and all its operands lose their other rows together, so no inference fails.
	for _, n := range slices.Backward(nodes) {
		for _, i := range operands[n] {
			if v := n.Inputs[i]; operands[v.Producer] == nil {
				taken, _ := h.g.NewNode(gather.Name, &ops.Gather{Axis: -2}, []*ir.Value{v, index}, v.Name+"/row")
				taken.Place, n.Inputs[i] = n.Place, taken.Outputs[0]
				h.before[n] = append(h.before[n], taken)
			}
		}
		_ = n.Infer()
	}
	gather.Op, gather.Inputs[1] = &ops.Squeeze{}, h.g.Constant(gather.Name+"/axis", tensor.Vector[int64](-2))
}

// servingOnly returns the nodes whose rows only lead to the same rows of a Gather's input, readers first, with the [rowOperands] of each.
func (h *rowHoist) servingOnly(gather *ir.Node) (nodes []*ir.Node, operands map[*ir.Node][]int) {
	operands = map[*ir.Node][]int{}
	reads := map[*ir.Value]int{}
	for pending := []*ir.Value{gather.Inputs[0]}; len(pending) > 0; pending = pending[1:] {
		v, n := pending[0], pending[0].Producer
		reads[v]++
		if n == nil || reads[v] < h.readers[v] || len(n.Outputs) > 1 || rowOperands(n) == nil {
			continue
		}
		nodes, operands[n] = append(nodes, n), rowOperands(n)
		for _, i := range operands[n] {
			pending = append(pending, n.Inputs[i])
		}
	}
	return nodes, operands
}
