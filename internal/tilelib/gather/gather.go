// Package gather reads and writes a table at indices that are known only at run
// time. Indices are int32 or int64, and a negative one counts from the end.
//
// Exchanges are fixed at compile time, so on a simulated target the indices
// travel to the table: each tile serves the rows that it holds, and leaves zeros
// for the rest, and the partial results are combined by bitwise OR.
package gather

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// Lookup pairs a table with indices, in the one form that serves every operator:
//
//	result[i...] = table[i..., indices[i..., :]...]
//
// Either may have size 1 along a leading dimension, and is then repeated along it.
type Lookup struct {
	table, indices *tile.Tensor
}

// Slices looks up whole slices along an axis. The indices' dimensions take that axis' place.
func Slices(data, indices *tile.Tensor, axis int) Lookup {
	table := withUnits(data.MoveDim(axis, data.Rank()-1), axis, indices.Rank())
	return Lookup{table, withUnits(withUnits(indices, indices.Rank(), data.Rank()-axis), 0, axis)}
}

// Elements looks up one element along an axis for each index. The indices have
// the data's rank, and are no larger along the other axes.
func Elements(data, indices *tile.Tensor, axis int) Lookup {
	end := slices.Clone(indices.Shape())
	end[axis] = data.Dim(axis)
	table := data.Box(make([]int, len(end)), end).MoveDim(axis, len(end)-1).Unsqueeze(axis)
	return Lookup{table, indices.Unsqueeze(len(end))}
}

// Points looks up the slices whose coordinates lie along the indices' last
// dimension. Data and indices share their first batch dimensions.
func Points(data, indices *tile.Tensor, batch int) Lookup {
	last, depth := indices.Rank()-1, indices.Dim(-1)
	table := data
	for range depth {
		table = table.MoveDim(batch, data.Rank()-1)
	}
	return Lookup{withUnits(table, batch, last-batch), withUnits(indices, last, data.Rank()-batch-depth)}
}

// withUnits inserts count dimensions of size 1.
func withUnits(t *tile.Tensor, dim, count int) *tile.Tensor {
	for range count {
		t = t.Unsqueeze(dim)
	}
	return t
}

// rank is the number of leading dimensions, which the result has.
func (l Lookup) rank() int { return l.indices.Rank() - 1 }

// CreateTable returns the data that [Slices] serves best with indices of the
// given type and shape: row-major on the host, and else spread over rows and
// columns so that the table stays where it is. Both arguments may be placeholders.
func CreateTable(g *tile.Graph, name string, data, indices *tile.Tensor, axis int) *tile.Tensor {
	if data.Len() == 0 || indices.Len() == 0 {
		return g.Linear(name, data.DType(), data.Shape()...)
	}
	return strategyFor(g).createTable(g, name, data, indices, axis)
}
