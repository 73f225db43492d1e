package gather

import (
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// Fold adds the steps that fold values, in the shape that Take would return, into
// the table. Values for one element are folded in row-major order on every target.
func (l Lookup) Fold(g *tile.Graph, values *tile.Tensor, fold combine.Op) error {
	foldRun, err := fold.For(l.table.DType())
	if err == nil {
		l.put(g, values, &codelet{puts: true, fold: fold, foldRun: foldRun})
	}
	return err
}

// Put is Fold for values that replace what is there, so that the last for an element stays.
func (l Lookup) Put(g *tile.Graph, values *tile.Tensor) {
	l.put(g, values, &codelet{puts: true, foldRun: combine.Replace})
}

func (l Lookup) put(g *tile.Graph, values *tile.Tensor, c *codelet) {
	if values.Len() == 0 {
		return
	}
	if l.rank() == 0 {
		l, values = Lookup{l.table.Unsqueeze(0), l.indices.Unsqueeze(0)}, values.Unsqueeze(0)
	}
	p := newPlan(g, strategyFor(g).simplify(l))
	strategyFor(g).planPut(p)
	blocks, rows := p.tableBlocks(), p.parts(row)
	c.bounds = p.sizes[l.rank():]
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
