package scan

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/gather"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Tabulate returns the int64 vector of at(0) to at(n-1), computed on the tiles.
func Tabulate(g *tile.Graph, n int, at func(i int) int) *tile.Tensor {
	numbers := g.Variable("numbers", tensor.Int64, n)
	g.Spread(tile.Work{Name: "tabulate", CyclesPerItem: 2, Run: func(o []tile.Operand) error {
		out := tile.Elements[int64](&o[0])
		for i := range out {
			out[i] = int64(at(o[0].Origin[0] + i))
		}
		return nil
	}}, 1, tile.Out(numbers))
	return numbers
}

// Counting returns the int64 numbers from 0 to n-1.
func Counting(g *tile.Graph, n int) *tile.Tensor { return Tabulate(g, n, func(i int) int { return i }) }

// Positions lists where a vector of n bools, n above 0, is true. The list is
// filled up with n to a length of n+1, and count says how long it really is.
func Positions(g *tile.Graph, mask *tile.Tensor) (positions, count *tile.Tensor) {
	n := mask.Len()
	sofar := Scan{}.Along(g, elementwise.Cast(g, mask, tensor.Int64), 0)
	// The false ones all go to a spare last place.
	place := expr.Where(expr.Arg(0), expr.Arg(1).Sub(expr.Const(1)), expr.Const(float64(n+1)))
	positions = Tabulate(g, n+2, func(int) int { return n })
	gather.Slices(positions, elementwise.Map(g, place, mask, sofar), 0).Put(g, Counting(g, n))
	return positions.Slice(0, 0, n+1), sofar.Slice(0, n-1, n)
}
