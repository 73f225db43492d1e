package quantized

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// A matrixPlan cuts a result into shares of whole grains.
type matrixPlan struct {
	rows, columns, rowGrain, columnGrain int
	// A share takes so many cycles for each of its elements, rows and columns.
	perElement, perRow, perColumn float64
}

func (p matrixPlan) cycles(rows, columns int) float64 {
	return float64(rows)*(float64(columns)*p.perElement+p.perRow) + float64(columns)*p.perColumn
}

func (p matrixPlan) grains() []int {
	return []int{intmath.CeilDiv(p.rows, p.rowGrain), intmath.CeilDiv(p.columns, p.columnGrain)}
}

// counts returns the cut, into at most so many shares, that some threads finish soonest, and the cycles that they take.
func (p matrixPlan) counts(shares, threads int) (best []int, least float64) {
	grains, least := p.grains(), math.Inf(1)
	for across := 1; across <= min(shares, grains[1]); across++ {
		down := min(shares/across, grains[0])
		rows := min(intmath.CeilDiv(grains[0], down)*p.rowGrain, p.rows)
		columns := min(intmath.CeilDiv(grains[1], across)*p.columnGrain, p.columns)
		if cycles := p.cycles(rows, columns) * float64(intmath.CeilDiv(down*across, threads)); cycles < least {
			best, least = []int{down, across}, cycles
		}
	}
	return best, least
}

// each appends a compute set, and visits its shares.
func (p matrixPlan) each(g *tile.Graph, name string, visit func(b *grid.Box, s share)) {
	// Shares each fetch their own operands, so the work that is worth sharing is that of the result once cut.
	threads := g.Target().Threads
	counts, cycles := p.counts(threads, threads)
	counts, _ = p.counts(grid.Shares(g, cycles*float64(intmath.Product(counts))), threads)
	grid.Each(g, name, p.grains(), counts, func(b *grid.Box) {
		begin := [2]int{b.Begin[0] * p.rowGrain, b.Begin[1] * p.columnGrain}
		visit(b, share{begin: begin, end: [2]int{min(b.End[0]*p.rowGrain, p.rows), min(b.End[1]*p.columnGrain, p.columns)}})
	})
}

func (s share) len() int { return (s.end[0] - s.begin[0]) * (s.end[1] - s.begin[1]) }
