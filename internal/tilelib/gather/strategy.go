package gather

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// A strategy is what differs between the host and a simulated target.
type strategy interface {
	createTable(g *tile.Graph, name string, data, indices *tile.Tensor, axis int) *tile.Tensor
	// planTake partitions a lookup, and returns an unmapped variable for its result.
	planTake(p *plan) *tile.Tensor
	// planPut makes no replicas, since two tiles must not write one element.
	planPut(p *plan)
}

func strategyFor(g *tile.Graph) strategy {
	if g.Target().IsHost() {
		return host{}
	}
	return tiled{}
}

// host never cuts the rows, since every vertex can read all of them.
type host struct{}

func (host) createTable(g *tile.Graph, name string, data, _ *tile.Tensor, _ int) *tile.Tensor {
	return g.Linear(name, data.DType(), data.Shape()...)
}

func (h host) planTake(p *plan) *tile.Tensor {
	if _, plain := p.table.Strided(); !plain {
		// Otherwise every vertex would copy it.
		p.table = p.graph.Contiguous(p.table)
	}
	p.split(batch|column|query, h.shares(p))
	p.replicas = p.parts(query)
	return p.graph.Variable("gathered", p.table.DType(), p.resultShape()...)
}

func (h host) planPut(p *plan) { p.split(batch|column, h.shares(p)) }

// shares allows for resolving each index and copying each byte.
func (host) shares(p *plan) int {
	const cyclesPerIndex, bytesPerCycle = 10, 4
	cycles := p.extent(batch|query)*cyclesPerIndex + p.extent(batch|column|query)*p.table.DType().Size()/bytesPerCycle
	return grid.Shares(p.graph, float64(cycles))
}

// tiled sends the indices to the blocks of the table.
type tiled struct{}

func (tiled) createTable(g *tile.Graph, name string, data, indices *tile.Tensor, axis int) *tile.Tensor {
	p := newPlan(g, Slices(data, indices, axis))
	p.splitForTake()
	rank := len(p.counts) - 1
	counts := slices.Concat(p.counts[:axis], p.counts[rank:], p.counts[axis+indices.Rank():rank])
	table := p.partitionable(name, data.Shape(), counts).WithMetadata(data.Metadata())
	p.Lookup = Slices(table, indices, axis)
	for i, block := range p.tableBlocks() {
		g.Map(block, p.tile(0, i))
	}
	return table
}

func (tiled) planTake(p *plan) *tile.Tensor {
	p.splitForTake()
	return p.partitionable("gathered", p.resultShape(), p.counts[:p.rank()])
}

func (tiled) planPut(p *plan) {
	spare := p.splitColumns()
	// Each block of rows receives every value, so it pays to be about as large as they are.
	blockBytes := min(max(p.trafficBytes(), leastRowBlockBytes), p.target.TileBytes/tileFraction+1)
	p.split(row, min(spare, intmath.CeilDiv(p.blockBytes(), blockBytes)))
	p.addRounds()
}

// partitionable returns an unmapped tensor of the table's type, with counts that the plan chose.
func (p *plan) partitionable(name string, shape, counts []int) *tile.Tensor {
	t, err := p.graph.Partitionable(name, p.table.DType(), shape, counts)
	if err != nil {
		panic(err)
	}
	return t
}
