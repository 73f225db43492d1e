package sorting

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// suitsLanes reports whether lines are so short that it is cheaper to compare every element with
// all k of the best, for several lines at once, than to pick out the elements that might belong.
func suitsLanes(lines *tile.Tensor, k int) bool {
	const mostPerKept, longest = 256, 2048
	n := lines.Dim(1)
	return lines.DType() == tensor.Float32 && lines.Dim(0) >= kernel.RankedColumns/2 &&
		k <= kernel.MostRanked && n <= min(mostPerKept*k, longest, kernel.MostRankSteps/k)
}

// firstInLanes is First for such lines. It turns a few at a time into columns.
func firstInLanes(g *tile.Graph, lines *tile.Tensor, k int, descending bool) *tile.Tensor {
	const width, floatBytes = kernel.RankedColumns, 4
	n, first := lines.Dim(1), g.Variable("first", tensor.Int64, lines.Dim(0), k)
	cycles := float64(n*(2*k+12))/width + float64(2*k)
	g.Spread(tile.Work{Name: "select", CyclesPerItem: cycles, Run: func(o []tile.Operand) error {
		var ranking kernel.Ranking
		out, in, columns := tile.Elements[int64](&o[0]), &o[1], &o[2]
		for line := 0; line < in.Shape[0]; line += width {
			count := min(width, in.Shape[0]-line)
			kernel.CopyStrided(columns.Data, in.Data[line*in.Strides[0]*floatBytes:], floatBytes, []int{n, count}, []int{width, 1}, []int{in.Strides[1], in.Strides[0]})
			best := ranking.First(tile.Elements[float32](columns)[:n*width], k, descending)
			for column := range count {
				positions := out[(line+column)*k:][:k]
				for i := range positions {
					positions[i] = int64(best[i].Rows[column])
				}
			}
		}
		return nil
	}}, 1, tile.Out(first), tile.In(lines).AnyStrides(), tile.Scratch(n*width*floatBytes))
	return first
}
