package passes

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file has the gradients of the ops with bodies. A Call is inlined. The gradient of an If
// or of a loop is another, whose body computes what it needs of the forward one again.

func inlineCall(e *editor, n *ir.Node) bool {
	op, isCall := n.Op.(*ops.Call)
	return isCall && e.inline(n, op.Bodies()[0], n.Inputs)
}

func (r *run) inlineCalls(g *ir.Graph) {
	forBodies(g, func(body *ir.Graph) { r.sweep(body, inlineCall) })
	r.sweep(g, inlineCall)
}

// reverseBody makes a copy of some forward nodes give the gradients of the xs instead.
func (r *run) reverseBody(body *ir.Graph, ys, seeds, xs []*ir.Value) error {
	gradients, err := r.newReversal(body, xs).reverse(ys, seeds)
	if err != nil {
		return err
	}
	return r.giveGradients(body, xs, gradients)
}

// giveGradients makes them a body's outputs, with zeros for those that are nil.
func (r *run) giveGradients(body *ir.Graph, xs, gradients []*ir.Value) error {
	for i, x := range xs {
		if gradients[i] == nil {
			gradients[i] = filledLike(&ir.Backward{Node: &ir.Node{Name: x.Name}, Graph: body}, x, 0)
		}
	}
	body.Outputs = gradients
	r.prune(body)
	return checkRepeatable(body)
}

// checkRepeatable refuses a body that would not compute what it did in the forward pass.
func checkRepeatable(body *ir.Graph) (err error) {
	check := func(g *ir.Graph) {
		for _, n := range g.Nodes {
			if drawsAnew(n) {
				err = n.Blame(errors.New("the backward pass computes it again, and it would draw other random numbers: give it a seed, or draw them outside"))
			}
		}
	}
	forBodies(body, check)
	check(body)
	return err
}

func drawsAnew(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case *ops.Random:
		return !op.HasSeed
	case *ops.Bernoulli:
		return !op.HasSeed
	case *ops.Multinomial:
		return !op.HasSeed
	case *ops.Dropout:
		return op.MayTrain && !op.HasSeed && (n.Inputs[2].Info.Const == nil || n.Inputs[2].Info.Const.Int64s()[0] != 0)
	case ir.Volatile:
		return op.IsVolatile()
	}
	return false
}

// copyBody copies the bodies within it too. The prefix keeps the nodes' names, after which unknown sizes come to be named, apart from those outside.
func copyBody(body *ir.Graph, prefix string) *ir.Graph {
	g, copies := &ir.Graph{Name: body.Name}, map[*ir.Value]*ir.Value{}
	g.Inputs = copyValues(g, copies, body.Inputs, nil)
	for _, n := range body.Nodes {
		copied := copyNode(g, copies, n)
		copied.Name = prefix + n.Name
		if op, nests := n.Op.(ops.Caller); nests {
			bodies := slices.Clone(op.Bodies())
			for i, inner := range bodies {
				bodies[i] = copyBody(inner, "")
			}
			if copied.Op = ops.WithBodies(op, bodies...); copied.Op == nil {
				panic(n.Blame(errors.New("the backward pass cannot compute it again")))
			}
		}
		g.Nodes = append(g.Nodes, copied)
	}
	g.Outputs = copyValues(g, copies, body.Outputs, nil)
	return g
}

// addSeed gives a body an input for the gradient of one of its values.
func addSeed(body *ir.Graph, y *ir.Value) *ir.Value {
	return body.AddInput(y.Name+"/seed", y.Info.Type())
}

func (r *run) ifGradient(b *ir.Backward, op *ops.If) error {
	var wanted, given []int
	inputs := slices.Clone(b.Inputs)
	for i, isWanted := range b.Wanted {
		if isWanted {
			wanted = append(wanted, i)
		}
	}
	for i, gradient := range b.Out {
		if gradient != nil {
			given, inputs = append(given, i), append(inputs, gradient)
		}
	}
	var branches []*ir.Graph
	for _, forward := range op.Bodies() {
		body := copyBody(forward, b.Name+"/")
		var ys, seeds, xs []*ir.Value
		for _, i := range given {
			ys, seeds = append(ys, body.Outputs[i]), append(seeds, addSeed(body, body.Outputs[i]))
		}
		for _, i := range wanted {
			xs = append(xs, body.Inputs[i-1])
		}
		if err := r.reverseBody(body, ys, seeds, xs); err != nil {
			return err
		}
		branches = append(branches, body)
	}
	for k, gradient := range b.ApplyN(ops.WithBodies(op, branches...), len(wanted), inputs...) {
		b.In[wanted[k]] = gradient
	}
	return nil
}
