package gather

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// A role says which operands vary along a dimension. Roles combine as a set.
type role uint8

const (
	// batch dimensions are in the table and the indices.
	batch role = 1 << iota
	// column dimensions are in the table alone.
	column
	// query dimensions are in the indices alone.
	query
	// row dimensions are those that an index chooses along.
	row
)

// A plan partitions the dimensions of a lookup's table.
type plan struct {
	Lookup
	graph  *tile.Graph
	target *tile.Target
	tiles  split.Tiles
	// sizes has the result's dimensions, and then the rows'.
	sizes, counts []int
	roles         []role
	// replicas is the number of query partitions that are served at once. The rest wait for later rounds.
	replicas int
	// start is the position in tiles of the first block.
	start int
	// begin and end are the box that seek has chosen.
	begin, end []int
}

func newPlan(g *tile.Graph, l Lookup) *plan {
	rank, tiles := l.table.Rank(), split.TilesOf(g)
	p := &plan{
		Lookup: l, graph: g, target: g.Target(), tiles: tiles, start: tiles.Hash(l.table.Shape()),
		sizes: slices.Clone(l.table.Shape()), counts: slices.Repeat([]int{1}, rank),
		roles: make([]role, rank), replicas: 1, begin: make([]int, rank), end: make([]int, rank),
	}
	for d, size := range l.table.Shape() {
		switch {
		case d >= l.rank():
			p.roles[d] = row
		case l.indices.Dim(d) == 1:
			p.roles[d] = column
		case size == 1:
			p.roles[d], p.sizes[d] = query, l.indices.Dim(d)
		default:
			p.roles[d] = batch
		}
	}
	return p
}

const (
	// leastRunBytes is the narrowest strip of columns that a tile takes.
	leastRunBytes = 16
	// leastShareBytes is the least work that repays another tile.
	leastShareBytes = 128
	// leastRowBlockBytes is the smallest block worth cutting by rows, whose results must be combined.
	leastRowBlockBytes = 1024
	// A block of the table, or a round's indices and results, may take this fraction of a tile.
	tileFraction = 6
	// residentDiscount is how much less a byte of the table costs for lying on a tile than for being sent to it.
	residentDiscount = 8
)

// splitForTake finds the cheapest way to share simulated tiles between rows and queries.
func (p *plan) splitForTake() {
	spare := p.splitColumns()
	mostRows := min(spare, intmath.CeilDiv(p.blockBytes(), leastRowBlockBytes))
	best, least := 1, math.Inf(1)
	for rows := mostRows; rows >= 1; rows /= 2 {
		if cost := p.splitRows(rows, spare); cost < least {
			best, least = rows, cost
		}
	}
	p.splitRows(best, spare)
	p.addRounds()
}

// splitColumns makes the splits that cost no second copy of anything large,
// and returns how many tiles are left for each partition.
func (p *plan) splitColumns() int {
	size := p.table.DType().Size()
	tiles := min(p.tiles.Count, max(p.table.Len(), p.extent(batch|column|query))*size/leastShareBytes)
	p.split(batch, tiles)
	p.split(column, min(tiles/p.parts(batch), p.extent(column)*size/leastRunBytes))
	return p.tiles.Count / p.parts(batch|column)
}

// splitRows shares the spare tiles between rows and queries, and returns the cost in bytes to a tile.
func (p *plan) splitRows(rows, spare int) float64 {
	p.split(row, rows)
	p.split(query, 1)
	p.split(query, min(spare/p.parts(row), p.trafficBytes()/leastShareBytes))
	p.replicas = p.parts(query)
	cost := float64(p.blockBytes())
	switch {
	case p.blockBytes() > p.target.TileBytes/tileFraction:
		cost *= float64(p.target.TileBytes)
	case p.replicas == 1:
		cost /= residentDiscount
	}
	if p.parts(row) > 1 {
		cost += float64(p.target.SyncCycles * p.target.ExchangeBytes)
	}
	return cost + float64(p.trafficBytes())
}

