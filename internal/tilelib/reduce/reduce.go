// Package reduce folds tensors along axes. It follows the input through memory,
// so that nothing is rearranged, and a result keeps the input's order of dimensions.
package reduce

import (
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Op is a reduction. Max and Min keep NaN. Over no elements, each gives its identity.
type Op uint8

// The reductions. L2, LogSum and LogSumExp are for floats only.
const (
	Sum Op = iota
	Prod
	Max
	Min
	Mean
	L1
	L2
	SumSquare
	LogSum
	LogSumExp
)

// merging returns the op that takes op's partial results further.
func (op Op) merging() Op {
	switch op {
	case Prod, Max, Min, LogSumExp:
		return op
	}
	return Sum
}

// Apply reduces some axes of x to size 1. Its type must be one that Go computes in, or Bool.
func Apply(g *tile.Graph, op Op, x *tile.Tensor, axes []int) *tile.Tensor {
	order := dimorder.Of(x)
	x = x.Transpose(order...)
	shape, reduced := slices.Clone(x.Shape()), make([]bool, len(order))
	count := 1
	for d, axis := range order {
		if reduced[d] = slices.Contains(axes, axis); reduced[d] {
			count, shape[d] = count*shape[d], 1
		}
	}
	runs := alternatingRuns(x.Shape(), reduced)
	if count <= 1 {
		runs = []int{1, count, intmath.Product(shape)}
	}
	s := stage{fold: op, finish: op, count: count}
	for inner := runs[len(runs)-1]; len(runs) > 1; s.fold = op.merging() {
		length := runs[len(runs)-2]
		runs = runs[:len(runs)-2]
		x = s.reduce(g, g.Reshape(x, intmath.Product(runs), length, inner), len(runs) == 1)
		inner *= runs[len(runs)-1]
	}
	return g.Reshape(x, shape...).Transpose(dimorder.Inverse(order)...)
}

// alternatingRuns merges a shape into sizes that are kept, reduced, kept and so on, ending with a kept one.
func alternatingRuns(shape []int, reduced []bool) []int {
	runs := append(make([]int, 0, len(shape)+2), 1)
	for d, size := range shape {
		if size != 1 && reduced[d] != (len(runs)%2 == 0) {
			runs = append(runs, 1)
		}
		runs[len(runs)-1] *= size
	}
	if len(runs)%2 == 0 {
		runs = append(runs, 1)
	}
	return runs
}

// A stage reduces the middle of three dimensions.
type stage struct {
	// fold accumulates the elements, and finish applies its last step, such as a root, to the totals.
	fold, finish Op
	// count is the divisor of a mean.
	count int
}

func (s stage) reduce(g *tile.Graph, x *tile.Tensor, last bool) *tile.Tensor {
	cycles := float64(max(x.DType().Size(), 2)) / float64(g.Target().VectorBytes)
	if s.fold == LogSumExp {
		cycles *= 8
	}
	counts := countsFor(g, x, cycles)
	here := s
	if !last || counts[1] > 1 {
		here.finish = Sum
	}
	totals := g.Variable("totals", x.DType(), x.Dim(0), counts[1], x.Dim(2))
	work := tile.Work{CyclesPerItem: cycles, Run: here.vertex(x.DType())}
	if g.Target().IsHost() && x.DType() == tensor.Float32 {
		work.Run = here.hostVertex()
	}
	grid.Each(g, "reduce", x.Shape(), counts, func(b *grid.Box) {
		in := b.Of(x)
		scratch := tile.Scratch(scratchRows * min(chunk, max(in.Dim(1), in.Dim(2))) * x.DType().Size())
		if g.Target().IsHost() {
			scratch = tile.Scratch(hostScratch * x.DType().Size())
		}
		b.Add(work, max(in.Dim(1), 1)*in.Dim(0)*in.Dim(2), tile.Out(resultsOf(b, totals)), tile.In(asLines(in)).Rows(), scratch)
	})
	if counts[1] == 1 {
		return totals
	}
	s.fold = s.fold.merging()
	return s.reduce(g, totals, last)
}

// asLines drops a last dimension of size 1, which makes the reduced one innermost.
func asLines(x *tile.Tensor) *tile.Tensor {
	if x.Dim(2) == 1 {
		return x.Squeeze(2)
	}
	return x
}

func resultsOf(b *grid.Box, results *tile.Tensor) *tile.Tensor {
	return results.Box([]int{b.Begin[0], b.Index[1], b.Begin[2]}, []int{b.End[0], b.Index[1] + 1, b.End[2]})
}

// leastSplitCycles is the work that a vertex must keep for another stage to be worth its exchange.
const leastSplitCycles = 256

// longestFold is the most elements that a vertex folds between ticks.
const longestFold = 1 << 22

// countsFor says how many ways to cut each of x's three dimensions. The reduced one
// is cut last, since that takes another stage.
func countsFor(g *tile.Graph, x *tile.Tensor, cyclesPerElement float64) []int {
	outer, length, inner := x.Dim(0), x.Dim(1), x.Dim(2)
	if _, plain := x.Strided(); !plain && g.Target().IsHost() {
		cyclesPerElement++ // each vertex first copies its box
	}
	target, shares := g.Target(), grid.Shares(g, float64(outer*max(length, 1)*inner)*cyclesPerElement)
	// A piece of a row should be worth several vector instructions.
	grain := 4 * target.VectorBytes / x.DType().Size()
	if target.IsHost() {
		grain *= 2
	}
	counts := split.Even.Counts([]int{outer, inner / max(grain, 1)}, shares)
	cycles := float64(length*intmath.CeilDiv(inner, counts[1])) * cyclesPerElement
	pieces := min(shares/(counts[0]*counts[1]), int(cycles/leastSplitCycles), length/2)
	pieces = max(pieces, intmath.CeilDiv(length, longestFold/max(min(inner, chunk), 1)))
	return []int{counts[0], max(pieces, 1), counts[1]}
}

func (s stage) vertex(dtype tensor.DType) func([]tile.Operand) error {
	switch dtype {
	case tensor.Float32:
		return folding(s, &float32Vectors)
	case tensor.Float64:
		return folding(s, plainVectors(math.Inf(-1), math.Inf(1)))
	case tensor.Int32:
		return folding(s, plainVectors[int32](math.MinInt32, math.MaxInt32))
	case tensor.Int64:
		return folding(s, plainVectors[int64](math.MinInt64, math.MaxInt64))
	case tensor.Uint32:
		return folding(s, plainVectors[uint32](0, math.MaxUint32))
	case tensor.Uint64:
		return folding(s, plainVectors[uint64](0, math.MaxUint64))
	case tensor.Int8:
		return folding(s, plainVectors[int8](math.MinInt8, math.MaxInt8))
	case tensor.Uint8:
		return folding(s, plainVectors[uint8](0, math.MaxUint8))
	case tensor.Bool:
		return folding(s, plainVectors[uint8](0, 1))
	}
	panic(fmt.Sprintf("reduce: cannot reduce %v", dtype))
}
