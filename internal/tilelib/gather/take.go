package gather

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/tile"
)

// Take adds the steps that look the indices up, and returns the result.
func (l Lookup) Take(g *tile.Graph) *tile.Tensor {
	if l.rank() == 0 {
		return Lookup{l.table.Unsqueeze(0), l.indices.Unsqueeze(0)}.Take(g).Squeeze(0)
	}
	t := taker{plan: newPlan(g, strategyFor(g).simplify(l))}
	if intmath.Product(t.resultShape()) == 0 {
		return g.Variable("gathered", l.table.DType(), t.resultShape()...)
	}
	t.result = strategyFor(g).planTake(t.plan).WithMetadata(l.table.Metadata())
	t.blocks, t.codelet = t.tableBlocks(), &codelet{bounds: t.sizes[l.rank():], partial: t.parts(row) > 1}
	for first, queries := 0, t.parts(query); first < queries; first += t.replicas {
		t.addRound(first, min(t.replicas, queries-first))
	}
	return t.result
}

type taker struct {
	*plan
	codelet        *codelet
	blocks         []*tile.Tensor
	result         *tile.Tensor
	serve, combine *tile.ComputeSet
}

// addRound serves some partitions of the queries at once.
func (t *taker) addRound(first, count int) {
	t.serve = t.graph.Compute("gather")
	if t.codelet.partial {
		t.combine = t.graph.Compute("combine rows")
	}
	for replica := range count {
		t.seek(query, first+replica)
		t.eachStrip(func(strip int, indices *tile.Tensor) { t.addStrip(replica, strip, indices) })
	}
}

func (t *taker) addStrip(replica, strip int, indices *tile.Tensor) {
	tiles := make([]int, t.parts(row))
	for r := range tiles {
		tiles[r] = t.tile(replica, strip*len(tiles)+r)
	}
	results := []*tile.Tensor{t.cut(t.result, t.rank())}
	if t.codelet.partial {
		results = combine.Partials(t.graph, t.combine, results[0], tiles)
	} else {
		t.graph.Map(results[0], tiles[0])
	}
	for r, on := range tiles {
		block := t.connectBlock(tile.In(t.blocks[strip*len(tiles)+r]), r)
		t.serve.Add(on, t.codelet, tile.Out(results[r]).AnyStrides(), block, tile.In(indices).AnyStrides())
	}
}
