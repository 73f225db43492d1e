package passes

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// An attention is the part of the pattern of [forms.Attention] that has been matched so far.
type attention struct {
	forms.Attention
	q, k, keep, bias *ir.Value
	// hides says that keep is true where a score is replaced.
	hides bool
}

func recogniseAttention(e *editor, n *ir.Node) bool {
	if op, ok := plainProduct(n); !ok || op.Alpha != 1 {
		return false
	}
	softmax, guarded := e.guardedSoftmax(n.Inputs[0])
	op, ok := opOf[*ops.Softmax](softmax)
	if !ok || op.Axis != -1 && op.Axis != n.Inputs[0].Info.Rank()-1 {
		return false
	}
	a, ok := attention{Attention: forms.Attention{Scale: 1, ZeroNaN: guarded}}.biased(e, softmax.Inputs[0])
	if !ok {
		return false
	}
	if a.hides {
		a.keep = e.add(n, plain(pointwise.Not), a.keep)
	}
	return e.become(n, softmax, &a.Attention, a.q, a.k, n.Inputs[1], a.keep, a.bias)
}

// plainProduct matches a MatMul of matrices, in two batch dimensions at most, with nothing after it.
func plainProduct(n *ir.Node) (*forms.MatMul, bool) {
	if n == nil {
		return nil, false
	}
	op, ok := forms.AsMatMul(n.Op)
	return op, ok && len(n.Inputs) == 2 && op.Activation.Name == "" &&
		!slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v.Info.Rank() < 2 || v.Info.Rank() > 4 })
}

// guardedSoftmax returns the producer of weights that have no other use, looking through Where(IsNaN(w), 0, w).
func (e *editor) guardedSoftmax(weights *ir.Value) (producer *ir.Node, guarded bool) {
	n := e.sole(weights)
	if !is(n, pointwise.Where) {
		return n, false
	}
	test, w := e.sole(n.Inputs[0]), n.Inputs[2]
	if is(test, pointwise.IsNaN) && test.Inputs[0] == w && isScalar(n.Inputs[1], 0) && e.readers[w] == 2 && sameType(w, weights) {
		return w.Producer, true
	}
	return nil, false
}

// biased matches scores that may have a mask added.
func (a attention) biased(e *editor, scores *ir.Value) (attention, bool) {
	for x, bias := range operands(e.sole(scores), pointwise.Add) {
		if found, ok := a.selected(e, x); ok {
			found.bias = bias
			return found, true
		}
	}
	return a.selected(e, scores)
}

// selected matches scores of which some may be replaced by a constant.
func (a attention) selected(e *editor, scores *ir.Value) (attention, bool) {
	if n := e.sole(scores); is(n, pointwise.Where) {
		kept, replacement := n.Inputs[1], n.Inputs[2]
		if _, a.hides = scalar(kept); a.hides {
			kept, replacement = replacement, kept
		}
		fill, ok := scalar(replacement)
		if !ok || replacement.Info.Rank() > kept.Info.Rank() {
			return a, false
		}
		a.keep, a.Fill, scores = n.Inputs[0], float32(fill), kept
	}
	n := e.sole(a.unscaled(e, scores))
	op, ok := plainProduct(n)
	if !ok || !scaled(&a.Scale, float64(op.Alpha)) {
		return a, false
	}
	a.q, a.k = a.unscaled(e, n.Inputs[0]), a.unscaled(e, n.Inputs[1])
	return a, true
}

// unscaled takes the constant factors of v into the scale, and returns what they multiply.
func (a *attention) unscaled(e *editor, v *ir.Value) *ir.Value {
	for {
		x, factor, ok := scaling(e.sole(v))
		if !ok || !scaled(&a.Scale, factor) {
			return v
		}
		v = x
	}
}
