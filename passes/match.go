package passes

import (
	"iter"
	"slices"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// opOf returns n's op if it is a T. n may be nil.
func opOf[T ir.Op](n *ir.Node) (op T, ok bool) {
	if n != nil {
		op, ok = n.Op.(T)
	}
	return op, ok
}

// is reports whether n, which may be nil, is the elementwise operator.
//
//go:noinline
func is(n *ir.Node, f *pointwise.Function) bool {
	op, ok := opOf[*ops.Elementwise](n)
	return ok && op.Name == f.Name
}

// plain returns the op of a function that has no attributes.
func plain(f *pointwise.Function) ir.Op { return &ops.Elementwise{Name: f.Name} }

// operands yields the inputs of n if it is the binary operator, in both orders if it commutes.
func operands(n *ir.Node, f *pointwise.Function) iter.Seq2[*ir.Value, *ir.Value] {
	return func(yield func(a, b *ir.Value) bool) {
		commutes := f == pointwise.Add || f == pointwise.Mul || f == pointwise.Sum
		if is(n, f) && len(n.Inputs) == 2 && yield(n.Inputs[0], n.Inputs[1]) && commutes {
			yield(n.Inputs[1], n.Inputs[0])
		}
	}
}

// scalar returns the value of a real constant of one element, whatever its rank.
func scalar(v *ir.Value) (float64, bool) {
	if v == nil || v.Info.Const == nil || v.Info.Const.Len() != 1 || !v.Info.DType.IsFloat() && !v.Info.DType.IsInteger() {
		return 0, false
	}
	return v.Info.Const.Float64s()[0], true
}

func isScalar(v *ir.Value, want float64) bool {
	x, ok := scalar(v)
	return ok && x == want
}

// scaling matches a product with a constant of one element, or a division by one, that keeps the shape.
func scaling(n *ir.Node) (x *ir.Value, factor float64, ok bool) {
	for x, by := range operands(n, pointwise.Mul) {
		if factor, ok := scalar(by); ok && sameType(x, n.Outputs[0]) {
			return x, factor, true
		}
	}
	for x, by := range operands(n, pointwise.Div) {
		if divisor, ok := scalar(by); ok && sameType(x, n.Outputs[0]) {
			return x, 1 / divisor, true
		}
	}
	return nil, 0, false
}

// sameType reports whether two values are sure to be tensors of one type and shape.
func sameType(a, b *ir.Value) bool {
	return a.Info.Ranked && b.Info.Ranked && a.Info.DType == b.Info.DType && a.Info.Shape.Equal(b.Info.Shape)
}

// described reports whether n has a first output, and it and all the inputs are ranked tensors.
func described(n *ir.Node) bool {
	return len(n.Outputs) > 0 && n.Outputs[0] != nil && n.Outputs[0].Info.Ranked &&
		!slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && !v.Info.Ranked })
}

// undescribed is a rule that keeps the rules after it from nodes of which too little is known.
func undescribed(_ *editor, n *ir.Node) bool { return !described(n) }
