package passes

import (
	"cmp"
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

var errNoGradient = errors.New("it has no gradient, and lies between a trained tensor and the loss")

// A reversal is one backward pass through the nodes that a graph has so far.
type reversal struct {
	*run
	g *ir.Graph
	// xs are the inputs that are differentiated for.
	xs []*ir.Value
	// varying has the floats that depend on the xs, and needed what the results depend on.
	varying, needed map[*ir.Value]bool
	// gradients has the sum of the contributions so far.
	gradients map[*ir.Value]*ir.Value
	// obstacles has a node with no gradient that lies between a value and the results.
	obstacles map[*ir.Value]*ir.Node
}

func (r *run) newReversal(g *ir.Graph, xs []*ir.Value) *reversal {
	return &reversal{run: r, g: g, xs: xs, varying: varyingWith(g, xs),
		needed: map[*ir.Value]bool{}, gradients: map[*ir.Value]*ir.Value{}, obstacles: map[*ir.Value]*ir.Node{}}
}

// reverse goes back from the ys, whose gradients are the seeds or else ones, and returns those of the xs.
func (v *reversal) reverse(ys, seeds []*ir.Value) ([]*ir.Value, error) {
	forward := v.g.Nodes
	for i, y := range ys {
		if err := v.seed(y, seeds[i]); err != nil {
			return nil, err
		}
	}
	for _, n := range slices.Backward(forward) {
		v.visit(n)
		if err := v.step(n); err != nil {
			return nil, n.Blame(err)
		}
	}
	gradients := make([]*ir.Value, len(v.xs))
	for i, x := range v.xs {
		gradients[i] = v.gradients[x]
	}
	return gradients, nil
}

// checkReached names the node that leaves one of the xs without any gradient.
func (v *reversal) checkReached() error {
	for _, x := range v.xs {
		if n := v.obstacles[x]; n != nil && v.gradients[x] == nil {
			return n.Blame(errNoGradient)
		}
	}
	return nil
}

// mayBeFloat is true of a sequence of floats too, so that its operators are refused and not passed over.
func mayBeFloat(v *ir.Value) bool {
	return v.Info.Kind != ir.KindTensor || v.Info.DType == tensor.Undefined || v.Info.DType.IsFloat()
}

// varyingWith returns the floats that depend on some inputs.
func varyingWith(g *ir.Graph, xs []*ir.Value) map[*ir.Value]bool {
	varying := map[*ir.Value]bool{}
	for _, x := range xs {
		varying[x] = true
	}
	markVarying(g.Nodes, varying)
	return varying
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
		panic(notDifferentiable(like))
	}
	number, _ := tensor.FromFloat64s(like.Info.DType, []float64{x}) // it is a float
	return expandedLike(b, b.Graph.Constant(like.Name+"/number", number), like)
}

func notDifferentiable(v *ir.Value) error {
	return errors.Errorf("%q is %v, which cannot be differentiated", v.Name, v.Info)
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
func (v *reversal) step(n *ir.Node) error {
	if forms.ReadsOnlySizes(n) || !slices.ContainsFunc(n.Outputs, func(y *ir.Value) bool { return v.needed[y] }) {
		return nil
	}
	b := &ir.Backward{Node: n, Graph: v.g, Out: make([]*ir.Value, len(n.Outputs)), Wanted: make([]bool, len(n.Inputs)), In: make([]*ir.Value, len(n.Inputs))}
	var obstacle *ir.Node
	for i, y := range n.Outputs {
		b.Out[i], obstacle = v.gradients[y], cmp.Or(obstacle, v.obstacles[y])
	}
	rule, hasGradient := v.ruleFor(n.Op), cmp.Or(b.Out...) != nil
	if rule == nil && readsVarying(n, v.varying) {
		if hasGradient || givesCodes(n.Op) {
			return errNoGradient
		}
		obstacle = n
	}
	for i, x := range n.Inputs {
		if x != nil {
			v.needed[x], b.Wanted[i], v.obstacles[x] = true, v.varying[x], cmp.Or(obstacle, v.obstacles[x])
		}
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

// givesCodes reports whether an op's integers stand for the floats that it reads, as positions and conditions do not.
// To pass over it would drop a part of the gradient.
func givesCodes(op ir.Op) bool {
	switch op.(type) {
	case *ops.QuantizeLinear, *ops.DynamicQuantizeLinear:
		return true
	}
	return false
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
