package gather

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// Put adds the steps that fold values, in the shape that Take would return, into
// the table. Values for one element are folded in row-major order on every target.
func (l Lookup) Put(g *tile.Graph, values *tile.Tensor, fold combine.Func) {
	if values.Len() == 0 {
		return
	}
	if l.rank() == 0 {
		l, values = Lookup{l.table.Unsqueeze(0), l.indices.Unsqueeze(0)}, values.Unsqueeze(0)
	}
	p := planPut(g, l)
	blocks, rows := p.tableBlocks(), p.parts(row)
	c := &codelet{bounds: p.sizes[l.rank():], fold: fold}
	for round := range p.parts(query) {
		p.seek(query, round)
		set := g.Compute("scatter")
		p.eachStrip(func(strip int, indices *tile.Tensor) {
			given := tile.In(p.cut(values, l.rank())).AnyStrides()
			for r := range rows {
				block := p.connectBlock(tile.InOut(blocks[strip*rows+r]).Journaled(), r)
				set.Add(p.tile(0, strip*rows+r), c, given, block, tile.In(indices).AnyStrides())
			}
		})
	}
}

// planPut has no replicas, since two tiles must not write one element.
func planPut(g *tile.Graph, l Lookup) *plan {
	p := newPlan(g, l)
	if p.target.IsHost() {
		p.split(batch|column, p.hostShares())
		return p
	}
	spare := p.splitColumns()
	// Each block of rows hears every value, so it pays to be about as large as they are.
	blockBytes := min(max(p.trafficBytes(), leastRowBlockBytes), p.target.TileBytes/tileFraction+1)
	p.split(row, min(spare, intmath.CeilDiv(p.blockBytes(), blockBytes)))
	p.addRounds()
	return p
}
