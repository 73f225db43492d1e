package sorting

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Groups describes the sets of equal rows among n. All its tensors are int64 vectors.
type Groups struct {
	// Firsts and Sizes have each group's first row and number of rows, and are then filled up to n.
	Firsts, Sizes *tile.Tensor
	// Of has the group of each row, and Count the number of groups.
	Of, Count *tile.Tensor
}

// Distinct groups the rows of a matrix, which has at least one. The groups are in ascending order.
func Distinct(g *tile.Graph, rows *tile.Tensor) Groups {
	n := rows.Dim(0)
	records := least(g, recordsOf(g, rows.Unsqueeze(0), false), n)
	order, heads := positionsOf(records).Squeeze(0), headsOf(g, records.Squeeze(0))
	starts, count := scan.Positions(g, heads)
	// With the first head left out, the running sum starts at group 0.
	later := tile.Concat(0, g.Constant("false", tensor.Vector(false)), heads.Slice(0, 1, n))
	return Groups{
		Firsts: take(g, tile.Concat(0, order, starts.Slice(0, n, n+1)), starts.Slice(0, 0, n)),
		Sizes:  elementwise.Apply(g, expr.Sub, starts.Slice(0, 1, n+1), starts.Slice(0, 0, n)),
		Of:     placed(g, scan.Scan{}.Along(g, elementwise.Cast(g, later, tensor.Int64), 0), order),
		Count:  count,
	}
}

// ByFirstRow returns the groups in the order in which they first occur.
func (s Groups) ByFirstRow(g *tile.Graph) Groups {
	n := s.Firsts.Len()
	order := First(g, s.Firsts.Unsqueeze(0), n, false).Squeeze(0)
	return Groups{take(g, s.Firsts, order), take(g, s.Sizes, order), take(g, placed(g, scan.Counting(g, n), order), s.Of), s.Count}
}

// headsOf tells which of some ordered records have other keys than the one before.
func headsOf(g *tile.Graph, records *tile.Tensor) *tile.Tensor {
	n, width := records.Dim(0), records.Dim(1)
	heads := g.Variable("heads", tensor.Bool, n-1)
	g.Spread(tile.Work{Name: "compare neighbours", CyclesPerItem: 2 * float64(width), Run: func(o []tile.Operand) error {
		out, these, before := tile.Elements[bool](&o[0]), list{tile.Elements[uint64](&o[1]), width}, list{tile.Elements[uint64](&o[2]), width}
		for i := range out {
			out[i] = !slices.Equal(these.at(i)[:width-1], before.at(i)[:width-1])
		}
		return nil
	}}, 1, tile.Out(heads), tile.In(records.Slice(0, 1, n)), tile.In(records.Slice(0, 0, n-1)))
	return tile.Concat(0, g.Constant("true", tensor.Vector(true)), heads)
}

func take(g *tile.Graph, values, positions *tile.Tensor) *tile.Tensor {
	return gather.Slices(values, positions, 0).Take(g)
}

// placed moves each value to its position in a permutation.
func placed(g *tile.Graph, values, positions *tile.Tensor) *tile.Tensor {
	out := g.Duplicate("placed", values)
	gather.Slices(out, positions, 0).Put(g, values)
	return out
}
