// Package scan computes running sums and products, and what follows from them.
package scan

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Scan is a running sum, or product, from the first element or the last.
type Scan struct {
	Product, Reverse bool
	// Exclusive leaves each element out of its own result.
	Exclusive bool
}

// LongestLine returns how many items of some bytes a vertex may take as one line.
func LongestLine(target *tile.Target, itemBytes int) int {
	const tileFraction = 32
	return max(grid.Budget(target, tileFraction)/itemBytes, 2)
}

// Along scans an axis of x, whose type has 32 or 64 bits.
func (s Scan) Along(g *tile.Graph, x *tile.Tensor, axis int) *tile.Tensor {
	if g.Target().IsHost() && adjacentLines(x, axis) >= leastColumns {
		return s.downColumns(g, x, axis)
	}
	last := x.Rank() - 1
	lines := x.MoveDim(axis, last)
	if longest := LongestLine(g.Target(), x.DType().Size()); lines.Dim(last) > longest {
		return s.inChunks(g, lines, longest).MoveDim(last, axis)
	}
	out := g.Variable("scan", x.DType(), lines.Shape()...)
	if out.Len() > 0 {
		run := scanners[x.DType()].lines
		g.Spread(tile.Work{Name: "scan", CyclesPerItem: 2 * float64(lines.Dim(last)), Run: func(o []tile.Operand) error {
			run(s, &o[0], &o[1])
			return nil
		}}, last, tile.Out(out), tile.In(lines))
	}
	return out.MoveDim(last, axis)
}

// inChunks scans each chunk of a line, and then carries in the totals of those before it.
func (s Scan) inChunks(g *tile.Graph, lines *tile.Tensor, chunk int) *tile.Tensor {
	fold, total := expr.Add, reduce.Sum
	if s.Product {
		fold, total = expr.Mul, reduce.Prod
	}
	last, length := lines.Rank()-1, lines.Dim(-1)
	outer, chunks := slices.Clip(lines.Shape()[:last]), intmath.CeilDiv(length, chunk)
	value, _ := tensor.FromFloat64s(lines.DType(), []float64{float64(s.identity())}) // fails only for types that are not real
	filler := g.Constant("identity", value).Broadcast(append(outer, chunks*chunk-length)...)
	padded := g.Reshape(g.Contiguous(tile.Concat(last, lines, filler)), append(outer, chunks, chunk)...)
	carried := Scan{s.Product, s.Reverse, true}.Along(g, reduce.Apply(g, total, padded, []int{last + 1}), last)
	result := elementwise.Apply(g, fold, s.Along(g, padded, last+1), carried)
	return g.Reshape(result, append(outer, chunks*chunk)...).Slice(last, 0, length)
}

type number interface {
	float32 | float64 | int32 | int64
}

// A scanner has the vertices for one type.
type scanner struct {
	lines, columns func(s Scan, out, in *tile.Operand)
}

// Integers wrap alike with a sign and without.
var scanners = map[tensor.DType]scanner{
	tensor.Float32: {scanLines[float32], scanFloat32Columns}, tensor.Float64: {scanLines[float64], scanPlainColumns[float64]},
	tensor.Int32: {scanLines[int32], scanPlainColumns[int32]}, tensor.Uint32: {scanLines[int32], scanPlainColumns[int32]},
	tensor.Int64: {scanLines[int64], scanPlainColumns[int64]}, tensor.Uint64: {scanLines[int64], scanPlainColumns[int64]},
}

// identity is the total of no elements.
func (s Scan) identity() int {
	if s.Product {
		return 1
	}
	return 0
}

// walk returns the first of so many positions that the scan takes, and the step to the next.
func (s Scan) walk(length int) (first, step int) {
	if s.Reverse {
		return length - 1, -1
	}
	return 0, 1
}

const stepsPerTick = 1 << 12

func scanLines[T number](s Scan, out, in *tile.Operand) {
	dst, src, length := tile.Elements[T](out), tile.Elements[T](in), in.Shape[len(in.Shape)-1]
	first, step := s.walk(length)
	for line := 0; line < len(src); line += length {
		from, to, left, sofar := line+first, line+first, length, T(s.identity())
		if s.Exclusive {
			dst[to] = sofar
			to += step
			left--
		}
		for ; left > 0; left -= stepsPerTick {
			count := min(left, stepsPerTick)
			out.Tick(count)
			sofar = accumulate(dst, src, to, from, count, step, sofar, s.Product)
			from, to = from+count*step, to+count*step
		}
	}
}

// accumulate takes count elements into a running total, which it stores after each. Inlined, it would keep that in memory.
//
//go:noinline
func accumulate[T number](dst, src []T, to, from, count, step int, sofar T, product bool) T {
	for range count {
		if product {
			sofar *= src[from]
		} else {
			sofar += src[from]
		}
		dst[to] = sofar
		from, to = from+step, to+step
	}
	return sofar
}
