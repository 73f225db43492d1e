package ir

import "slices"

// Differentiable is an Op with a gradient, which is made of other ops.
type Differentiable interface {
	Op
	// Gradient adds the nodes that take the gradients of a node's outputs to those of its inputs.
	// It is called only if some output has a gradient and some input wants one.
	Gradient(b *Backward) error
}

// Backward is one node on the way back from a loss. Its Inputs and Outputs may be read, but each
// that is stays in memory until then. The output of a Shape costs nothing.
type Backward struct {
	*Node
	// Graph takes the new nodes, and makes constants.
	Graph *Graph
	// Out has the gradient of each output, or nil if that is zero.
	Out []*Value
	// Wanted says which inputs need a gradient. Only floats do.
	Wanted []bool
	// In receives those gradients, each of its input's type and shape. Nil stands for zeros.
	In []*Value
	// Sum is what the other readers of the first input have contributed so far, or nil. A gradient
	// that changes few elements can add to it, put the total in In, and set Sum to nil.
	Sum *Value
}

// Apply appends a node, and returns its first output. It panics with the op's error, which becomes that of Gradient.
func (b *Backward) Apply(op Op, inputs ...*Value) *Value { return b.ApplyN(op, 1, inputs...)[0] }

// ApplyN is Apply for several outputs.
func (b *Backward) ApplyN(op Op, outputs int, inputs ...*Value) []*Value {
	name := b.Name + "/gradient"
	names := make([]string, outputs)
	for i := range names {
		names[i] = name + "." + op.Type().Name
	}
	n, err := b.Graph.NewNode(name, op, inputs, names...)
	if err != nil {
		panic(err)
	}
	n.Place = b.Place
	b.Graph.Nodes = append(b.Graph.Nodes, n)
	return slices.Clone(n.Outputs)
}
