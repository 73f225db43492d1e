package attention

import (
	"fmt"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The dimensions that are cut over simulated tiles.
const (
	batchDim = iota
	headDim
	keyDim
	queryDim
)

// A tiling is a Problem on a simulated target.
type tiling struct {
	*blocking.Device
	Problem
	job
	// masks has Keep and Bias as [batch, heads, queries, keys]. Either may be nil.
	masks [2]*tile.Tensor
	// varies says along which of those dimensions a mask is not repeated.
	varies [2][4]bool
}

// OnTiles solves a problem on a simulated target. Q, K and V have the device's type of operand, and none is empty.
// A tile receives a block of them, and holds the scores of only some of its queries at a time.
func OnTiles(d *blocking.Device, p Problem) *tile.Tensor {
	p.K, p.V = distinctHeads(p.K, p.V)
	t := &tiling{Device: d, Problem: p, job: newJob(p)}
	for i, mask := range [...]*tile.Tensor{p.Keep, p.Bias} {
		t.setMask(i, mask)
	}
	plan, _ := plans.Get(t.key(), func() (*blocking.Plan, error) {
		return d.Search([]int{t.batch, t.keyHeads, t.capacity, t.queries}, keyDim, t.cost), nil
	})
	what := fmt.Sprintf("attention of %v to %d keys", p.Q, t.capacity)
	method := fmt.Sprintf("%v partials, scores of %d queries at a time", d.Partials, t.rowsAtOnce(plan.Block))
	d.Describe(plan, what, method, "batch", "heads", "keys", "queries")

	results := t.attendToBlocks(plan)
	if plan.Counts[keyDim] > 1 {
		return t.combine(results).Transpose(0, 2, 1, 3)
	}
	return d.Graph.Reshape(results, t.batch, t.queries, t.keyHeads*t.group, t.valueWidth).Transpose(0, 2, 1, 3)
}

// plans has the results of recent searches.
var plans = limit.Cache[string, *blocking.Plan]{Capacity: 256}

// key is all that the plan, and the cycles of its vertices, depend on.
func (t *tiling) key() string {
	var masks [2]tensor.DType
	for i, mask := range t.masks {
		if mask != nil {
			masks[i] = mask.DType()
		}
	}
	return fmt.Sprintf("%#v %#v %#v %v", *t.Graph.Target(), split.TilesOf(t.Graph), t.job, []any{t.Operands, t.Partials, t.Budget, masks, t.varies})
}

func (t *tiling) setMask(i int, mask *tile.Tensor) {
	if mask == nil {
		return
	}
	shape := []int{t.batch, t.keyHeads * t.group, t.queries, t.capacity}
	t.masks[i] = mask.Broadcast(shape...)
	for dim, size := range shape {
		repeated := t.masks[i].Slice(dim, 0, 1).Broadcast(shape...)
		t.varies[i][dim] = size > 1 && !repeated.Equal(t.masks[i]) || dim == len(shape)-1
	}
}

// maskOf returns a block of a mask, in which a dimension that only repeats has size 1.
func (t *tiling) maskOf(i int, b split.Box) *tile.Tensor {
	if t.masks[i] == nil {
		return nil
	}
	begin := []int{b.Begin[batchDim], b.Begin[headDim] * t.group, b.Begin[queryDim], b.Begin[keyDim]}
	end := []int{b.End[batchDim], b.End[headDim] * t.group, b.End[queryDim], b.End[keyDim]}
	for dim, varies := range t.varies[i] {
		if !varies {
			begin[dim], end[dim] = 0, 1
		}
	}
	return t.masks[i].Box(begin, end)
}

// inputBytes is what the tile of a block receives.
func (t *tiling) inputBytes(block []int) int {
	heads := block[batchDim] * block[headDim]
	bytes := heads * (t.group*block[queryDim]*t.width + block[keyDim]*(t.width+t.valueWidth)) * t.Operands.Size()
	for i, mask := range t.masks {
		if mask == nil {
			continue
		}
		maskBytes := mask.DType().Size()
		for dim, size := range [...]int{block[batchDim], block[headDim] * t.group, block[queryDim], block[keyDim]} {
			if t.varies[i][dim] {
				maskBytes *= size
			}
		}
		bytes += maskBytes
	}
	return bytes
}

// rowBytes is the scratch memory for one query: its scores, and the sums of its values.
func (t *tiling) rowBytes(keys int) int { return (keys + t.valueWidth) * t.Partials.Size() }

// rowsAtOnce is how many of the queries that share a head of keys have their scores in memory together.
//
//go:noinline
func (t *tiling) rowsAtOnce(block []int) int {
	const scoresShare = 4
	rows := t.group * block[queryDim]
	most := max(t.Budget/scoresShare/t.rowBytes(block[keyDim]), 1)
	return intmath.CeilDiv(rows, intmath.CeilDiv(rows, most))
}

// The cycles for a vector of scores. Those of the softmax are as in package nn.
const softmaxVectorCycles, softmaxRowCycles, maskVectorCycles, softcapVectorCycles = 10, 30, 1, 6

// computeCycles estimates the vertex of a block.
func (t *tiling) computeCycles(block []int, product blocking.Product) int {
	keys, rows, atOnce := block[keyDim], t.group*block[queryDim], t.rowsAtOnce(block)
	perVector := softmaxVectorCycles
	for _, masked := range [...]bool{t.Keep != nil, t.Bias != nil, t.job.Causal} {
		if masked {
			perVector += maskVectorCycles
		}
	}
	if t.job.Softcap > 0 {
		perVector += softcapVectorCycles
	}
	softmax := t.Graph.Target().VertexCycles(atOnce*t.Vectors(keys, t.Operands), float64(perVector)) + atOnce*softmaxRowCycles
	piece := product(atOnce, t.width, keys) + softmax + product(atOnce, keys, t.valueWidth)
	// The matrix unit reads both operands along the sum, so the values are transposed.
	transpose := t.Vectors(keys*t.valueWidth, t.Operands)
	return block[batchDim] * block[headDim] * (transpose + intmath.CeilDiv(rows, atOnce)*piece)
}

func (t *tiling) cost(p *blocking.Plan, product blocking.Product) blocking.Cost {
	block, tiles := p.Block, split.TilesOf(t.Graph).Count
	inputs, rows := t.inputBytes(block), block[batchDim]*block[headDim]*t.group*block[queryDim]
	cost := blocking.Cost{
		Cycles: p.Steps() * (t.ExchangeCycles(inputs) + t.computeCycles(block, product)),
		Bytes:  inputs + t.rowsAtOnce(block)*t.rowBytes(block[keyDim]),
	}
	if p.Counts[keyDim] == 1 {
		results := p.Rounds * rows * t.valueWidth * t.Operands.Size()
		// The result is no temporary, but what a tile has beyond an even share counts as one.
		cost.Bytes += results - t.batch*t.keyHeads*t.rows()*t.valueWidth*t.Operands.Size()/tiles
		if t.queries%block[queryDim] != 0 && t.batch > 1 {
			cost.Cycles += t.ExchangeCycles(results) // no view joins samples that are cut unevenly
		}
		return cost
	}
	partialBytes := (t.valueWidth + statistics) * floatBytes
	kept, gathered := p.Rounds*rows*partialBytes, intmath.CeilDiv(t.batch*t.keyHeads*t.rows(), tiles)*p.Terms()*partialBytes
	cost.Cycles += t.ExchangeCycles(max(kept, gathered)) + t.Vectors(gathered, tensor.Uint8)*combineVectorCycles
	cost.Bytes = kept + max(cost.Bytes, gathered)
	return cost
}

// attendToBlocks returns [chains of blocks of keys, batch, queries, heads of keys, the results of a group].
// Where the keys are cut, a result is float32 and is followed by its statistics.
func (t *tiling) attendToBlocks(p *blocking.Plan) *tile.Tensor {
	key, tiles := t.key(), split.TilesOf(t.Graph)
	results := t.Graph.Repeated("attention", resultsKey(key), func() *tile.Tensor { return t.layResults(p) })
	j, atOnce := t.job, t.rowsAtOnce(p.Block)
	cycles := map[[4]int]int{}
	p.EachSize(func(sizes []int) { cycles[[4]int(sizes)] = t.computeCycles(sizes, t.Product) })
	for step := range p.Steps() {
		set := t.Graph.Compute("attention")
		set.Like(fmt.Sprint(key, step), results, t.Q, t.K, t.V, t.masks[0], t.masks[1], t.Lengths)
		set.AddLater(func(set *tile.ComputeSet) {
			p.EachOfStep(step, tiles, func(b *blocking.Block) {
				block := [4]int(b.Sizes())
				vertex := &blockVertex{job: &j, partials: t.Partials, atOnce: atOnce, cycles: cycles[block], continues: b.Continues}
				out := tile.Out(resultOf(results, b.Index[keyDim], b.Box))
				if b.Continues {
					out = tile.InOut(out.Tensor)
				}
				set.Add(b.Tile, vertex, t.connect(b.Box, out, atOnce*t.rowBytes(block[keyDim]))...)
			})
		})
	}
	return results
}

type resultsKey string

// layResults maps the result of each chain to its tile.
func (t *tiling) layResults(p *blocking.Plan) *tile.Tensor {
	dtype, width := t.Operands, t.valueWidth
	if p.Counts[keyDim] > 1 {
		dtype, width = tensor.Float32, width+statistics
	}
	results := t.Variable("attention", dtype, []int{p.Terms(), t.batch, t.queries, t.keyHeads, t.group * width},
		[]int{p.Terms(), p.Counts[batchDim], p.Counts[queryDim], p.Counts[headDim], 1})
	for round := range p.Rounds {
		p.EachOfStep(round*p.Serial, split.TilesOf(t.Graph), func(b *blocking.Block) {
			t.Graph.Map(resultOf(results, b.Index[keyDim], b.Box), b.Tile)
		})
	}
	return results
}

// resultOf returns what a block writes of a term of the results.
func resultOf(results *tile.Tensor, term int, b split.Box) *tile.Tensor {
	return results.Box([]int{term, b.Begin[batchDim], b.Begin[queryDim], b.Begin[headDim]},
		[]int{term + 1, b.End[batchDim], b.End[queryDim], b.End[headDim]})
}

func (t *tiling) connect(b split.Box, out tile.Connection, scratchBytes int) []tile.Connection {
	of := func(x *tile.Tensor, group, tokenDim int) tile.Connection {
		begin := []int{b.Begin[batchDim], b.Begin[headDim] * group, b.Begin[tokenDim]}
		return tile.In(x.Box(begin, []int{b.End[batchDim], b.End[headDim] * group, b.End[tokenDim]})).Rows()
	}
	c := make([]tile.Connection, blockOperands)
	c[blockOut] = out
	c[blockOut].Origin = []int{b.Begin[queryDim], b.Begin[keyDim]}
	c[blockQueries], c[blockKeys], c[blockValues] = of(t.Q, t.group, queryDim), of(t.K, 1, keyDim), of(t.V, 1, keyDim)
	c[blockKeep], c[blockBias] = tile.In(t.maskOf(0, b)).Rows(), tile.In(t.maskOf(1, b)).Rows()
	c[blockLengths], c[blockScratch] = tile.In(t.Lengths), tile.Scratch(scratchBytes)
	if t.Lengths != nil && t.Lengths.Len() > 1 {
		c[blockLengths] = tile.In(t.Lengths.Slice(0, b.Begin[batchDim], b.End[batchDim]))
	}
	return c
}

// combineVectorCycles is for a multiplication and an addition.
const combineVectorCycles = 2

// combine weighs each query's results for the blocks of keys. It returns [batch, queries, heads, width].
func (t *tiling) combine(results *tile.Tensor) *tile.Tensor {
	g, blocks, heads := t.Graph, results.Dim(0), t.keyHeads*t.group
	partials := g.Reshape(results, blocks, t.batch, t.queries, heads, t.valueWidth+statistics).MoveDim(0, 3)
	out := g.Variable("attention", t.Operands, t.batch, t.queries, heads, t.valueWidth)
	cycles := blocks * combineVectorCycles * t.Vectors(t.valueWidth+statistics, tensor.Float32)
	j := t.job
	g.Spread(tile.Work{Name: "combine attention", CyclesPerItem: float64(cycles), Run: j.combine}, 3,
		tile.Out(out), tile.In(partials), tile.In(t.Lengths).Whole())
	return out
}
