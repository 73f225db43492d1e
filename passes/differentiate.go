package passes

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/ir"
)

// Derivative says what [Differentiate] is to work out.
type Derivative struct {
	// Of is the position of an output of the graph.
	Of int
	// Seed is an input of the graph that is the gradient of that output. Nil stands for ones.
	Seed *ir.Value
	// For lists inputs of the graph.
	For []*ir.Value
	// Recompute keeps only checkpoints of the forward pass, and computes the rest again when it is needed.
	Recompute bool
}

// Differentiate appends the nodes of a backward pass to g, and returns a gradient for each of the
// inputs, or nil where none reaches it. g must not have been fused. A node with no gradient gives
// an *[ir.NodeError], if it lies between one of the inputs and the output. One that only leads to
// positions or conditions needs none, unless that leaves the input with no gradient at all.
func Differentiate(ctx context.Context, g *ir.Graph, d Derivative) (gradients []*ir.Value, err error) {
	if err := d.check(g); err != nil {
		return nil, err
	}
	backward.RegisterOpxs()
	r := newRun(Options{Context: ctx})
	stopped := r.pass("differentiate", func(g *ir.Graph) {
		r.inlineCalls(g)
		r.stackLists(g, d.For)
		// These have gradients that are cheaper, and more exact, than those of their parts.
		r.sweep(g, unfusable, recogniseAttention, recogniseGatedActivation, recogniseNormalization, fuseNormalizationAffine)
		r.computeOnlyTakenRows(g)
		forward := len(g.Nodes)
		v := r.newReversal(g, d.For)
		if gradients, err = v.reverse([]*ir.Value{g.Outputs[d.Of]}, []*ir.Value{d.Seed}); err == nil {
			err = v.checkReached()
		}
		if err == nil && d.Recompute {
			r.recompute(g, forward, d.For)
		}
	}).Run(g)
	if stopped != nil {
		return nil, stopped
	}
	return gradients, err
}

func (d Derivative) check(g *ir.Graph) error {
	if d.Of < 0 || d.Of >= len(g.Outputs) {
		return errors.Errorf("the graph has no output %d", d.Of)
	}
	if y := g.Outputs[d.Of]; d.Seed != nil && !canDescribeOne(d.Seed.Info, y.Info) {
		return errors.Errorf("the seed is %v, but %q is %v", d.Seed.Info, y.Name, y.Info)
	}
	for _, x := range d.For {
		if !slices.Contains(g.Inputs, x) {
			return errors.New("a graph is differentiated only for its inputs")
		}
		if !mayBeFloat(x) {
			return notDifferentiable(x)
		}
	}
	return nil
}
