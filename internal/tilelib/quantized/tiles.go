package quantized

import (
	"fmt"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Coded is a matrix of packed codes as a simulated target holds it. The first dimension of each tensor is over the columns.
type Coded struct {
	Coding
	// Codes is bytes, and Scales has a float for each block.
	Codes, Scales *tile.Tensor
	// Zeros has a float for each block, or is packed like the codes. If it is nil, the middle code stands for 0.
	Zeros *tile.Tensor
}

// Coding says what the codes of a matrix stand for: (code-zero)*scale, with the first code of a byte in its low bits.
type Coding struct {
	Bits, BlockSize int
	// Levels, if not nil, makes that Levels[code]*scale, with the first code in the high bits.
	Levels *[16]float32
}

// The dimensions that are cut over tiles. The depth counts blocks of codes.
const (
	rowDim = iota
	depthDim
	columnDim
)

// A codedProduct is the product of a matrix with a Coded one on a simulated target.
type codedProduct struct {
	*blocking.Device
	Coded
	a, bias *tile.Tensor
}

// Multiply returns the product of a matrix with w, plus a bias that may be nil, in the device's type of operand.
// The weights travel as codes, and a tile expands a few columns at a time beside the product.
func (w Coded) Multiply(d *blocking.Device, a, bias *tile.Tensor) *tile.Tensor {
	c := &codedProduct{Device: d, Coded: w, a: a, bias: bias}
	rows, depth, columns := a.Dim(0), a.Dim(1), w.Codes.Dim(0)
	d.Graph.Scope().FLOPs += 2 * int64(rows) * int64(depth) * int64(columns)
	plan := d.Search([]int{rows, w.Scales.Dim(1), columns}, depthDim, c.cost)
	what := fmt.Sprintf("%v * %d-bit [%d %d]", a, w.Bits, depth, columns)
	method := fmt.Sprintf("%v partials, %d columns expanded at a time", d.Partials, c.columnsAtOnce(plan.Block))
	d.Describe(plan, what, method, "rows", "in", "out")

	sums := c.multiplyBlocks(plan)
	if plan.Counts[depthDim] > 1 {
		return c.addUp(sums)
	}
	return sums.Squeeze(0)
}

// addUp sums the results for the blocks of the depth.
func (c *codedProduct) addUp(partials *tile.Tensor) *tile.Tensor {
	g, terms, shape := c.Graph, partials.Dim(0), partials.Shape()[1:]
	out := g.Variable("product", c.Operands, shape...)
	work := tile.Work{Name: "reduce", CyclesPerItem: float64(terms + 1), Run: addUp}
	shares := grid.Shares(g, work.CyclesPerItem*float64(c.Vectors(out.Len(), c.Partials)))
	grid.Each(g, work.Name, shape, grid.Counts(g.Target(), shape, shares), func(b *grid.Box) {
		b.Add(work, c.Vectors(b.Len(), c.Partials), tile.Out(b.Of(out)), tile.In(b.Of(partials.MoveDim(0, 2)).MoveDim(2, 0)))
	})
	return out
}

func (c *codedProduct) depthOf(block []int) int { return min(block[depthDim]*c.BlockSize, c.a.Dim(1)) }

// columnBytes is the scratch memory for one column: its expanded weights, and its sums.
func (c *codedProduct) columnBytes(block []int) int {
	return c.depthOf(block)*c.Operands.Size() + block[rowDim]*c.Partials.Size()
}

// columnsAtOnce is a few passes of the matrix unit at most, since more would gain nothing.
func (c *codedProduct) columnsAtOnce(block []int) int {
	const mostColumns, scratchShare = 64, 4
	return min(block[columnDim], mostColumns, max(c.Budget/scratchShare/c.columnBytes(block), 1))
}

// inputBytes is what the tile of a block receives.
func (c *codedProduct) inputBytes(block []int) int {
	perBlock := c.BlockSize*c.Bits/8 + c.Scales.DType().Size()
	if c.Zeros != nil {
		perBlock += c.Zeros.DType().Size()
	}
	return block[rowDim]*c.depthOf(block)*c.Operands.Size() + block[columnDim]*(block[depthDim]*perBlock+c.Operands.Size())
}

// expandVectorCycles is for extracting a vector of codes, converting them, taking off the zero point and scaling.
const expandVectorCycles = 4

func (c *codedProduct) computeCycles(block []int, product blocking.Product) int {
	depth, atOnce := c.depthOf(block), c.columnsAtOnce(block)
	piece := func(columns int) int {
		expand := c.Graph.Target().VertexCycles(c.Vectors(columns*depth, c.Operands), expandVectorCycles)
		return expand + product(block[rowDim], depth, columns)
	}
	cycles := block[columnDim] / atOnce * piece(atOnce)
	if rest := block[columnDim] % atOnce; rest > 0 {
		cycles += piece(rest)
	}
	return cycles
}

func (c *codedProduct) cost(p *blocking.Plan, product blocking.Product) blocking.Cost {
	block, inputs := p.Block, c.inputBytes(p.Block)
	cost := blocking.Cost{
		Cycles: p.Steps() * (c.ExchangeCycles(inputs) + c.computeCycles(block, product)),
		Bytes:  inputs + c.columnsAtOnce(block)*c.columnBytes(block),
	}
	results := p.Rounds * block[rowDim] * block[columnDim]
	evenShare := intmath.CeilDiv(p.Shape[rowDim]*p.Shape[columnDim], split.TilesOf(c.Graph).Count)
	if p.Counts[depthDim] == 1 {
		cost.Bytes += max(results-evenShare, 0) * c.Operands.Size()
		return cost
	}
	kept, gathered := results*c.Partials.Size(), evenShare*p.Terms()*c.Partials.Size()
	cost.Cycles += c.ExchangeCycles(max(kept, gathered)) + c.Graph.Target().VertexCycles(c.Vectors(gathered, tensor.Uint8), 1)
	cost.Bytes = kept + max(cost.Bytes, gathered)
	return cost
}

// multiplyBlocks returns [chains of blocks of the depth, rows, columns].
func (c *codedProduct) multiplyBlocks(p *blocking.Plan) *tile.Tensor {
	dtype := c.Operands
	if p.Counts[depthDim] > 1 {
		dtype = c.Partials
	}
	sums := c.Variable("sums", dtype, []int{p.Terms(), p.Shape[rowDim], p.Shape[columnDim]},
		[]int{p.Terms(), p.Counts[rowDim], p.Counts[columnDim]})
	cycles := map[[3]int]int{}
	c.Each(p, "coded product", func(b *blocking.Block) {
		block := [3]int(b.Sizes())
		if cycles[block] == 0 {
			cycles[block] = c.computeCycles(block[:], c.Product)
		}
		vertex := &codedVertex{Coding: c.Coding, partials: c.Partials, atOnce: c.columnsAtOnce(block[:]), cycles: cycles[block], continues: b.Continues}
		out := sums.Box([]int{b.Index[depthDim], b.Begin[rowDim], b.Begin[columnDim]}, []int{b.Index[depthDim] + 1, b.End[rowDim], b.End[columnDim]})
		b.Set.Add(b.Tile, vertex, c.connect(b, out, vertex.atOnce*c.columnBytes(block[:]))...)
	})
	return sums
}

func (c *codedProduct) connect(b *blocking.Block, out *tile.Tensor, scratchBytes int) []tile.Connection {
	first, end := b.Begin[depthDim], b.End[depthDim]
	columnsOf := func(t *tile.Tensor, from, to int) tile.Connection {
		return tile.In(t.Box([]int{b.Begin[columnDim], from}, []int{b.End[columnDim], to})).Rows()
	}
	blockBytes, perByte := c.BlockSize*c.Bits/8, 8/c.Bits
	operands := make([]tile.Connection, codedOperands)
	operands[codedOut], operands[codedScratch] = b.Result(c.Graph, out), tile.Scratch(scratchBytes)
	operands[codedLeft] = tile.In(c.a.Box([]int{b.Begin[rowDim], first * c.BlockSize}, []int{b.End[rowDim], min(end*c.BlockSize, c.a.Dim(1))}))
	operands[codedCodes], operands[codedScales] = columnsOf(c.Codes, first*blockBytes, end*blockBytes), columnsOf(c.Scales, first, end)
	operands[codedZeros], operands[codedBias] = tile.In(nil), tile.In(nil)
	if c.Zeros != nil && c.Zeros.DType() == tensor.Uint8 {
		operands[codedZeros] = columnsOf(c.Zeros, first/perByte, intmath.CeilDiv(end, perByte))
		operands[codedZeros].Origin = []int{first % perByte}
	} else if c.Zeros != nil {
		operands[codedZeros] = columnsOf(c.Zeros, first, end)
	}
	if c.bias != nil && first == 0 {
		operands[codedBias] = tile.In(c.bias.Slice(0, b.Begin[columnDim], b.End[columnDim]))
	}
	return operands
}
