package sorting

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// firstOnHost is First for the host. Where there are too few lines for the
// threads, it selects from pieces of each, and merges those in pairs.
func firstOnHost(g *tile.Graph, lines *tile.Tensor, k int, descending bool) *tile.Tensor {
	if suitsLanes(lines, k) {
		return firstInLanes(g, lines, k, descending)
	}
	runs := selectRuns(g, lines, piecesPerLine(g, lines, k), k, descending)
	for runs.Dim(1) > 1 {
		runs = mergeNeighbours(g, runs, k)
	}
	return positionsOf(runs.Squeeze(1))
}

// selectionCycles estimates the search for the first k of n elements in random order.
func selectionCycles(n, k int) float64 {
	const cyclesPerElement, cyclesPerCandidate = 1, 40
	candidates := float64(k) * (1 + math.Log2(float64(n)/float64(k)))
	return cyclesPerElement*float64(n) + cyclesPerCandidate*candidates
}

// piecesPerLine returns a power of two. Each piece has its own k to find, so there are no more than keep the threads busy.
func piecesPerLine(g *tile.Graph, lines *tile.Tensor, k int) int {
	const leastPiece = 1 << 13
	count, length := lines.Dim(0), lines.Dim(1)
	wanted := min(grid.Shares(g, float64(count)*selectionCycles(length, k)), g.Target().Threads)
	pieces := 1
	for pieces < leastPiece && length/pieces >= 2*leastPiece && !sharesEvenly(count*pieces, wanted) {
		pieces *= 2
	}
	return pieces
}

// sharesEvenly reports whether threads that share some equal tasks are idle for less than a fifth of the time.
func sharesEvenly(tasks, threads int) bool {
	return intmath.RoundUp(tasks, threads)-tasks <= (tasks-1)/4
}

// selectRuns returns the first k entries of each piece of each line, in the shape [lines, pieces, entries, 2].
func selectRuns(g *tile.Graph, lines *tile.Tensor, pieces, k int, descending bool) *tile.Tensor {
	length := intmath.CeilDiv(lines.Dim(1), pieces)
	kept := min(k, length)
	runs := g.Variable("first", tensor.Uint64, lines.Dim(0), pieces, kept, 2)
	keys, room := newKeyer(lines.DType(), descending), selectorEntries(length, kept)
	work := tile.Work{Name: "select", CyclesPerItem: selectionCycles(length, kept), Run: func(o []tile.Operand) error {
		out, in, scratch := &o[0], &o[1], tile.Elements[entry](&o[2])
		s := selector{keys, descending, out, scratch[: room/2 : room/2], scratch[room/2:]}
		size := in.DType.Size()
		for i := range in.Shape[0] {
			best := tile.Elements[entry](out)[i*out.Strides[0]/2:][:kept]
			s.fill(best, in.Data[i*in.Strides[0]*size:][:in.Shape[1]*size], in.Origin[0])
		}
		return nil
	}}
	shape := runs.Shape()[:2]
	shares := grid.Shares(g, float64(intmath.Product(shape))*work.CyclesPerItem)
	grid.Each(g, work.Name, shape, []int{min(shares, lines.Dim(0)), pieces}, func(b *grid.Box) {
		first := b.Begin[1] * length
		piece := tile.In(lines.Box([]int{b.Begin[0], first}, []int{b.End[0], min(first+length, lines.Dim(1))})).Rows()
		piece.Origin = []int{first}
		b.Add(work, b.Len(), tile.Out(b.Of(runs)).Rows(), piece, tile.Scratch(room*entryBytes))
	})
	return runs
}

// mergeNeighbours halves the number of runs. Any stretch of a merged run can be found alone, so all threads share even the last.
func mergeNeighbours(g *tile.Graph, runs *tile.Tensor, k int) *tile.Tensor {
	const cyclesPerEntry = 12
	pairs, length := runs.Dim(0)*runs.Dim(1)/2, runs.Dim(2)
	kept := min(k, 2*length)
	merged := g.Variable("merged", runs.DType(), pairs, kept, 2)
	g.Spread(tile.Work{Name: "merge", CyclesPerItem: cyclesPerEntry, Run: func(o []tile.Operand) error {
		out, in := &o[0], tile.Elements[entry](&o[1])
		for i := range out.Shape[0] {
			pair := in[(out.Origin[0]+i)*2*length:]
			dst := tile.Elements[entry](out)[i*out.Shape[1]:][:out.Shape[1]]
			mergeFrom(dst, pair[:length], pair[length:2*length], out.Origin[1], out)
		}
		return nil
	}}, 2, tile.Out(merged), tile.In(runs).Whole())
	return g.Reshape(merged, runs.Dim(0), runs.Dim(1)/2, kept, 2)
}
