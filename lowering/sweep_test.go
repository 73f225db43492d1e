package lowering_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// requireSameInPieces compares a run with one on whole batches, and checks that it leaves its inputs alone.
func (n *network) requireSameInPieces(t *testing.T, disabled ...string) {
	t.Helper()
	before := inlay.Values{}
	for name, v := range n.feeds {
		before[name] = v.(*tensor.Tensor).Clone()
	}
	want, err := n.open(t, inlay.WithThreads(1), inlay.WithoutPasses(append(disabled, "pieces")...)).Run(t.Context(), n.feeds)
	require.NoError(t, err)
	got, err := n.open(t, inlay.WithThreads(2), inlay.WithoutPasses(disabled...)).Run(t.Context(), n.feeds)
	require.NoError(t, err)
	for name := range want {
		require.NoError(t, compare.Values(got[name], want[name], compare.Tolerance{Relative: 1e-5, Absolute: 1e-6, Scaled: true}), name)
	}
	require.Equal(t, before, n.feeds)
}

// computedWhole lists the nodes whose profile does not speak of pieces.
func (n *network) computedWhole(t *testing.T, options ...inlay.Option) (names []string) {
	t.Helper()
	profile, err := n.open(t, options...).Profile(t.Context(), n.feeds)
	require.NoError(t, err)
	for _, op := range profile.Ops {
		if op.Type != "" && !slices.ContainsFunc(op.Plan, func(note string) bool { return strings.Contains(note, "pieces of") }) {
			names = append(names, op.Type)
		}
	}
	return names
}

func sweepsOf(g *tile.Graph) (sweeps []*tile.Sweep) {
	eachStep(g.Program(), func(p tile.Program) {
		if s, ok := p.(*tile.Sweep); ok {
			sweeps = append(sweeps, s)
		}
	})
	return sweeps
}

func eachStep(programs tile.Sequence, visit func(tile.Program)) {
	for _, p := range programs {
		switch p := p.(type) {
		case tile.Sequence:
			eachStep(p, visit)
		case *tile.Sweep:
			visit(p)
			eachStep(p.Body, visit)
		default:
			visit(p)
		}
	}
}

var sweptGraphs = map[string]func(n *network, rows int){
	"residuals written in place": func(n *network, rows int) {
		x := n.op("CumSum", n.input(rows, 6), n.constant(tensor.Scalar(int64(0))))
		for range 3 {
			x = n.op("Add", n.op("MatMul", n.op("Softmax", x), n.weight(6, 6)), x)
		}
		n.output(x)
	},
	"an input that its nodes could overwrite": func(n *network, rows int) {
		x := n.op("CumSum", n.input(rows, 6), n.constant(tensor.Scalar(int64(0))))
		x = n.cast(tensor.Float32, x)
		n.output(n.op("Softmax", n.op("Exp", x)))
	},
	"results that are views of each other and of the input": func(n *network, rows int) {
		x := n.input(rows, 3, 4)
		y := n.op("Softmax", n.op("LogSoftmax", x))
		swap := attrs{"perm": []int{0, 2, 1}}
		n.output(y, n.Node("Transpose", swap, y), n.Node("Transpose", swap, x), n.Node("Concat", attrs{"axis": 1}, y, x, y))
	},
	"results that are broadcast": func(n *network, rows int) {
		x := n.input(rows, 3, 1, 4)
		y := n.op("Softmax", n.op("LogSoftmax", x))
		shape := n.ints(int64(rows), 3, 5, 4)
		n.output(n.op("Expand", y, shape), n.op("Expand", x, shape), n.op("Reshape", n.op("Expand", y, shape), n.ints(0, -1)))
	},
	"inputs that are views": func(n *network, rows int) {
		turned := n.op("Transpose", n.input(6, rows))
		repeated := n.op("Expand", n.input(1, 6), n.ints(int64(rows), 6))
		joined := n.Node("Concat", attrs{"axis": 0}, n.input(1, 6), n.input(rows-1, 6))
		n.output(n.op("Softmax", n.op("Sum", turned, repeated, joined)))
	},
	"a value read both in pieces and whole": func(n *network, rows int) {
		x := n.op("Softmax", n.op("LogSoftmax", n.input(rows, rows)))
		n.output(n.op("Softmax", n.op("MatMul", n.op("LogSoftmax", x), x)))
	},
	"a statistic of the batch among its nodes": func(n *network, rows int) {
		x := n.input(rows, 6)
		y := n.op("Softmax", x)
		n.output(n.op("Softmax", n.op("Sub", y, n.op("ReduceMean", x, n.ints(0)))))
	},
	"rows merged with another axis": func(n *network, rows int) {
		x := n.op("Reshape", n.op("Softmax", n.input(rows, 3, 4)), n.ints(-1, 4))
		n.output(n.op("Softmax", n.op("Reshape", n.op("MatMul", x, n.weight(4, 2)), n.ints(int64(rows), 6))))
	},
	"a cut that results live across": func(n *network, rows int) {
		x := n.op("Softmax", n.op("LogSoftmax", n.input(rows, 6)))
		count := n.op("Size", n.op("NonZero", n.op("Relu", n.input(9))))
		n.output(n.op("Softmax", n.op("Mul", x, n.cast(tensor.Float32, count))))
	},
	"an image that is laid out a piece at a time": func(n *network, rows int) {
		x := n.op("Conv", n.input(rows, 3, 6, 6), n.weight(8, 3, 3, 3))
		n.output(n.op("Conv", n.op("Relu", x), n.weight(4, 8, 3, 3)))
	},
	"a node that would misread a piece of one row": func(n *network, rows int) {
		x := n.op("Squeeze", n.op("Softmax", n.input(rows, 1, 6)))
		x = n.op("CumSum", n.op("Softmax", x), n.constant(tensor.Scalar(int64(0))))
		n.output(n.op("Softmax", n.op("LogSoftmax", x)))
	},
	"more nodes than may grow within each other": func(n *network, rows int) {
		x := n.input(rows, 2)
		for range 600 {
			x = n.op("LogSoftmax", x)
		}
		n.output(x)
	},
}

