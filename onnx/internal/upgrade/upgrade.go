// Package upgrade rewrites a node of any opset into the newest form of its
// operator, which is the only one that package ops knows.
package upgrade

import (
	"math"
	"slices"
	"strings"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Node is a node before its op is parsed.
type Node struct {
	Name string
	Type ir.OpType
	// Attributes is as in [opdef.Attributes]. The map may be changed, but not the values in it.
	Attributes map[string]any
	// Inputs has nil for an omitted one. Captured is the outer values that its bodies read.
	Inputs, Captured []*ir.Value
	// DeclaredResults is what its body declares of its outputs.
	DeclaredResults []*ir.Info
	// Outputs has "" for an omitted one.
	Outputs []string
}

// Graph takes the nodes that an upgrade makes.
type Graph interface {
	Constant(name string, t *tensor.Tensor) *ir.Value
	// Add appends a node, and returns a value or nil for each of its outputs.
	Add(n *Node) ([]*ir.Value, error)
}

// Newest returns the last opset known, for the domains whose operators have versions.
func Newest(domain string) (opset int, versioned bool) {
	opset, versioned = map[string]int{"": 27, opdef.ML: 5, opdef.Training: 1}[domain]
	return opset, versioned
}

// A step brings operators from the opsets before `until` to the form that they took there.
type step struct {
	until int
	types []ir.OpType
	apply func(*rewrite)
}

// removed is the `until` of an operator that has no newest form, and becomes others.
const removed = math.MaxInt

func standard(names string) (types []ir.OpType) {
	for name := range strings.FieldsSeq(names) {
		types = append(types, opdef.Standard(name))
	}
	return types
}

// Replaces reports whether t is an operator that upgrades turn into others.
func Replaces(t ir.OpType) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.until == removed && slices.Contains(s.types, t) })
}

// Replaced lists the operators that [Replaces] accepts, some more than once.
func Replaced() []ir.OpType {
	var types []ir.OpType
	for _, s := range steps {
		if s.until == removed {
			types = append(types, s.types...)
		}
	}
	return types
}

// Add adds to g the nodes that mean what n means in the given opset of its
// domain, and returns n's outputs. It changes n.
func Add(g Graph, n *Node, opset int) ([]*ir.Value, error) {
	r := &rewrite{Node: n, graph: g, opset: opset}
	listed := len(n.Outputs)
	for _, s := range steps {
		if r.err == nil && opset < s.until && slices.Contains(s.types, n.Type) {
			s.apply(r)
		}
	}
	outputs := make([]*ir.Value, max(listed, len(n.Outputs)))
	copy(outputs, r.add(n))
	for _, finish := range slices.Backward(r.finishers) {
		finish(outputs)
	}
	return outputs, r.err
}
