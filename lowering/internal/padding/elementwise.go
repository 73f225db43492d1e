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

// mayFail finds the operators that would fail a run for a zero in the padding of their second operand.
func mayFail(op *ops.Elementwise, result tensor.DType) bool {
	return !result.IsFloat() && slices.Contains([]string{pointwise.Div.Name, pointwise.Mod.Name, pointwise.Pow.Name}, op.Name)
}

// isSafe reports whether a term works element by element, and cannot fail for its padding.
func (n *node) isSafe(t *forms.Term) bool {
	if t == nil {
		return true
	}
	switch op := t.Op.(type) {
	case nil, *ops.Cast:
	case *ops.Elementwise:
		if mayFail(op, t.DType) && n.readsPadding(t.Operands[1]) {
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

// comparisons take the first operand less the second.
var comparisons = map[string]func(gap int) bool{
	pointwise.Equal.Name:          func(gap int) bool { return gap == 0 },
	pointwise.Less.Name:           func(gap int) bool { return gap < 0 },
	pointwise.LessOrEqual.Name:    func(gap int) bool { return gap <= 0 },
	pointwise.Greater.Name:        func(gap int) bool { return gap > 0 },
	pointwise.GreaterOrEqual.Name: func(gap int) bool { return gap >= 0 },
}

// settleComparison narrows the span to where two sizes compare as they do now, and takes them as they are now.
// An If on the length, such as the one that chooses between two tables of angles, then has one branch.
func (n *node) settleComparison() {
	op, ok := n.op.(*ops.Elementwise)
	if !ok || comparisons[op.Name] == nil {
		return
	}
	a, _ := n.in[0].Elements()
	b, _ := n.in[1].Elements()
	if len(a) != 1 || len(b) != 1 || a[0].IsUnknown() || b[0].IsUnknown() {
		return
	}
	gap := lengths.LineOf(a[0].Sub(b[0]))
	n.span.Settle(func(x int) bool { return comparisons[op.Name](gap.At(x)) })
	now := func(info *ir.Info, d ir.Dim) *ir.Info {
		return ir.WithElements(info.DType, info.Shape, ir.Dims(lengths.LineOf(d).At(n.span.Now)))
	}
	n.in = []*ir.Info{now(n.in[0], a[0]), now(n.in[1], b[0])}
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
