package elementwise

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Output returns a new variable for a result, laid out like the best of the
// inputs that is not broadcast, or linearly if none will do.
func Output(g *tile.Graph, dtype tensor.DType, shape []int, inputs ...*tile.Tensor) *tile.Tensor {
	var best *tile.Tensor
	s := strategyFor(g)
	for _, t := range inputs {
		if t == nil || t.Len() < 2 || t.Len() != intmath.Product(shape) {
			continue
		}
		t = t.Broadcast(shape...)
		if (best == nil || !t.SameLayout(best)) && s.isWorthFollowing(t) && (best == nil || isBetter(s, t, best)) {
			best = t
		}
	}
	if best == nil {
		return g.Linear("map", dtype, shape...)
	}
	return s.outputLike(dtype, best)
}

// isBetter prefers an activation to a weight, and then a layout that somebody
// chose to one in row-major order, which is what tensors get by default.
func isBetter(s strategy, t, other *tile.Tensor) bool {
	if t.IsConstant() != other.IsConstant() {
		return other.IsConstant()
	}
	if t.IsContiguous() != other.IsContiguous() {
		return other.IsContiguous()
	}
	return s.grouping(t) > s.grouping(other)
}

// arrange returns an input in dst's shape, copied first if it cannot be read as it lies.
func arrange(g *tile.Graph, s strategy, t, dst *tile.Tensor) *tile.Tensor {
	view := t.Broadcast(dst.Shape()...)
	overlaps := view.SharesStorage(dst) && !view.Equal(dst)
	switch {
	case t.Len() < dst.Len() && overlaps:
		return g.Duplicate("operand", t).Broadcast(dst.Shape()...)
	case t.Len() == dst.Len() && (overlaps || !isAligned(view, dst) && s.clashes(view, dst)):
		clone := g.Clone("operand", t.DType(), dst)
		g.Copy(clone, view)
		return clone
	}
	return view
}

func isAligned(t, dst *tile.Tensor) bool {
	return t.SameLayout(dst) || t.IsContiguous() && dst.IsContiguous()
}
