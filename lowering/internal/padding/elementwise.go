package padding

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// divisors lists the operands for which a zero, as there may be in padding, would fail a run.
func divisors(op *ops.Elementwise, result tensor.DType) []int {
	switch {
	case result.IsFloat():
	case op.Name == pointwise.Div.Name, op.Name == pointwise.Mod.Name:
		return []int{1}
	case op.Name == pointwise.Pow.Name:
		// The base is one where the exponent is negative.
		return []int{0, 1}
	}
	return nil
}

// isSafe reports whether a term works element by element, and cannot fail for its padding.
func (n *node) isSafe(t *forms.Term) bool {
	if t == nil {
		return true
	}
	switch op := t.Op.(type) {
	case nil, *ops.Cast:
	case *ops.Elementwise:
		if slices.ContainsFunc(divisors(op, t.DType), func(i int) bool { return n.readsPadding(t.Operands[i]) }) {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(t.Operands, func(operand *forms.Term) bool { return !n.isSafe(operand) })
}

func (n *node) readsPadding(t *forms.Term) bool {
	return t != nil && (t.Op == nil && n.isPadded(t.Input) || slices.ContainsFunc(t.Operands, n.readsPadding))
}

// comparisons says whether each depends on the first operand being the greater, and on its being the less.
var comparisons = map[string]struct{ greater, less bool }{
	pointwise.Equal.Name:          {greater: true, less: true},
	pointwise.Less.Name:           {less: true},
	pointwise.GreaterOrEqual.Name: {less: true},
	pointwise.Greater.Name:        {greater: true},
	pointwise.LessOrEqual.Name:    {greater: true},
}

// settleComparison narrows the span to where two sizes compare as they do now, and takes them as they are now.
// An If on the length, such as the one that chooses between two tables of angles, then has one branch.
func (n *node) settleComparison() {
	op, ok := n.op.(*ops.Elementwise)
	if !ok {
		return
	}
	depends, compares := comparisons[op.Name]
	if !compares {
		return
	}
	a, _ := n.in[0].Elements()
	b, _ := n.in[1].Elements()
	if len(a) != 1 || len(b) != 1 {
		return
	}
	excess, shortfall := a[0].Sub(b[0]), b[0].Sub(a[0])
	if !n.span.IsLine(excess) || !n.span.IsLine(shortfall) {
		return
	}
	if depends.greater {
		n.span.IsPositive(lengths.LineOf(excess))
	}
	if depends.less {
		n.span.IsPositive(lengths.LineOf(shortfall))
	}
	n.in = []*ir.Info{infoAt(n.in[0], n.span.Now), infoAt(n.in[1], n.span.Now)}
}

func apply(n lengths.Node, f *pointwise.Function, operands ...*tile.Tensor) *tile.Tensor {
	return n.Apply(&ops.Elementwise{Name: f.Name}, operands...)
}

func growConstantOfShape(n lengths.Node) {
	n.SetOut(0, n.Apply(n.Node.Op, n.Ints(n.OutShape(0)...)))
}

func growRange(n lengths.Node) {
	counting := n.Apply(&ops.Cast{To: n.OutType(0)}, scan.Counting(n.Graph, n.OutShape(0)[0]))
	steps := apply(n, pointwise.Mul, counting, n.Graph.Reshape(n.In(2)))
	n.SetOut(0, apply(n, pointwise.Add, steps, n.Graph.Reshape(n.In(0))))
}
