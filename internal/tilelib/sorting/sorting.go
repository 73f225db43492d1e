// Package sorting orders and ranks lines that may be longer than a tile holds.
// NaN is greater than every number, and equal elements keep their order.
package sorting

import (
	"math/bits"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/tile"
)

// First returns the int64 positions of the first k in order, k above 0, of each line of a matrix.
func First(g *tile.Graph, lines *tile.Tensor, k int, descending bool) *tile.Tensor {
	if g.Target().IsHost() {
		return firstOnHost(g, lines, k, descending)
	}
	return positionsOf(least(g, recordsOf(g, lines.Unsqueeze(2), descending), k))
}

const wordBytes = 8

// stepsPerVertex is about the work of adding one.
const stepsPerVertex = 256

// least returns the k least records of each line, in order.
func least(g *tile.Graph, records *tile.Tensor, k int) *tile.Tensor {
	lines, n, width := records.Dim(0), records.Dim(1), records.Dim(2)
	chunk := scan.LongestLine(g.Target(), width*wordBytes)
	if n <= chunk || grid.ExceedsTiles(g, records.Len()*wordBytes) {
		return leastOnTiles(g, records, k)
	}
	chunks, kept := n/chunk, min(k, chunk)
	body := leastOnTiles(g, g.Reshape(records.Slice(1, 0, chunks*chunk), lines, chunks, chunk, width), kept)
	tail := leastOnTiles(g, records.Slice(1, chunks*chunk, n), min(kept, n%chunk))
	runs := tile.Concat(1, g.Reshape(body, lines, chunks*kept, width), tail)
	if 2*k <= chunk {
		return least(g, runs, k)
	}
	mergeRuns(g, runs, kept)
	return runs.Slice(1, 0, k)
}

// leastOnTiles is least for lines that fit on a tile. They are the last dimension but one.
func leastOnTiles(g *tile.Graph, records *tile.Tensor, k int) *tile.Tensor {
	dim := records.Rank() - 2
	n, width := records.Dim(dim), records.Dim(-1)
	out := g.Variable("least", records.DType(), records.Slice(dim, 0, k).Shape()...)
	if k == 0 {
		return out
	}
	const cyclesPerComparison = 6
	cycles := cyclesPerComparison * (float64(n) + 3*float64(k)*float64(bits.Len(uint(k))))
	g.Spread(tile.Work{Name: "select", CyclesPerItem: cycles, Run: func(o []tile.Operand) error {
		for out, in := tile.Elements[uint64](&o[0]), tile.Elements[uint64](&o[1]); len(out) > 0; out, in = out[k*width:], in[n*width:] {
			list{out[:k*width], width}.takeLeast(in[:n*width], &o[0])
		}
		return nil
	}}, dim, tile.Out(out), tile.In(records))
	return out
}

// mergeRuns sorts lines that are ordered runs of one length, the last perhaps
// shorter. It is a bitonic network whose comparators all point one way, so the
// runs that are missing from a power of two can be left out.
func mergeRuns(g *tile.Graph, records *tile.Tensor, length int) {
	runs := intmath.CeilDiv(records.Dim(1), length)
	for half := 1; half < runs; half *= 2 {
		mergePairs(g, records, length, 2*half-1)
		for distance := half / 2; distance > 0; distance /= 2 {
			mergePairs(g, records, length, distance)
		}
	}
}

// mergePairs gives the lesser records to the first of each two runs whose numbers differ by a mask.
func mergePairs(g *tile.Graph, records *tile.Tensor, length, mask int) {
	n, width := records.Dim(1), records.Dim(2)
	var firsts []int
	for i := range intmath.CeilDiv(n, length) {
		if i < i^mask && (i^mask)*length < n {
			firsts = append(firsts, i)
		}
	}
	work := tile.Work{Name: "merge", CyclesPerItem: 6 + 2*float64(width), Run: func(o []tile.Operand) error {
		low, high, both := tile.Elements[uint64](&o[0]), tile.Elements[uint64](&o[1]), tile.Elements[uint64](&o[2])
		list{both, width}.merge(low, high)
		copy(high, both[copy(low, both):])
		return nil
	}}
	pairs := []int{records.Dim(0), len(firsts)}
	grid.Each(g, work.Name, pairs, pairs, func(b *grid.Box) {
		g.Tick(stepsPerVertex)
		run := func(i int) *tile.Tensor {
			return records.Box([]int{b.Index[0], i * length}, []int{b.Index[0] + 1, min((i+1)*length, n)})
		}
		low, high := run(firsts[b.Index[1]]), run(firsts[b.Index[1]]^mask)
		words := low.Len() + high.Len()
		b.Add(work, words/width, tile.InOut(low), tile.InOut(high), tile.Scratch(words*wordBytes))
	})
}
