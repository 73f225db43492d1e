package tiletest

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// BusyFractions returns, for each of g's compute sets, the fraction of its time that the host's
// threads spend working, if a vertex takes time in proportion to the size of one of its operands.
func BusyFractions(g *tile.Graph, operand int) (fractions []float64) {
	for _, step := range g.Program() {
		set, ok := step.(*tile.ComputeSet)
		if !ok {
			continue
		}
		loads, total := make([]float64, g.Target().Threads), 0.0
		for _, v := range set.Vertices {
			size := float64(v.Connections[operand].Tensor.Len())
			loads[slices.Index(loads, slices.Min(loads))] += size
			total += size
		}
		fractions = append(fractions, total/(slices.Max(loads)*float64(len(loads))))
	}
	return fractions
}
