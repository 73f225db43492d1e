package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A chain has at most so many operators and inputs, which keeps its working set in the first-level cache.
const (
	maxChain       = 16
	maxChainInputs = 12
)

// fuseChain merges into an elementwise node those before it that it alone reads.
func fuseChain(e *editor, n *ir.Node) bool {
	if !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && !e.isStatic(v) }) {
		// What is about to be folded stays out of chains, where it would be computed in every run.
		e.static[n.Outputs[0]] = repeatable(n.Op)
		return false
	}
	if len(n.Inputs) > maxChainInputs || !isChainable(n) {
		return false
	}
	absorbed, size, inputs := map[*ir.Value]bool{}, chainSize(n), len(n.Inputs)
	for _, v := range n.Inputs {
		if v == nil || absorbed[v] || !e.canAbsorb(n, v) {
			continue
		}
		grown, wider := size+timesRead(n, v)*chainSize(v.Producer), inputs+len(v.Producer.Inputs)-1
		if grown <= maxChain && wider <= maxChainInputs {
			absorbed[v], size, inputs = true, grown, wider
		}
	}
	if len(absorbed) == 0 {
		return false
	}
	c := chain{absorbed: absorbed, terms: map[*ir.Value]*forms.Term{}}
	result := c.apply(n)
	return e.become(n, n, &forms.Elementwise{Result: result}, c.inputs...)
}

func isChainable(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ops.Elementwise, *ops.Cast, *forms.Elementwise:
		isText := func(v *ir.Value) bool { return v != nil && v.Info.DType == tensor.String }
		return described(n) && !isText(n.Outputs[0]) && !slices.ContainsFunc(n.Inputs, isText)
	}
	return false
}

// canAbsorb declines a value that n broadcasts, which it would compute over and over.
func (e *editor) canAbsorb(n *ir.Node, v *ir.Value) bool {
	return v.Producer != nil && e.readers[v] == timesRead(n, v) && !e.isStatic(v) && isChainable(v.Producer) && !areApart(v.Producer, n) &&
		v.Info.Shape.Len().Equal(n.Outputs[0].Info.Shape.Len())
}

func timesRead(n *ir.Node, v *ir.Value) (times int) {
	for _, input := range n.Inputs {
		if input == v {
			times++
		}
	}
	return times
}

func chainSize(n *ir.Node) int {
	if op, ok := n.Op.(*forms.Elementwise); ok {
		return op.Result.Size()
	}
	return 1
}

// A chain builds the formula of a fused node, and lists its inputs.
type chain struct {
	absorbed map[*ir.Value]bool
	terms    map[*ir.Value]*forms.Term
	inputs   []*ir.Value
}

func (c *chain) term(v *ir.Value) *forms.Term {
	switch {
	case v == nil || c.terms[v] != nil:
	case c.absorbed[v]:
		c.terms[v] = c.apply(v.Producer)
	default:
		c.terms[v] = &forms.Term{Input: len(c.inputs), DType: v.Info.DType}
		c.inputs = append(c.inputs, v)
	}
	return c.terms[v]
}

// apply returns the term for n's output.
func (c *chain) apply(n *ir.Node) *forms.Term {
	operands := make([]*forms.Term, len(n.Inputs))
	for i, v := range n.Inputs {
		operands[i] = c.term(v)
	}
	if op, ok := n.Op.(*forms.Elementwise); ok {
		return substitute(op.Result, operands, map[*forms.Term]*forms.Term{})
	}
	return &forms.Term{Op: n.Op, Operands: operands, DType: n.Outputs[0].Info.DType}
}

// substitute returns t with other terms for its inputs. What t shares stays shared.
func substitute(t *forms.Term, inputs []*forms.Term, done map[*forms.Term]*forms.Term) *forms.Term {
	if t == nil || done[t] != nil {
		return done[t]
	} else if t.Op == nil {
		return inputs[t.Input]
	}
	copied := &forms.Term{Op: t.Op, DType: t.DType}
	for _, operand := range t.Operands {
		copied.Operands = append(copied.Operands, substitute(operand, inputs, done))
	}
	done[t] = copied
	return copied
}
