// Package ir is the intermediate representation: a graph of ops over values
// whose sizes may be symbolic, with its verifier, text form and pass driver.
package ir

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/inlay/inlay/tensor"
)

// Value is a graph input, a constant or the output of a node.
type Value struct {
	// Name is unique in the graph.
	Name string
	Info *Info
	// Producer is nil for graph inputs and constants.
	Producer *Node
	// Sparse marks a constant that its file stored as a sparse tensor.
	Sparse bool
}

// IsConstant reports whether v is a weight or other constant of the graph.
func (v *Value) IsConstant() bool { return v.Producer == nil && v.Info.Const != nil }

// Node is one use of an op.
type Node struct {
	Name string
	Op   Op
	// Inputs and Outputs have nil for an omitted one.
	Inputs, Outputs []*Value
	// Merged names the other nodes of the model that this one took in.
	Merged []string
	// Overwrites is the input that the first output may be written over, or nil.
	Overwrites *Value
	// LayoutFrom hints that the input at a key is to be laid out like the input at its value.
	LayoutFrom map[int]int
	// Place is where the node is to run on several chips. Nil leaves that to the compiler.
	Place *Place
}

// Place is a chip, and a stage of a pipeline. Stages are numbered along the flow of data.
type Place struct {
	Chip, Stage int
}

// Unplaced is the chip or stage of a [Place] that does not give it. Nodes that point to one Place that gives neither are kept on one chip.
const Unplaced = -1

// Input returns input i, or nil if it is omitted.
func (n *Node) Input(i int) *Value {
	if i >= len(n.Inputs) {
		return nil
	}
	return n.Inputs[i]
}

// NodeError is an error that one node caused.
type NodeError struct {
	Node string
	Type OpType
	Err  error
}

func (e *NodeError) Error() string { return fmt.Sprintf("node %q (%v): %v", e.Node, e.Type, e.Err) }

func (e *NodeError) Unwrap() error { return e.Err }

// Blame attributes err to n. It returns nil for nil.
//
//go:noinline
func (n *Node) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &NodeError{Node: n.Name, Type: n.Op.Type(), Err: err}
}

// Graph is a computation. The zero value is an empty graph.
type Graph struct {
	Name string
	// Outputs are told apart by position: a rewrite may put any value there,
	// an input or a constant included, and one value may stand there twice.
	Inputs, Outputs []*Value
	// Nodes is in the order of execution.
	Nodes []*Node

	names map[string]int
}

// NewValue returns a value without a producer. If the name is taken, it gets a suffix.
func (g *Graph) NewValue(name string, info *Info) *Value {
	if g.names == nil {
		g.names = map[string]int{}
	}
	unique := name
	for g.names[unique] > 0 {
		g.names[name]++
		unique = name + "_" + strconv.Itoa(g.names[name])
	}
	g.names[unique] = 1
	return &Value{Name: unique, Info: info}
}

// AddInput appends a graph input. Sizes that are [Unknown] become symbols.
func (g *Graph) AddInput(name string, info *Info) *Value {
	v := g.NewValue(name, info)
	v.describe(info)
	g.Inputs = append(g.Inputs, v)
	return v
}

// Constant returns a value that holds t.
func (g *Graph) Constant(name string, t *tensor.Tensor) *Value { return g.NewValue(name, ConstInfo(t)) }

// NewNode returns a node with its outputs inferred, and leaves it to the caller
// to place it in Nodes. An empty name stands for an omitted output.
func (g *Graph) NewNode(name string, op Op, inputs []*Value, outputs ...string) (*Node, error) {
	n := &Node{Name: name, Op: op, Inputs: inputs, Outputs: make([]*Value, len(outputs))}
	for i, output := range outputs {
		if output != "" {
			n.Outputs[i] = g.NewValue(output, &Info{})
			n.Outputs[i].Producer = n
		}
	}
	return n, n.Infer()
}

func (n *Node) inputInfos() []*Info {
	in := make([]*Info, len(n.Inputs))
	for i, v := range n.Inputs {
		if v != nil {
			in[i] = v.Info
		}
	}
	return in
}

// Infer describes n's outputs afresh from its inputs.
func (n *Node) Infer() error {
	out, _, err := Infer(n.Op, n.inputInfos(), len(n.Outputs))
	if err != nil {
		return n.Blame(err)
	}
	for i, v := range n.Outputs {
		if v != nil {
			v.describe(out[i])
		}
	}
	return nil
}

// describe sets v's Info, giving each unknown size a symbol of its own so that
// values computed from v can be seen to share it.
func (v *Value) describe(info *Info) {
	v.Info = info
	if !slices.ContainsFunc(info.Shape, Dim.IsUnknown) {
		return
	}
	shape := slices.Clone(info.Shape)
	for axis, d := range shape {
		if d.IsUnknown() {
			shape[axis] = Symbol("?" + v.Name + "." + strconv.Itoa(axis))
		}
	}
	v.Info = TensorInfo(info.DType, shape)
}
