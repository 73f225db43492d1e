package padding

import (
	"slices"

	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func (n *node) gather(op *ops.Gather) bool {
	axis := n.axis(op.Axis)
	if !n.isPadded(1) && !lengths.Varies(n.in[0].Shape[axis]) {
		return true
	}
	n.grow = func(n lengths.Node) {
		indices := filled(n, 1, 0, everyAxis)
		tuples := checked(n, indices.Unsqueeze(indices.Rank()), n.TrueIn[0].Shape[axis:axis+1])
		n.SetOut(0, n.Apply(op, n.In(0), tuples.Squeeze(indices.Rank())))
	}
	return n.hasEntries(0)
}

// checked returns tuples of indices that are neither negative nor in the padding of axes of some true sizes.
func checked(n lengths.Node, tuples *tile.Tensor, sizes ir.Shape) *tile.Tensor {
	if sizes.IsConcrete() {
		return tuples
	}
	tuples = n.Graph.Duplicate("indices", n.Apply(&ops.Cast{To: tensor.Int64}, tuples))
	ragged.CheckIndices(n.Graph, tuples, n.Sizes(tensor.Int32, sizes...))
	return tuples
}

func (n *node) hasFixedTuples() bool { return !lengths.Varies(n.in[1].Shape[n.in[1].Rank()-1]) }

func growGatherND(n lengths.Node) {
	tuples := filled(n, 1, 0, everyAxis)
	n.SetOut(0, n.Apply(n.Node.Op, n.In(0), checked(n, tuples, n.TrueIn[0].Shape[:tuples.Dim(-1)])))
}

// scatter has the padding repeat the last true update, which then changes nothing more.
func (n *node) scatter(op *ops.ScatterND) bool {
	if op.Reduction != "none" || !n.hasFixedTuples() || !n.hasEntries(1) {
		return false
	}
	last := n.in[1].Rank() - 1
	depth, _ := n.in[1].Shape[last].Int()
	updates := n.in[1].Shape[:last]
	n.grow = func(n lengths.Node) {
		tuples, values := n.In(1), n.In(2)
		for axis, size := range updates {
			if lengths.Varies(size) {
				positions := scan.Counting(n.Graph, tuples.Dim(axis))
				tuples = gatherWithin(n, tuples, axis, positions, size)
				values = gatherWithin(n, values, axis, positions, size)
			}
		}
		n.SetOut(0, n.Apply(op, n.In(0), checked(n, tuples, n.TrueIn[0].Shape[:depth]), values))
	}
	return n.in[2].Shape.Equal(slices.Concat(updates, n.in[0].Shape[depth:]))
}
