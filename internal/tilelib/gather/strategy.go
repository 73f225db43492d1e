package gather

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// A strategy is what differs between the host and a simulated target.
type strategy interface {
	createTable(g *tile.Graph, name string, data, indices *tile.Tensor, axis int) *tile.Tensor
	// simplify returns an equal lookup that is cheaper to serve.
	simplify(l Lookup) Lookup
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

// simplify drops the repeats of indices that are broadcast along a dimension of the table, so that each moves a run of elements.
func (host) simplify(l Lookup) Lookup {
	view, plain := l.indices.Strided()
	for d := range l.rank() {
		if plain && view.Strides[d] == 0 && l.table.Dim(d) > 1 {
			l.indices = l.indices.Slice(d, 0, 1)
		}
	}
	return l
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

// planPut keeps threads out of each other's cache lines. Where that leaves some idle, each
// reads all the indices and serves a range of rows, if a row costs more to move than to find.
func (h host) planPut(p *plan) {
	shares, size := h.shares(p), p.table.DType().Size()
	p.split(batch|column, shares)
	view, plain := p.table.Strided()
	for d, count := range p.counts {
		if plain && count > 1 {
			p.counts[d] = split.RoundUp.Count(p.sizes[d], min(count, p.sizes[d]*view.Strides[d]*size/leastStripBytes))
		}
	}
	if p.extent(column)*size >= raw.CacheLine {
		p.split(row, min(shares, p.target.Threads)/p.parts(batch|column))
	}
}

// leastStripBytes is the narrowest part of a table that a thread writes.
const leastStripBytes = 4 * raw.CacheLine

// shares allows for resolving each index and copying each byte. A run of some length starts on a cache line of its own, which is a miss.
func (host) shares(p *plan) int {
	const cyclesPerIndex, cyclesPerMiss, bytesPerCycle = 10, 30, 4
	run := float64(p.extent(column)) * float64(p.table.DType().Size())
	cycles := cyclesPerIndex + run/bytesPerCycle
	if run >= raw.CacheLine/2 {
		cycles += cyclesPerMiss
	}
	return grid.Shares(p.graph, float64(p.extent(batch|query))*cycles)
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
		// The replicas that serve a block each keep some of its rows, or the first ones would hold all the table.
		last := block.Rank() - 1
		rows := block.Dim(last)
		for replica := range p.replicas {
			g.Map(block.Slice(last, rows*replica/p.replicas, rows*(replica+1)/p.replicas), p.tile(replica, i))
		}
	}
	return table
}

func (tiled) simplify(l Lookup) Lookup { return l }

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
