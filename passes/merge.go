package passes

import (
	"reflect"
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// maxComparedBytes is the size up to which constants are told apart by their contents.
const maxComparedBytes = 512

// maxCompared is how many of the latest nodes with its key a node is compared with, which keeps the pass linear.
const maxCompared = 16

// nodeKey is equal for equal nodes, and seldom for others.
type nodeKey struct {
	op     ir.OpType
	inputs [3]*ir.Value
	elems  string
}

type constantKey struct{ typeAndShape, data string }

type merger struct {
	nodes     map[nodeKey][]*ir.Node
	constants map[constantKey]*ir.Value
}

// mergeDuplicates computes once what several nodes compute alike.
func (r *run) mergeDuplicates(g *ir.Graph) {
	m := merger{map[nodeKey][]*ir.Node{}, map[constantKey]*ir.Value{}}
	r.sweep(g, m.shareConstants, m.shareNode)
}

// shareConstants makes n read the first of equal small constants, since exporters write one for each use.
func (m merger) shareConstants(e *editor, n *ir.Node) bool {
	for i, v := range n.Inputs {
		if v == nil || !v.IsConstant() || v.Sparse || v.Info.DType == tensor.String || len(v.Info.Const.Bytes()) > maxComparedBytes {
			continue
		}
		key := constantKey{v.Info.String(), string(v.Info.Const.Bytes())}
		if m.constants[key] == nil {
			m.constants[key] = v
		}
		n.Inputs[i] = m.constants[key]
		e.readers[v]--
		e.readers[n.Inputs[i]]++
	}
	return false
}

func (m merger) shareNode(e *editor, n *ir.Node) bool {
	if !repeatable(n.Op) || output(n) == nil {
		return false
	}
	key := nodeKey{op: n.Op.Type(), elems: ir.Shape(output(n).Info.Elems).String()}
	copy(key.inputs[:], n.Inputs)
	for _, first := range m.nodes[key] {
		covers := slices.EqualFunc(first.Outputs, n.Outputs, func(a, b *ir.Value) bool { return a != nil || b == nil })
		if !covers || e.removed[first] || areApart(first, n) || !slices.Equal(first.Inputs, n.Inputs) || !reflect.DeepEqual(first.Op, n.Op) {
			continue
		}
		for i, v := range n.Outputs {
			if v != nil {
				e.forward(v, first.Outputs[i])
			}
		}
		return true
	}
	alike := append(m.nodes[key], n)
	m.nodes[key] = alike[max(len(alike)-maxCompared, 0):]
	return false
}
