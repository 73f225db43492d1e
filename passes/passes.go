// Package passes holds the rewrites that run between reading a model and lowering it.
package passes

import (
	"context"
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Options fit the passes to a device. Package devicex fills them in: see devicex.Rewrite.
type Options struct {
	// Context, if not nil, ends a pass once it is done. The graph is then left half rewritten.
	Context context.Context
	// Evaluate runs a graph that has no inputs, and returns its outputs. It may
	// change the graph. If it is nil, constants are not folded.
	Evaluate func(g *ir.Graph) ([]*tensor.Tensor, error)
	// State ties graph inputs to graph outputs, by position. Such an input may be overwritten.
	State map[int]int
	// CopiedInputs says that the device works on copies of the graph's inputs, which may then be overwritten.
	CopiedInputs bool
	// ScarceMemory says that, outside a body, a copy is worse than compiling again.
	ScarceMemory bool
	// Float32Arithmetic says that the device computes float16 and bfloat16 in float32, and that
	// its products read weights of those types beside an operand of float32.
	Float32Arithmetic bool
	// Float16 converts the weights and arithmetic of float32 to float16.
	Float16 bool
	// Warn, if not nil, is told of what an option could not be applied to.
	Warn func(warning string)
	// MayGain reports whether the members of a MultiConv, on these inputs, may be
	// cheaper together than apart. If it is nil, convolutions are not grouped.
	MayGain func(op *ops.MultiConv, in []*ir.Info) bool
	// Threads is how many goroutines may pack weights. 0 is one.
	Threads int
	// Release, if not nil, is told of a weight's bytes once they have been packed. Several goroutines may call it at once.
	Release func(data []byte)

	// refused, if not nil, is told of each input that a node offered to overwrite, and why it may not.
	refused func(n *ir.Node, input int, reason string)
}

// Table returns the standard passes, for [ir.RunPasses]. Each also rewrites the bodies of nodes.
func Table(o Options) []ir.Pass {
	r := newRun(o)
	fold := r.pass("fold", r.fold)
	shapes := r.everywhere("shapes", r.simplifyShapes)
	bodies := r.pass("bodies", r.specialiseBodies)
	conversion := []ir.Pass{r.pass("float16", r.toFloat16)}
	if o.Float16 {
		// Fusions see the constants that the file has, and chains then take in the casts.
		conversion = append(conversion, r.everywhere("fuse", r.fuseChains), fold)
	}
	return slices.Concat([]ir.Pass{
		r.everywhere("prune", r.prune),
		bodies,
		r.everywhere("decompose", r.decompose),
		shapes,
		fold,
		bodies, // with the conditions and weights that folding settled
		shapes, // with the sizes that folding settled
		r.everywhere("merge", r.mergeDuplicates),
		r.pass("loops", r.steadyShapes),
		r.pass("pack", r.pack),
		r.everywhere("widen", r.widen),
		r.everywhere("fuse", r.fuse),
		fold, // the weights that fusions rescaled
	}, conversion, []ir.Pass{
		r.everywhere("narrow", r.narrow),
		shapes, // the reshapes that fusions brought together
		r.everywhere("group", r.groupConvolutions),
		r.pass("inplace", r.inPlace),
		// A file's placement, padding to a capacity, the cutting of a batch and the search for creators are part of lowering.
		// They stand here so that they can be disabled by name.
		{Name: "place", Run: func(*ir.Graph) error { return nil }},
		{Name: "capacity", Run: func(*ir.Graph) error { return nil }},
		{Name: "pieces", Run: func(*ir.Graph) error { return nil }},
		{Name: "layout", Run: func(*ir.Graph) error { return nil }},
	})
}

// Names lists the passes in the order in which they first run.
func Names() []string {
	var names []string
	for _, pass := range Table(Options{}) {
		if !slices.Contains(names, pass.Name) {
			names = append(names, pass.Name)
		}
	}
	return names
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
func (r *run) prune(g *ir.Graph) {
	r.sweep(g, func(e *editor, n *ir.Node) bool {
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
