package passes

import (
	"slices"
	"strconv"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// specialiseBodies tells each body, outermost first, what is certain of its
// inputs, and puts the branch that is sure to be taken in the place of an If.
func (r *run) specialiseBodies(g *ir.Graph) { r.sweep(g, specialiseNode) }

func specialiseNode(e *editor, n *ir.Node) bool {
	op, nests := n.Op.(ops.Caller)
	if !nests {
		return false
	}
	inputs, err := op.BodyInputs(infos(n.Inputs))
	if err != nil {
		return false // the fault comes back if the node is ever run
	}
	for _, body := range op.Bodies() {
		describeInputs(body, inputs, n)
		e.specialiseBodies(body)
	}
	if choice, ok := op.(*ops.If); ok {
		if taken, known := choice.Branch(n.Inputs[0].Info); known {
			return e.inline(n, op.Bodies()[taken], n.Inputs[1:])
		}
	}
	e.reinfer(n)
	return false
}

// describeInputs also gives the body its own constant for each input that is
// one, which can then be folded and packed like any weight.
func describeInputs(body *ir.Graph, inputs []*ir.Info, caller *ir.Node) {
	constants := map[*ir.Value]*ir.Value{}
	for i, v := range body.Inputs {
		info := inputs[i]
		if info.Const != nil {
			constants[v] = body.Constant(v.Name, info.Const)
			constants[v].Sparse = slices.ContainsFunc(caller.Inputs, func(u *ir.Value) bool { return u != nil && u.Info == info && u.Sparse })
			info = info.Type()
		}
		// A declared type fills a gap, but a carried value that is declared optional may come back bare.
		if info.Kind != ir.KindUnknown || v.Info.Kind == ir.KindOptional {
			v.Info = withFreshSymbols(v.Name, info)
		}
	}
	for _, n := range body.Nodes {
		for i, v := range n.Inputs {
			if constants[v] != nil {
				n.Inputs[i] = constants[v]
			}
		}
		if n.Infer() != nil {
			forget(n.Outputs)
		}
	}
}

func withFreshSymbols(name string, info *ir.Info) *ir.Info {
	if !slices.ContainsFunc(info.Shape, ir.Dim.IsUnknown) {
		return info
	}
	shape := slices.Clone(info.Shape)
	for axis, d := range shape {
		if d.IsUnknown() {
			shape[axis] = ir.Symbol("?" + name + "." + strconv.Itoa(axis))
		}
	}
	return ir.TensorInfo(info.DType, shape)
}

// forget keeps the rules away from a node that is invalid, and may never run.
func forget(values []*ir.Value) {
	for _, v := range values {
		if v != nil {
			v.Info = &ir.Info{}
		}
	}
}

// inline puts a copy of a body, on the given arguments, in the place of the current node.
func (e *editor) inline(current *ir.Node, body *ir.Graph, arguments []*ir.Value) bool {
	copies := map[*ir.Value]*ir.Value{}
	for i, v := range body.Inputs {
		copies[v] = arguments[i]
	}
	first := len(e.nodes)
	for _, n := range body.Nodes {
		copied := copyNode(e.g, copies, n)
		e.retain(copied.Inputs)
		e.nodes = append(e.nodes, copied)
	}
	e.replace(current, copyValues(e.g, copies, body.Outputs, nil))
	for _, n := range e.nodes[first:] {
		e.removeIfUnread(n, nil)
	}
	return true
}

// copyNode returns a node like n for another graph, with new outputs.
func copyNode(to *ir.Graph, copies map[*ir.Value]*ir.Value, n *ir.Node) *ir.Node {
	copied := &ir.Node{Name: n.Name, Op: n.Op, Merged: n.Merged, LayoutFrom: n.LayoutFrom, Inputs: copyValues(to, copies, n.Inputs, nil)}
	copied.Outputs = copyValues(to, copies, n.Outputs, copied)
	return copied
}

// copyValues returns what stands for each value in another graph, making those that copies lacks.
func copyValues(to *ir.Graph, copies map[*ir.Value]*ir.Value, values []*ir.Value, producer *ir.Node) []*ir.Value {
	copied := make([]*ir.Value, len(values))
	for i, v := range values {
		if v != nil && copies[v] == nil {
			copies[v] = to.NewValue(v.Name, v.Info)
			copies[v].Producer, copies[v].Sparse = producer, v.Sparse
		}
		copied[i] = copies[v]
	}
	return copied
}
