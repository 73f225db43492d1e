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
	last := x.Rank() - 1
	lines := x.MoveDim(axis, last)
	if longest := LongestLine(g.Target(), x.DType().Size()); lines.Dim(last) > longest {
		return s.inChunks(g, lines, longest).MoveDim(last, axis)
	}
	out := g.Variable("scan", x.DType(), lines.Shape()...)
	if out.Len() > 0 {
		run := scanners[x.DType()]
		g.Spread(tile.Work{Name: "scan", CyclesPerItem: 2 * float64(lines.Dim(last)), Run: func(o []tile.Operand) error {
			run(s, &o[0], &o[1])
			return nil
		}}, last, tile.Out(out), tile.In(lines))
	}
	return out.MoveDim(last, axis)
}

// inChunks scans each chunk of a line, and then carries in the totals of those before it.
func (s Scan) inChunks(g *tile.Graph, lines *tile.Tensor, chunk int) *tile.Tensor {
	identity, fold, total := 0.0, expr.Add, reduce.Sum
	if s.Product {
		identity, fold, total = 1, expr.Mul, reduce.Prod
	}
	last, length := lines.Rank()-1, lines.Dim(-1)
	outer, chunks := slices.Clip(lines.Shape()[:last]), intmath.CeilDiv(length, chunk)
	value, _ := tensor.FromFloat64s(lines.DType(), []float64{identity}) // fails only for types that are not real
	filler := g.Constant("identity", value).Broadcast(append(outer, chunks*chunk-length)...)
	padded := g.Reshape(g.Contiguous(tile.Concat(last, lines, filler)), append(outer, chunks, chunk)...)
	carried := Scan{s.Product, s.Reverse, true}.Along(g, reduce.Apply(g, total, padded, []int{last + 1}), last)
	result := elementwise.Apply(g, fold, s.Along(g, padded, last+1), carried)
	return g.Reshape(result, append(outer, chunks*chunk)...).Slice(last, 0, length)
}

var scanners = map[tensor.DType]func(s Scan, out, in *tile.Operand){
	tensor.Float32: scanLines[float32], tensor.Float64: scanLines[float64],
	tensor.Int32: scanLines[int32], tensor.Int64: scanLines[int64], tensor.Uint32: scanLines[uint32], tensor.Uint64: scanLines[uint64],
}

const stepsPerTick = 1 << 12

func scanLines[T float32 | float64 | int32 | int64 | uint32 | uint64](s Scan, out, in *tile.Operand) {
	dst, src, length := tile.Elements[T](out), tile.Elements[T](in), in.Shape[len(in.Shape)-1]
	for line := 0; line < len(src); line += length {
		i, step, sofar := line, 1, T(0)
		if s.Reverse {
			i, step = line+length-1, -1
		}
		if s.Product {
			sofar = 1
		}
		for done := range length {
			if done%stepsPerTick == 0 {
				out.Tick(min(length, stepsPerTick))
			}
			before := sofar
			if s.Product {
				sofar *= src[i]
			} else {
				sofar += src[i]
			}
			dst[i] = sofar
			if s.Exclusive {
				dst[i] = before
			}
			i += step
		}
	}
}
