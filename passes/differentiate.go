package passes

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Derivative says what [Differentiate] is to work out.
type Derivative struct {
	// Of is the position of an output of the graph.
	Of int
	// Seed is an input of the graph that is the gradient of that output. Nil stands for ones.
	Seed *ir.Value
	// For lists inputs of the graph.
	For []*ir.Value
}

// Differentiate appends the nodes of a backward pass to g, and returns a gradient for each of the
// inputs, or nil where none reaches it. g must not have been fused. A node with no gradient gives
// an *[ir.NodeError], if it lies between one of the inputs and the output.
func Differentiate(ctx context.Context, g *ir.Graph, d Derivative) (gradients []*ir.Value, err error) {
	backward.RegisterOpxs()
	r := newRun(Options{Context: ctx})
	stopped := r.pass("differentiate", func(g *ir.Graph) {
		// These have gradients that are cheaper, and more exact, than those of their parts.
		r.sweep(g, unfusable, recogniseAttention, recogniseGatedActivation, recogniseNormalization, fuseNormalizationAffine)
		gradients, err = r.differentiate(g, g.Nodes, []*ir.Value{g.Outputs[d.Of]}, []*ir.Value{d.Seed}, d.For)
	}).Run(g)
	if stopped != nil {
		return nil, stopped
	}
	return gradients, err
}

// A reversal is one backward pass through some nodes.
type reversal struct {
	*run
	g *ir.Graph
	// varying has the floats that depend on what is differentiated for, and needed what the results depend on.
	varying, needed map[*ir.Value]bool
	// gradients has the sum of the contributions so far.
	gradients map[*ir.Value]*ir.Value
}

// differentiate goes back through some of g's nodes from the ys, whose gradients are the seeds or else ones.
// The xs may be inner values, and are then taken to depend on nothing.
func (r *run) differentiate(g *ir.Graph, forward []*ir.Node, ys, seeds, xs []*ir.Value) ([]*ir.Value, error) {
	v := &reversal{run: r, g: g, varying: map[*ir.Value]bool{}, needed: map[*ir.Value]bool{}, gradients: map[*ir.Value]*ir.Value{}}
	sources := map[*ir.Value]bool{}
	for _, x := range xs {
		v.varying[x], sources[x] = true, true
	}
	for _, n := range forward {
		for _, y := range n.Outputs {
			if y != nil && mayBeFloat(y) && v.readsVarying(n) {
				v.varying[y] = true
			}
		}
	}
	for i, y := range ys {
		if err := v.seed(y, seeds[i]); err != nil {
			return nil, err
		}
	}
	for _, n := range slices.Backward(forward) {
		r.visit(n)
		if err := v.step(n, sources); err != nil {
			return nil, n.Blame(err)
		}
	}
	gradients := make([]*ir.Value, len(xs))
	for i, x := range xs {
		gradients[i] = v.gradients[x]
	}
	return gradients, nil
}

// mayBeFloat is true of a sequence of floats too, so that its operators are refused and not passed over.
func mayBeFloat(v *ir.Value) bool {
	return v.Info.Kind != ir.KindTensor || v.Info.DType == tensor.Undefined || v.Info.DType.IsFloat()
}

func (v *reversal) readsVarying(n *ir.Node) bool {
	return !forms.ReadsOnlySizes(n) && slices.ContainsFunc(n.Inputs, func(x *ir.Value) bool { return v.varying[x] })
}

func (v *reversal) seed(y, seed *ir.Value) error {
	v.needed[y] = true
	if !v.varying[y] {
		return nil
	}
	b := &ir.Backward{Node: &ir.Node{Name: y.Name}, Graph: v.g}
	if y.Producer != nil {
		b.Place = y.Producer.Place
	}
	return attempt(func() error {
		if seed == nil {
			one, err := tensor.FromFloat64s(y.Info.DType, []float64{1})
			if err != nil {
				return errors.Errorf("%q is %v, which cannot be differentiated", y.Name, y.Info)
			}
			seed = b.Apply(&ops.Expand{}, v.g.Constant(y.Name+"/seed", one), b.Apply(&ops.Shape{End: math.MaxInt}, y))
		}
		v.contribute(b, y, seed)
		return nil
	})
}

// step passes the gradients of a node's outputs on to its inputs.
func (v *reversal) step(n *ir.Node, sources map[*ir.Value]bool) error {
	b := &ir.Backward{Node: n, Graph: v.g, Out: make([]*ir.Value, len(n.Outputs)), Wanted: make([]bool, len(n.Inputs)), In: make([]*ir.Value, len(n.Inputs))}
	isNeeded, hasGradient := false, false
	for i, y := range n.Outputs {
		if v.needed[y] && !sources[y] {
			b.Out[i] = v.gradients[y]
			isNeeded, hasGradient = true, hasGradient || b.Out[i] != nil
		}
	}
	if !isNeeded || !v.readsVarying(n) {
		return nil
	}
	for i, x := range n.Inputs {
		if x != nil {
			v.needed[x], b.Wanted[i] = true, v.varying[x]
		}
	}
	op, isDifferentiable := n.Op.(ir.Differentiable)
	if !isDifferentiable {
		return errors.New("it has no gradient, and lies between a trained tensor and the loss")
	}
	if !hasGradient {
		return nil
	}
	return attempt(func() error {
		b.Sum = v.gradients[n.Inputs[0]]
		if err := op.Gradient(b); err != nil {
			return err
		}
		v.gradients[n.Inputs[0]] = b.Sum
		for i, gradient := range b.In {
			if gradient == nil || !b.Wanted[i] {
				continue
			}
			if !canDescribeOne(gradient.Info, n.Inputs[i].Info) {
				return errors.Errorf("the gradient of input %d is %v, not %v", i, gradient.Info, n.Inputs[i].Info)
			}
			v.contribute(b, n.Inputs[i], gradient)
		}
		return nil
	})
}

func canDescribeOne(a, b *ir.Info) bool {
	if !a.Ranked || !b.Ranked {
		return true
	}
	return a.DType == b.DType && slices.EqualFunc(a.Shape, b.Shape, func(x, y ir.Dim) bool { return !x.Differs(y) })
}

// contribute adds at once, so that only the sum so far is live.
func (v *reversal) contribute(b *ir.Backward, x, gradient *ir.Value) {
	if sum := v.gradients[x]; sum != nil {
		gradient = b.Apply(&ops.Elementwise{Name: pointwise.Add.Name}, gradient, sum)
	}
	v.gradients[x] = gradient
}

// attempt returns the error that [ir.Backward.Apply] panics with. An op may come from outside the module, so a crash is one too.
func attempt(build func() error) (err error) {
	defer func() {
		cause := recover()
		failure, isError := cause.(error)
		if _, crashed := cause.(runtime.Error); isError && !crashed {
			err = failure
		} else if cause != nil {
			err = errors.Errorf("panic in Gradient: %v", cause)
		}
	}()
	return build()
}