// addRounds cuts the queries finer until a tile has room for its share of them.
func (p *plan) addRounds() {
	results := intmath.Product(p.resultShape()) * p.table.DType().Size()
	if grid.ExceedsTiles(p.graph, max(results, p.indices.Len()*p.indices.DType().Size())) {
		return
	}
	for wanted := p.replicas; p.trafficBytes() > p.target.TileBytes/tileFraction && p.extent(query) > 1; {
		wanted += max(p.replicas, wanted/4)
		p.split(query, wanted)
	}
}

func (p *plan) resultShape() []int { return p.sizes[:p.rank()] }

// blockBytes is the size of a partition of the table.
func (p *plan) blockBytes() int { return p.extent(batch|column|row) * p.table.DType().Size() }

// trafficBytes is the size of the indices and results of a partition.
func (p *plan) trafficBytes() int {
	results := p.extent(batch|column|query) * p.table.DType().Size()
	if p.parts(row) > 1 {
		// A tile holds its own partial result, and gathers as much again to combine.
		results *= 2
	}
	return results + p.extent(batch|query)*p.indices.Dim(-1)*p.indices.DType().Size()
}

// split cuts the dimensions of some roles, outermost first, into at most n partitions, none empty.
//
//go:noinline
func (p *plan) split(roles role, n int) {
	for d, size := range p.sizes {
		if p.roles[d]&roles != 0 && size > 0 {
			p.counts[d] = split.RoundUp.Count(size, n)
			n /= size
		}
	}
}

// parts returns the number of partitions along the dimensions of some roles.
func (p *plan) parts(roles role) int {
	n := 1
	for d, count := range p.counts {
		if p.roles[d]&roles != 0 {
			n *= count
		}
	}
	return n
}

// extent returns the size of the largest partition along the dimensions of some roles.
//
//go:noinline
func (p *plan) extent(roles role) int {
	n := 1
	for d, count := range p.counts {
		if p.roles[d]&roles != 0 {
			n *= intmath.CeilDiv(p.sizes[d], count)
		}
	}
	return n
}

// seek moves the box to partition i of a role's dimensions, in row-major order.
func (p *plan) seek(r role, i int) {
	for d, count := range slices.Backward(p.counts) {
		if p.roles[d] == r {
			p.begin[d], p.end[d] = split.RoundUp.Bounds(p.sizes[d], count, i%count)
			i /= count
		}
	}
}

// cut returns the box of t's first rank dimensions, but for those that it is repeated along.
func (p *plan) cut(t *tile.Tensor, rank int) *tile.Tensor {
	var room [2][8]int
	begin, end := append(room[0][:0], p.begin[:rank]...), append(room[1][:0], p.end[:rank]...)
	for d := range rank {
		if t.Dim(d) == 1 {
			begin[d], end[d] = 0, 1
		}
	}
	return t.Box(begin, end)
}

// stepsPerVertex is about the work of adding one.
const stepsPerVertex = 256

// eachStrip seeks each partition of the batch and column dimensions, and passes the
// indices that it serves. Strips that serve the same ones get the same view, which is sent once.
func (p *plan) eachStrip(visit func(strip int, indices *tile.Tensor)) {
	var indices *tile.Tensor
	columns := p.parts(column)
	for strip := range p.parts(batch | column) {
		p.graph.Tick(stepsPerVertex * p.parts(row))
		p.seek(batch, strip/columns)
		p.seek(column, strip%columns)
		if strip%columns == 0 {
			indices = p.cut(p.indices, p.rank())
		}
		visit(strip, indices)
	}
}

// tableBlocks returns the partitions of the table, by strip and then by rows.
func (p *plan) tableBlocks() []*tile.Tensor {
	var blocks []*tile.Tensor
	p.eachStrip(func(int, *tile.Tensor) {
		for r := range p.parts(row) {
			p.seek(row, r)
			blocks = append(blocks, p.cut(p.table, p.table.Rank()))
		}
	})
	return blocks
}

// tile returns where a replica of one of the table's blocks is served.
func (p *plan) tile(replica, block int) int {
	return p.tiles.At(p.start + replica*p.parts(batch|column|row) + block)
}

// connectBlock tells the vertex which rows partition r has.
func (p *plan) connectBlock(c tile.Connection, r int) tile.Connection {
	p.seek(row, r)
	c.Origin = slices.Clone(p.begin[p.rank():])
	return c.AnyStrides()
}
