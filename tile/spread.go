package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
)

// Work is a computation over many independent items, for [Graph.Spread] and [Graph.Pointwise].
type Work struct {
	Name string
	// CyclesPerItem is what one item costs a busy tile. It sets the estimate on a
	// simulated target, and on every target how many tiles are worth using.
	CyclesPerItem float64
	// Run computes a block of items, as [Codelet.Run] does.
	Run func(operands []Operand) error
}

// workCodelet runs Work whose items are the leading dimensions of one operand.
type workCodelet struct {
	work          Work
	operand, rank int
}

func (c *workCodelet) Run(operands []Operand) error { return c.work.Run(operands) }

func (c *workCodelet) Cycles(target *Target, operands []Operand) int {
	shape := operands[c.operand].Shape
	items := intmath.Product(shape[:min(c.rank, len(shape))])
	if c.work.CyclesPerItem > vertexOverhead {
		// An item this large is itself shared among the workers.
		return vertexOverhead + int(float64(items)*c.work.CyclesPerItem)
	}
	return target.VertexCycles(items, c.work.CyclesPerItem)
}

func (c *Connection) isCut() bool { return c.Tensor != nil && !c.whole }

// Spread appends a compute set over the items that the first rank dimensions
// index. Each vertex gets the same box of those dimensions from every connection
// but the [Connection.Whole] ones. An output that is not yet mapped is mapped to
// the tiles that compute it. With rank 0 there is one vertex.
func (g *Graph) Spread(work Work, rank int, connections ...Connection) {
	lead := slices.IndexFunc(connections, func(c Connection) bool { return c.isCut() })
	shape := connections[lead].Tensor.shape[:rank]
	unmapped, bytes := make([]bool, len(connections)), 0
	for i, c := range connections {
		if !c.isCut() {
			continue
		}
		if !slices.Equal(c.Tensor.shape[:rank], shape) {
			panic(fmt.Sprintf("tile: %s is spread over %v, but has an operand %v", work.Name, shape, c.Tensor))
		}
		unmapped[i] = c.Access == Write && g.strategy.needsMapping(c.Tensor)
		bytes += c.Tensor.Len() * c.Tensor.dtype.Size()
	}
	if intmath.Product(shape) == 0 {
		return
	}
	set, codelet := g.Compute(work.Name), &workCodelet{work, lead, rank}
	cycles := max(int(float64(intmath.Product(shape))*work.CyclesPerItem), bytes/g.target.VectorBytes)
	for _, box := range split.Even.Cut(shape, g.shares(cycles)).Boxes {
		tile, share, origin := split.NextTile(g), slices.Clone(connections), slices.Clone(box.Begin)
		for i := range share {
			if share[i].isCut() {
				share[i].Tensor, share[i].Origin = share[i].Tensor.Box(box.Begin, box.End), origin
			}
			if unmapped[i] {
				g.Map(share[i].Tensor, tile)
			}
		}
		set.Add(tile, codelet, share...)
	}
}

// shares is [Target.Shares] for the tiles that g uses.
func (g *Graph) shares(cycles int) int {
	target := g.target
	target.Tiles = split.TilesOf(g).Count
	return target.Shares(cycles)
}

// Pointwise appends a compute set over views of one shape, an element to an
// item, that runs where the first connection's elements lie. A vertex gets the
// views with any strides, in a shape of its own that follows the first one
// through memory. [Connection.Whole] and scratch connections are passed as they are.
func (g *Graph) Pointwise(work Work, connections ...Connection) {
	var views []*Tensor
	for _, c := range connections {
		if c.isCut() {
			views = append(views, c.Tensor)
		}
	}
	if views[0].Len() == 0 {
		return
	}
	p := pointwise{g.Compute(work.Name), &workCodelet{work, 0, maxLoops}, connections}
	for _, b := range Zip(views...) {
		g.strategy.addBlock(p, b)
	}
}

// A pointwise is the compute set of [Graph.Pointwise], under construction.
type pointwise struct {
	set         *ComputeSet
	codelet     *workCodelet
	connections []Connection
}

// add gives a tile a vertex over a block, which has a view for each connection that is cut.
func (p pointwise) add(tile int, b Block) {
	share, views := slices.Clone(p.connections), b.Views
	for i := range share {
		if c := &share[i]; c.isCut() {
			c.Tensor, c.Layout = stridedTensor(c.Tensor.dtype, b.Sizes, views[0]), AnyStrides
			views = views[1:]
		}
	}
	p.set.Add(tile, p.codelet, share...)
}

// maxLoops exceeds the depth of any block, whose loops each at least double its size.
const maxLoops = 64
