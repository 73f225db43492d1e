// Package passes holds the rewrites that run between reading a model and lowering it.
package passes

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Evaluator runs a graph that has no inputs, and returns its outputs. It may change the graph.
type Evaluator func(g *ir.Graph) ([]*tensor.Tensor, error)

// Option adjusts the passes of a [Table].
type Option func(*settings)

type settings struct {
	inPlaceOptions
	gains gainTest
}

// WithState ties graph inputs to graph outputs, by position. Such an input may be overwritten.
func WithState(outputOfInput map[int]int) Option {
	return func(o *settings) { o.state = outputOfInput }
}

// WithCopiedInputs says whether the device works on copies of the graph's inputs, which may then be overwritten.
func WithCopiedInputs(copied bool) Option {
	return func(o *settings) { o.copiedInputs = copied }
}

// WithRefusals reports each input that a node offered to overwrite, and why it may not.
func WithRefusals(report func(n *ir.Node, input int, reason string)) Option {
	return func(o *settings) { o.refused = report }
}

// WithGrouping turns on the pass that groups independent convolutions, wherever gains says that it may pay.
func WithGrouping(gains func(op *ops.MultiConv, in []*ir.Info) bool) Option {
	return func(o *settings) { o.gains = gains }
}

// Table returns the passes in the order in which they run. Each also rewrites the bodies of nodes.
func Table(eval Evaluator, options ...Option) []ir.Pass {
	s := settings{inPlaceOptions: inPlaceOptions{refused: func(*ir.Node, int, string) {}}}
	for _, option := range options {
		option(&s)
	}
	fold := everywhere("fold", func(g *ir.Graph) { foldConstants(g, eval) })
	shapes := everywhere("shapes", simplifyShapes)
	bodies := ir.Pass{Name: "bodies", Run: func(g *ir.Graph) error {
		specialiseBodies(g)
		return nil
	}}
	return []ir.Pass{
		everywhere("prune", prune),
		bodies,
		shapes,
		fold,
		bodies, // with the conditions and weights that folding settled
		shapes, // with the sizes that folding settled
		everywhere("merge", mergeDuplicates),
		everywhere("fuse", fuse),
		fold,   // the weights that fusions rescaled
		shapes, // the reshapes that fusions brought together
		everywhere("group", s.gains.groupConvolutions),
		{Name: "inplace", Run: s.inPlaceOptions.run},
	}
}

func everywhere(name string, rewrite func(*ir.Graph)) ir.Pass {
	return ir.Pass{Name: name, Run: func(g *ir.Graph) error {
		forBodies(g, rewrite)
		rewrite(g)
		return nil
	}}
}

// forBodies visits the graphs nested in g, innermost first.
func forBodies(g *ir.Graph, visit func(*ir.Graph)) {
	for _, n := range g.Nodes {
		if nester, ok := n.Op.(ir.Nester); ok {
			for _, body := range nester.Bodies() {
				forBodies(body, visit)
				visit(body)
			}
		}
	}
}

// prune removes the nodes that no graph output depends on.
func prune(g *ir.Graph) {
	sweep(g, func(e *editor, n *ir.Node) bool {
		e.removeIfUnread(n, nil)
		return false
	})
}

// repeatable reports whether equal inputs are sure to give equal outputs, soon.
// A body may hold a volatile op, or loop for ever.
func repeatable(op ir.Op) bool {
	_, nests := op.(ir.Nester)
	volatile, ok := op.(ir.Volatile)
	return !nests && !(ok && volatile.IsVolatile())
}
