package infer

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// CheckGraph checks what a program may get wrong in building a graph: that each value is defined before
// it is read, and that each node has as many inputs and outputs as its op takes. It infers nothing, so it is quick.
func CheckGraph(g *ir.Graph) error {
	defined := make(map[*ir.Value]bool, len(g.Inputs)+len(g.Nodes))
	for _, v := range g.Inputs {
		defined[v] = true
	}
	read := func(values []*ir.Value) error {
		for _, v := range values {
			if v != nil && !defined[v] && !v.IsConstant() {
				return errors.Errorf("value %q is read before it is defined: is its node among the graph's Nodes, in order?", v.Name)
			}
		}
		return nil
	}
	for _, n := range g.Nodes {
		if n == nil || n.Op == nil {
			return errors.New("a node has no op")
		}
		if err := cmp.Or(read(n.Inputs), opdef.CheckArity(n)); err != nil {
			return n.Blame(err)
		}
		for _, v := range n.Outputs {
			defined[v] = true
		}
	}
	if slices.Contains(g.Inputs, nil) || slices.Contains(g.Outputs, nil) {
		return errors.New("an input or output of the graph is nil")
	}
	return read(g.Outputs)
}
