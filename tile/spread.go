package tile

import (
	"fmt"
	"math"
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
	// cut says which operands have the items as their leading dimensions.
	cut []bool
	// mostItems is the most to compute between looks at the context.
	mostItems int
}

// longestPiece is some hundredths of a second, even where a simulated cycle takes several real ones.
const longestPiece = 1 << 24

func newWorkCodelet(work Work, rank int, cyclesPerItem float64, connections []Connection) *workCodelet {
	c := &workCodelet{work: work, rank: rank, cut: make([]bool, len(connections))}
	for i := range connections {
		c.cut[i] = connections[i].isCut()
	}
	c.operand = slices.Index(c.cut, true)
	c.mostItems = max(int(longestPiece/max(cyclesPerItem, 1)), 1)
	return c
}

func (c *workCodelet) items(operands []Operand) []int {
	shape := operands[c.operand].Shape
	return shape[:min(c.rank, len(shape))]
}

// Run computes a large share a piece at a time, so that it can be interrupted.
func (c *workCodelet) Run(operands []Operand) error {
	shape := c.items(operands)
	if intmath.Product(shape) <= c.mostItems {
		return c.work.Run(operands)
	}
	piece := slices.Clone(operands)
	for _, box := range split.Even.Cut(shape, intmath.CeilDiv(intmath.Product(shape), c.mostItems)).Boxes {
		for i := range operands {
			if c.cut[i] {
				piece[i] = operands[i].box(box)
			}
			if c.cut[i] && c.rank != maxLoops {
				piece[i].Origin = sum(operands[i].Origin, box.Begin)
			}
		}
		if err := c.work.Run(piece); err != nil {
			return err
		}
		operands[0].Tick(longestPiece)
	}
	return nil
}

func sum(a, b []int) []int {
	total := slices.Clone(b)
	for i := range a {
		total[i] += a[i]
	}
	return total
}

// box slices the leading dimensions. Those of size 1 get strides as in [Tensor.Strided].
func (o Operand) box(b split.Box) Operand {
	o.Shape, o.Strides = slices.Clone(o.Shape), slices.Clone(o.Strides)
	first := 0
	for d, begin := range b.Begin {
		o.Shape[d] = b.End[d] - begin
		first += begin * o.Strides[d]
	}
	last, dense := first, 1
	for d, size := range slices.Backward(o.Shape) {
		if size == 1 {
			o.Strides[d] = dense
		}
		last += (size - 1) * o.Strides[d]
		dense = size * o.Strides[d]
	}
	if size := o.DType.Size(); o.Len() > 0 {
		o.Data = o.Data[first*size : (last+1)*size : (last+1)*size]
	}
	return o
}

// An item of more than largeItemCycles is itself shared among the workers.
const largeItemCycles = 40

func (c *workCodelet) Cycles(target *Target, operands []Operand) int {
	items := intmath.Product(c.items(operands))
	if c.work.CyclesPerItem > largeItemCycles {
		return target.VertexCycles(0, 0) + int(float64(items)*c.work.CyclesPerItem)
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
	unmapped, bytes := make([]bool, len(connections)), 0.0
	for i, c := range connections {
		if !c.isCut() {
			continue
		}
		if !slices.Equal(c.Tensor.shape[:rank], shape) {
			panic(fmt.Sprintf("tile: %s is spread over %v, but has an operand %v", work.Name, shape, c.Tensor))
		}
		unmapped[i] = c.Access == Write && g.strategy.needsMapping(c.Tensor)
		bytes += float64(c.Tensor.Len()) * float64(c.Tensor.dtype.Size())
	}
	items := float64(intmath.Product(shape))
	if items == 0 {
		return
	}
	cycles := max(items*work.CyclesPerItem, bytes/float64(g.target.VectorBytes))
	grid := split.Grid{Shape: shape, Counts: g.strategy.counts(shape, g.shares(cycles))}
	// Work that takes every tile gains nothing by starting on the next one, and equal layers are then laid out alike.
	all := split.TilesOf(g)
	takesAll := !g.target.IsHost() && intmath.Product(grid.Counts) == all.Count
	var tiles []int
	for _, box := range grid.Boxes {
		g.grow(rangeBytes)
		tile := split.NextTile(g)
		if takesAll {
			tile = all.At(len(tiles))
		}
		tiles = append(tiles, tile)
		for i, c := range connections {
			if unmapped[i] {
				g.Map(c.Tensor.Box(box.Begin, box.End), tile)
			}
		}
	}
	s := spread{grid, tiles, newWorkCodelet(work, rank, cycles/items, connections), slices.Clone(connections)}
	g.Compute(work.Name).AddLater(s.addTo)
}

// A spread is the vertices of [Graph.Spread]: one for each box of the grid.
type spread struct {
	grid        split.Grid
	tiles       []int
	codelet     *workCodelet
	connections []Connection
}

func (s spread) addTo(set *ComputeSet) {
	tiles := s.tiles
	for _, box := range s.grid.Boxes {
		share, origin := slices.Clone(s.connections), slices.Clone(box.Begin)
		for i := range share {
			if share[i].isCut() {
				share[i].Tensor, share[i].Origin = share[i].Tensor.Box(box.Begin, box.End), origin
			}
		}
		set.Add(tiles[0], s.codelet, share...)
		tiles = tiles[1:]
	}
}

// shares is [Target.Shares] for the tiles that g uses.
func (g *Graph) shares(cycles float64) int {
	target := g.target
	target.Tiles = split.TilesOf(g).Count
	return target.Shares(int(min(cycles, math.MaxInt/2)))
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
	checkShapes(views)
	codelet, connections := newWorkCodelet(work, maxLoops, work.CyclesPerItem, connections), slices.Clone(connections)
	set := g.Compute(work.Name)
	set.likePointwise(work, connections)
	set.AddLater(func(set *ComputeSet) {
		for b := range Blocks(views...) {
			g.strategy.addBlock(pointwise{set, codelet, connections}, b)
		}
	})
}

func (s *ComputeSet) likePointwise(work Work, connections []Connection) {
	if s.graph.target.IsHost() {
		return
	}
	key, views := fmt.Sprint(work.CyclesPerItem), make([]*Tensor, len(connections))
	for i, c := range connections {
		views[i], c.Tensor = c.Tensor, nil
		key += fmt.Sprint(c)
	}
	s.Like(key, views...)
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
