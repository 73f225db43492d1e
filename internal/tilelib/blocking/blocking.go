// Package blocking plans the vertices that do more than a product on a simulated tile, such as attention. It cuts
// their work into equal blocks, one to a tile, and takes several steps where a tile has no room for its share.
package blocking

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A Product estimates the cycles in which one tile multiplies [rows, depth] by [depth, columns].
type Product func(rows, depth, columns int) int

// A Device is the tiles of a graph, as they multiply operands of one type.
type Device struct {
	Graph              *tile.Graph
	Operands, Partials tensor.DType
	// Budget is the bytes of a tile that temporaries may take.
	Budget  int
	Product Product
}

// A Plan cuts dimension d of a shape Counts[d] ways, into blocks that are Block[d] long but for the last.
type Plan struct {
	Shape, Counts, Block []int
	// Summed is the dimension along which the blocks' results are added up.
	// One tile takes Serial neighbours along it in turn, which make a chain, and keeps one result for them.
	Summed, Serial int
	// Rounds is how many chains the busiest tile has.
	Rounds int
	Cost
}

// Cost is that of the busiest tile.
type Cost struct{ Cycles, Bytes int }

// Steps is how many blocks the busiest tile has, one after another.
func (p *Plan) Steps() int { return p.Rounds * p.Serial }

// Terms counts the results along the summed dimension.
func (p *Plan) Terms() int { return intmath.CeilDiv(p.Counts[p.Summed], p.Serial) }

func (p *Plan) blocks() int { return intmath.Product(p.Counts) }
func (p *Plan) chains() int { return p.blocks() / p.Counts[p.Summed] * p.Terms() }
func (p *Plan) tiles() int  { return intmath.CeilDiv(p.chains(), p.Rounds) }

//go:noinline
func (p *Plan) clone() *Plan {
	copied := *p
	copied.Counts, copied.Block = slices.Clone(p.Counts), slices.Clone(p.Block)
	return &copied
}

// mostSteps bounds the size of a program, in which each step has its own vertices and exchange.
const mostSteps = 32

// Search returns the plan of fewest cycles within the budget, or else the one of fewest bytes. The shape has no size of 0.
// Plans of several steps are tried only where memory is short.
func (d *Device) Search(shape []int, summed int, cost func(p *Plan, product Product) Cost) *Plan {
	const roomy = 0.75
	best := &Plan{Shape: shape, Summed: summed, Cost: Cost{math.MaxInt, math.MaxInt}}
	// Asking for a product's cycles is slow, so it is done only for the plans that would win at the peak rate.
	consider := func(p *Plan) {
		if !d.beats(p, cost(p, d.atPeakRate), best) {
			return
		}
		if p.Cost = cost(p, d.Product); d.beats(p, p.Cost, best) {
			best = p.clone()
		}
	}
	for _, steps := range [...]int{1, mostSteps} {
		likely := best
		d.eachPlan(shape, summed, steps, func(p *Plan) {
			if p.Cost = cost(p, d.atPeakRate); d.beats(p, p.Cost, likely) {
				likely = p.clone()
			}
		})
		consider(likely)
		d.eachPlan(shape, summed, steps, consider)
		if float64(best.Bytes) <= roomy*float64(d.Budget) {
			break
		}
	}
	return best
}

// beats charges a cycle for each block, so that work is not spread for a negligible gain.
func (d *Device) beats(p *Plan, cost Cost, best *Plan) bool {
	if excess := max(cost.Bytes, d.Budget) - max(best.Bytes, d.Budget); excess != 0 {
		return excess < 0
	}
	return cost.Cycles+p.blocks() < best.Cycles+best.blocks()
}

func (d *Device) atPeakRate(rows, depth, columns int) int {
	target := d.Graph.Target()
	rate := target.MixedMACs
	if d.Operands == tensor.Float32 {
		rate = target.Float32MACs
	} else if d.Partials == tensor.Float16 {
		rate = target.Float16MACs
	}
	return int(min(float64(rows)*float64(depth)*float64(columns)/float64(rate), math.MaxInt32))
}

// eachPlan visits one Plan over and over, with other counts.
func (d *Device) eachPlan(shape []int, summed, steps int, visit func(*Plan)) {
	tiles := split.TilesOf(d.Graph).Count
	p := &Plan{Shape: shape, Summed: summed, Counts: make([]int, len(shape)), Block: make([]int, len(shape))}
	choices := make([][]int, len(shape))
	for dim, size := range shape {
		choices[dim] = countsOf(size, tiles*steps)
	}
	var choose func(dim, blocks int)
	choose = func(dim, blocks int) {
		if dim == len(shape) {
			d.Graph.Tick(stepsPerPlan)
			// A chain takes the steps that the blocks need anyway, or else is as long as it can be.
			for _, p.Serial = range [...]int{min(intmath.CeilDiv(blocks, tiles), p.Counts[summed]), min(p.Counts[summed], steps)} {
				if p.Rounds = intmath.CeilDiv(p.chains(), tiles); p.Steps() <= steps {
					visit(p)
				}
			}
			return
		}
		for _, count := range choices[dim] {
			if blocks*count > tiles*steps {
				break
			}
			p.Counts[dim], p.Block[dim] = count, intmath.CeilDiv(shape[dim], count)
			choose(dim+1, blocks*count)
		}
	}
	choose(0, 1)
}

