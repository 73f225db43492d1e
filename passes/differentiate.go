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
	// Recompute keeps only checkpoints of the forward pass, and computes the rest again when it is needed.
	Recompute bool
}

// Differentiate appends the nodes of a backward pass to g, and returns a gradient for each of the
// inputs, or nil where none reaches it. g must not have been fused. A node with no gradient gives
// an *[ir.NodeError], if it lies between one of the inputs and the output.
func Differentiate(ctx context.Context, g *ir.Graph, d Derivative) (gradients []*ir.Value, err error) {
	backward.RegisterOpxs()
	r := newRun(Options{Context: ctx})
	stopped := r.pass("differentiate", func(g *ir.Graph) {
		r.inlineCalls(g)
		r.stackLists(g, d.For)
		// These have gradients that are cheaper, and more exact, than those of their parts.
		r.sweep(g, unfusable, recogniseAttention, recogniseGatedActivation, recogniseNormalization, fuseNormalizationAffine)
		r.computeOnlyTakenRows(g)
		forward := len(g.Nodes)
		gradients, err = r.differentiate(g, g.Nodes, []*ir.Value{g.Outputs[d.Of]}, []*ir.Value{d.Seed}, d.For)
		if err == nil && d.Recompute {
			r.recompute(g, forward, d.For)
		}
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
	markVarying(forward, v.varying)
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

func markVarying(nodes []*ir.Node, varying map[*ir.Value]bool) {
	for _, n := range nodes {
		if !readsVarying(n, varying) {
			continue
		}
		for _, y := range n.Outputs {
			if y != nil && mayBeFloat(y) {
				varying[y] = true
			}
		}
	}
}

func readsVarying(n *ir.Node, varying map[*ir.Value]bool) bool {
	return !forms.ReadsOnlySizes(n) && slices.ContainsFunc(n.Inputs, func(x *ir.Value) bool { return varying[x] })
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
			seed = filledLike(b, y, 1)
		}
		v.contribute(b, y, seed)
		return nil
	})
}

// filledLike returns a broadcast of a number in a value's type and shape. It fails as [ir.Backward.Apply] does.
func filledLike(b *ir.Backward, like *ir.Value, x float64) *ir.Value {
	if !like.Info.DType.IsFloat() || like.Info.Kind != ir.KindTensor {
		panic(errors.Errorf("%q is %v, which cannot be differentiated", like.Name, like.Info))
	}
	number, _ := tensor.FromFloat64s(like.Info.DType, []float64{x}) // it is a float
	return expandedLike(b, b.Graph.Constant(like.Name+"/number", number), like)
}

func expandedLike(b *ir.Backward, x, like *ir.Value) *ir.Value {
	return b.Apply(&ops.Expand{}, x, b.Apply(&ops.Shape{End: math.MaxInt}, like))
}

// ruleFor returns what adds the gradient of an op, or nil if it has none.
func (r *run) ruleFor(op ir.Op) func(*ir.Backward) error {
	switch op := op.(type) {
	case ir.Differentiable:
		return op.Gradient
	case *ops.If:
		return func(b *ir.Backward) error { return r.ifGradient(b, op) }
	case ops.Iterator:
		return func(b *ir.Backward) error { return r.loopGradient(b, op) }
	case *backward.SumTo:
		// It is met in a second derivative, and its package lies below that of Expand.
		return func(b *ir.Backward) error {
			b.In[0] = expandedLike(b, b.Out[0], b.Inputs[0])
			return nil
		}
	}
	return nil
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
	if !isNeeded || !readsVarying(n, v.varying) {
		return nil
	}
	for i, x := range n.Inputs {
		if x != nil {
			v.needed[x], b.Wanted[i] = true, v.varying[x]
		}
	}
	rule := v.ruleFor(n.Op)
	if rule == nil {
		return errors.New("it has no gradient, and lies between a trained tensor and the loss")
	}
	if !hasGradient {
		return nil
	}
	return attempt(func() error {
		b.Sum = v.gradients[n.Inputs[0]]
		if err := rule(b); err != nil {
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
