package elementwise

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Output returns a new variable for a result, laid out like the best of the
// inputs that is not broadcast, or linearly if none will do.
func Output(g *tile.Graph, dtype tensor.DType, shape []int, inputs ...*tile.Tensor) *tile.Tensor {
	var best *tile.Tensor
	for _, t := range inputs {
		if t == nil || t.Len() < 2 || t.Len() != intmath.Product(shape) {
			continue
		}
		t = t.Broadcast(shape...)
		if (best == nil || !t.SameLayout(best)) && isWorthFollowing(g.Target(), t) && (best == nil || isBetter(g.Target(), t, best)) {
			best = t
		}
	}
	if best == nil {
		return g.Linear("map", dtype, shape...)
	}
	// A weight may be packed for the kernel that reads the result.
	if g.Target().IsHost() && !best.IsContiguous() && !best.IsConstant() {
		return inOrderOf(g, dtype, best)
	}
	return g.Clone("map", dtype, best)
}

// A layout is not followed if it gives the average tile more than mostPieces
// vertices, or some tile more than mostImbalance times its share and smallShare elements.
const (
	mostPieces    = 8
	mostImbalance = 4
	smallShare    = 256
)

func isWorthFollowing(target *tile.Target, t *tile.Tensor) bool {
	if target.IsHost() && t.IsContiguous() {
		return true
	}
	blocks := tile.Zip(t)
	if slices.ContainsFunc(blocks, func(b tile.Block) bool { return slices.Contains(b.Views[0].Strides, 0) }) {
		return false
	}
	if target.IsHost() {
		return true
	}
	pieces, elements := 0, make([]int, target.Tiles)
	for _, b := range blocks {
		mapping := b.Views[0].Variable.Mapping()
		b.ByRange(0, func(position int, piece tile.Block) {
			pieces++
			elements[mapping[position].Tile] += piece.Len()
		})
	}
	return pieces <= mostPieces*target.Tiles && slices.Max(elements) <= mostImbalance*t.Len()/target.Tiles+smallShare
}

// isBetter prefers an activation to a weight, and then a layout that somebody
// chose to one in row-major order, which is what tensors get by default.
func isBetter(target *tile.Target, t, other *tile.Tensor) bool {
	if t.IsConstant() != other.IsConstant() {
		return other.IsConstant()
	}
	if t.IsContiguous() != other.IsContiguous() || target.IsHost() {
		return other.IsContiguous() && !t.IsContiguous()
	}
	return innermostGroup(t) > innermostGroup(other)
}

func innermostGroup(t *tile.Tensor) int {
	if groupings := t.DimGroupings(); len(groupings) > 0 {
		return groupings[0].Size
	}
	return 1
}

// inOrderOf returns one plain array, which is what the host's kernels want,
// whose dimensions are stored in the order of those of t's first corner.
func inOrderOf(g *tile.Graph, dtype tensor.DType, t *tile.Tensor) *tile.Tensor {
	if _, plain := t.Strided(); plain {
		return g.Clone("map", dtype, t)
	}
	order := dimorder.Of(t)
	return g.Linear("map", dtype, t.Transpose(order...).Shape()...).Transpose(dimorder.Inverse(order)...)
}

// arrange returns an input in dst's shape, copied first if it cannot be read as it lies.
func arrange(g *tile.Graph, t, dst *tile.Tensor) *tile.Tensor {
	view := t.Broadcast(dst.Shape()...)
	overlaps := view.SharesStorage(dst) && !view.Equal(dst)
	switch {
	case t.Len() < dst.Len() && overlaps:
		return g.Duplicate("operand", t).Broadcast(dst.Shape()...)
	case t.Len() == dst.Len() && (overlaps || clashes(g.Target(), view, dst)):
		clone := g.Clone("operand", t.DType(), dst)
		g.Copy(clone, view)
		return clone
	}
	return view
}

// leastTransposed is the fewest elements for which a step of its own that
// transposes by blocks is faster than reading them a stride apart.
const leastTransposed = 4096

// clashes reports whether reading t in dst's order would shatter the work into
// many vertices or, on the host, take each element from another cache line.
func clashes(target *tile.Target, t, dst *tile.Tensor) bool {
	if t.SameLayout(dst) || t.IsContiguous() && dst.IsContiguous() {
		return false
	}
	blocks := tile.Zip(dst, t)
	if !target.IsHost() {
		return len(blocks) > mostPieces*len(tile.Zip(dst))
	}
	strides := blocks[0].Views[1].Strides
	return t.Len() >= leastTransposed && strides[len(strides)-1] > 1 && slices.Contains(strides, 1)
}