const stepsPerPlan = 64

// countsOf lists ways to cut a size that leave no block empty: those that divide it, and others at least an eighth apart.
func countsOf(size, most int) []int {
	counts := []int{1}
	for count := 2; count <= min(size, most); count++ {
		last := counts[len(counts)-1]
		if size%count == 0 || count > last+last/8 && split.RoundUp.Count(size, count) == count {
			counts = append(counts, count)
		}
	}
	return counts
}

// A Block is the work of one vertex. Its index along the summed dimension is that of its term.
type Block struct {
	split.Box
	Set  *tile.ComputeSet
	Tile int
	// Continues says that the block is not the first of its chain.
	Continues bool
}

// Result connects the block's result, and maps it to its tile.
func (b *Block) Result(g *tile.Graph, t *tile.Tensor) tile.Connection {
	if b.Continues {
		return tile.InOut(t)
	}
	g.Map(t, b.Tile)
	return tile.Out(t)
}

// Each appends a compute set for each step, and visits the blocks.
func (d *Device) Each(p *Plan, name string, visit func(*Block)) {
	for step := range p.Steps() {
		set := d.Graph.Compute(name)
		p.EachOfStep(step, split.TilesOf(d.Graph), func(b *Block) {
			d.Graph.Tick(stepsPerPlan)
			b.Set = set
			visit(b)
		})
	}
}

// EachOfStep visits the blocks of one step, which have no Set. Each overwrites the one before.
// Those that differ only in the last dimension are on neighbours, which receive what they share faster.
func (p *Plan) EachOfStep(step int, tiles split.Tiles, visit func(*Block)) {
	chains := split.Grid{Shape: p.Shape, Counts: slices.Clone(p.Counts), Rule: split.RoundUp}
	chains.Counts[p.Summed] = p.Terms()
	rank, round, link := len(p.Shape), step/p.Serial, step%p.Serial
	b := &Block{Box: split.Box{Begin: make([]int, rank), End: make([]int, rank), Index: make([]int, rank)}, Continues: link > 0}
	first := round * p.tiles()
	for i := range min(p.tiles(), p.chains()-first) {
		chains.Seek(b.Box, first+i)
		if block := b.Index[p.Summed]*p.Serial + link; block < p.Counts[p.Summed] {
			b.Begin[p.Summed], b.End[p.Summed] = split.RoundUp.Bounds(p.Shape[p.Summed], p.Counts[p.Summed], block)
			b.Tile = tiles.At(i)
			visit(b)
		}
	}
}

// EachSize visits the sizes that blocks have, some perhaps more than once.
func (p *Plan) EachSize(visit func(sizes []int)) {
	sizes := make([]int, len(p.Shape))
	for corner := range 1 << len(sizes) {
		for dim, size := range p.Shape {
			begin, end := split.RoundUp.Bounds(size, p.Counts[dim], (corner>>dim&1)*(p.Counts[dim]-1))
			sizes[dim] = end - begin
		}
		visit(sizes)
	}
}

// Variable returns an unmapped tensor in which each block is contiguous, when dimension d is cut counts[d] ways.
func (d *Device) Variable(name string, dtype tensor.DType, shape, counts []int) *tile.Tensor {
	t, err := d.Graph.Partitionable(name, dtype, shape, counts)
	if err != nil {
		panic(err)
	}
	return t
}

// ExchangeCycles estimates a step in which the busiest tile receives so many bytes.
func (d *Device) ExchangeCycles(bytes int) int {
	target := d.Graph.Target()
	return target.SyncCycles + bytes/target.ExchangeBytes
}

// Vectors counts the loads or stores that so many elements take.
func (d *Device) Vectors(elements int, dtype tensor.DType) int {
	return intmath.CeilDiv(elements*dtype.Size(), d.Graph.Target().VectorBytes)
}

// A Note is a line of an operator's plan in a profile.
type Note string

func (n Note) String() string { return string(n) }

// Describe adds a plan to the graph's scope. The names are those of its dimensions.
func (d *Device) Describe(p *Plan, what, method string, names ...string) {
	parts := []string{method}
	for dim, count := range p.Counts {
		if count > 1 {
			parts = append(parts, fmt.Sprint(names[dim], " ", count))
		}
	}
	if p.Steps() > 1 {
		parts = append(parts, fmt.Sprint("in ", p.Steps(), " steps"))
	}
	scope := d.Graph.Scope()
	scope.Notes = append(scope.Notes, Note(fmt.Sprintf("%s: %s; %d tiles", what, strings.Join(parts, ", "), p.tiles())))
	if p.Bytes > d.Budget {
		scope.Notes = append(scope.Notes, Note(fmt.Sprintf("exceeds its memory proportion, since no plan keeps to %d temporary bytes a tile", d.Budget)))
	}
}
