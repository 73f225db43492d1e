package infer

import (
	"context"

	"github.com/inlay/inlay/ir"
)

// Values describes each value that a graph reads or computes, given its inputs, and leaves the graph as it is.
// A size that depends on data stays unknown. It is an error only if a node is sure to fail.
func Values(ctx context.Context, g *ir.Graph, inputs []*ir.Info) (map[*ir.Value]*ir.Info, error) {
	infos := make(map[*ir.Value]*ir.Info, len(inputs)+2*len(g.Nodes))
	for i, v := range g.Inputs {
		infos[v] = inputs[i]
	}
	describe := func(values []*ir.Value) []*ir.Info {
		list := make([]*ir.Info, len(values))
		for i, v := range values {
			if v != nil && infos[v] == nil {
				infos[v] = v.Info
			}
			list[i] = infos[v]
		}
		return list
	}
	for _, n := range g.Nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		out, _, err := ir.Infer(n.Op, describe(n.Inputs), len(n.Outputs))
		if err != nil {
			return nil, n.Blame(err)
		}
		for i, v := range n.Outputs {
			if v != nil {
				infos[v] = out[i]
			}
		}
	}
	describe(g.Outputs)
	return infos, nil
}
