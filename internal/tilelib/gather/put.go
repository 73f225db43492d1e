package gather

import (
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
	p := newPlan(g, l)
	strategyFor(g).planPut(p)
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