func TestPiecesOfAnySizeGiveWhatTheWholeBatchDoes(t *testing.T) {
	for name, build := range sweptGraphs {
		for _, size := range [][2]int{{2, 1}, {6, 3}, {7, 3}, {13, 12}} {
			t.Run(fmt.Sprintf("%s/%d by %d", name, size[0], size[1]), func(t *testing.T) {
				lowering.CutBatchesInto(t, size[1])
				n := newNetwork()
				build(n, size[0])
				n.requireSameInPieces(t)
				n.requireSameInPieces(t, "fuse", "shapes")
				require.Less(t, len(n.computedWhole(t)), len(n.computedWhole(t, inlay.WithoutPasses("pieces"))))
			})
		}
	}
}

func TestABroadcastResultIsNotWrittenOut(t *testing.T) {
	const rows, copies, width = 6, 100, 16
	for _, pieceItems := range []int{1, 4} {
		lowering.CutBatchesInto(t, pieceItems)
		n := newNetwork()
		x := n.input(rows, 1, width)
		y, shape := n.op("Softmax", n.op("LogSoftmax", x)), n.ints(rows, copies, width)
		computed, given := n.op("Expand", y, shape), n.op("Expand", x, shape)
		n.output(n.op("ReduceMax", computed, n.ints(0)), n.op("ReduceMin", given, n.ints(0)))
		n.requireSameInPieces(t)
		sweeps := sweepsOf(n.lower(t, 2))
		require.Len(t, sweeps, 1)
		for _, w := range sweeps[0].Windows {
			require.Equal(t, rows*width, w.Whole.Len())
		}
	}
}

func TestAFailureInAPieceIsReportedAsInTheWholeBatch(t *testing.T) {
	lowering.CutBatchesInto(t, 2)
	for row := range batch {
		indices := make([]int64, batch)
		indices[row] = int64(100 + row)
		n := newNetwork()
		n.output(n.op("Softmax", n.op("Gather", n.weight(9, 3), n.feed(tensor.Vector(indices...)))))
		require.Len(t, sweepsOf(n.lower(t, 2)), 1)
		_, want := n.open(t, inlay.WithoutPasses("pieces")).Run(t.Context(), n.feeds)
		_, got := n.open(t).Run(t.Context(), n.feeds)
		require.ErrorContains(t, want, fmt.Sprint("index ", 100+row))
		require.EqualError(t, got, want.Error())
	}
}

func TestOnlyLargeActivationsWithSmallWeightsAreCut(t *testing.T) {
	pieceItems := func(rows, side, channels int) int {
		n := newNetwork()
		x := n.input(rows, channels, side, side)
		for range 3 {
			x = n.op("Conv", x, n.weight(channels, channels, 1, 1))
		}
		n.output(x)
		if sweeps := sweepsOf(n.lower(t, 2)); len(sweeps) > 0 {
			return sweeps[0].PieceItems
		}
		return rows
	}
	require.Equal(t, 1, pieceItems(7, 64, 32))
	require.Equal(t, 7, pieceItems(7, 8, 32), "it fits whole")
	require.Equal(t, 7, pieceItems(7, 8, 1024), "the weights are larger")
	require.InDelta(t, 50, pieceItems(1009, 8, 32), 40, "a piece nearly fills the cache")
}

func TestPiecesRepeatLittleWork(t *testing.T) {
	for items := 2; items < 3000; items++ {
		sizes := lowering.PieceSizes(items)
		require.Equal(t, []int{1, items}, []int{sizes[0], sizes[len(sizes)-1]})
		for _, size := range sizes {
			require.LessOrEqual(t, intmath.RoundUp(items, size), items+items/32)
		}
	}
}
