package dynamic

import (
	"fmt"
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

// An access reads or writes a window.
type access struct {
	// slice is nil if there is only the window's shape.
	t, slice, index *tile.Tensor
	axes, shape     []int
	// fold writes the slice to t. It is nil for reading.
	fold    combine.Func
	batched bool
}

func (a access) add(g *tile.Graph, name string) error {
	if a.slice != nil {
		a.shape = a.slice.Shape()
	}
	if err := a.check(); err != nil || intmath.Product(a.shape) == 0 {
		return err
	}
	a.index = g.Reshape(a.index, a.index.Len())
	a.axes = slices.Clone(a.axes)
	c := a.newCodelet()
	strips, counts := a.plan(g)
	rounds := split.Grid{Shape: a.shape, Counts: counts, Rule: split.RoundUp}
	for _, round := range rounds.Boxes {
		a.addRound(g, name, c, strips, round)
	}
	return nil
}

func (a access) check() error {
	if err := checkAxes(a.t.Shape(), a.axes); err != nil {
		return err
	}
	starts := len(a.axes)
	if a.batched {
		starts *= a.t.Dim(0)
	}
	switch {
	case !a.index.DType().IsInteger() || a.index.Len() != starts:
		return errors.Errorf("the index is %v, but must hold %d integers", a.index, starts)
	case a.slice != nil && a.slice.DType() != a.t.DType():
		return errors.Errorf("the slice is %v, but must have the type of %v", a.slice, a.t)
	}
	return checkWindow(a.t.Shape(), a.shape, a.axes)
}

func (a access) newCodelet() *codelet {
	c := &codelet{fold: a.fold, axes: a.axes, shape: a.t.Shape(), loops: make([]loop, a.t.Rank())}
	for d := range c.loops {
		c.loops[d] = loop{dim: d, start: slices.Index(a.axes, d)}
	}
	rest := c.loops
	if a.batched {
		// The batch decides where the starts are, so it stays outermost.
		c.loops[0].indexStep, rest = len(a.axes), rest[1:]
	}
	if view, plain := a.t.Strided(); plain {
		sort.SliceStable(rest, func(i, j int) bool { return view.Strides[rest[i].dim] > view.Strides[rest[j].dim] })
	}
	return c
}

// plan returns the strips that serve the access, and the counts that cut its window into rounds.
func (a access) plan(g *tile.Graph) (strips []strip, rounds []int) {
	if g.Target().IsHost() {
		const bytesPerCycle = 4
		shares := grid.Shares(g, float64(intmath.Product(a.shape)*a.t.DType().Size()/bytesPerCycle))
		return newLayout(a.t.Shape(), a.axes, shares).strips(split.TilesOf(g)), slices.Repeat([]int{1}, len(a.shape))
	}
	strips = a.chooseStrips(g)
	return strips, a.rounds(g, strips)
}

// chooseStrips goes where t lies, unless moving t to a better layout costs less.
func (a access) chooseStrips(g *tile.Graph) []strip {
	blocks, found := blocksOf(g, a.t)
	present := stripsOf(blocks, a.axes)
	// Partial results can be combined only where they have the same box.
	usable := found && (a.fold != nil || disjoint(present, a.t.Shape(), a.axes))
	if usable && a.traffic(present) <= 2*a.t.Len() {
		return present
	}
	best := planLayout(g, a.t.DType(), a.t.Shape(), a.axes).strips(split.TilesOf(g))
	if usable && a.traffic(present) <= a.traffic(best)+2*a.t.Len() {
		return present
	}
	return best
}

// window returns the box of the window that a strip holds, within a box along the axes.
//
//go:noinline
func (a access) window(s strip, round split.Box) split.Box {
	box := s[0].Clone()
	for _, axis := range a.axes {
		box.Begin[axis], box.End[axis] = round.Begin[axis], round.End[axis]
	}
	return box
}

// load returns how many elements of the slice each block of a strip handles.
func (a access) load(s strip) int {
	if a.slice == nil {
		return 0
	}
	elements := s[0].across(a.axes)
	for _, axis := range a.axes {
		elements *= a.shape[axis]
	}
	return elements
}

// heaviestLoad returns the most elements of the slice that a tile handles.
func (a access) heaviestLoad(g *tile.Graph, strips []strip) int {
	loads := make([]int, g.Target().Tiles)
	for _, s := range strips {
		n := a.load(s)
		for _, b := range s {
			loads[b.tile] += n
		}
	}
	return slices.Max(loads)
}

func (a access) traffic(strips []strip) (elements int) {
	for _, s := range strips {
		elements += len(s) * a.load(s)
	}
	return elements
}

// rounds returns the counts that cut the window along the axes into pieces that tiles have room for.
func (a access) rounds(g *tile.Graph, strips []strip) []int {
	counts := slices.Repeat([]int{1}, len(a.shape))
	if grid.ExceedsTiles(g, intmath.Product(a.shape)*a.t.DType().Size()) {
		return counts
	}
	wanted := max(intmath.CeilDiv(a.heaviestLoad(g, strips)*a.t.DType().Size()*tileFraction, g.Target().TileBytes), 1)
	for _, axis := range a.axes {
		size := a.shape[axis]
		counts[axis] = intmath.CeilDiv(size, max(size/wanted, 1))
		wanted = intmath.CeilDiv(wanted, size)
	}
	return counts
}

func (a access) addRound(g *tile.Graph, name string, c *codelet, strips []strip, round split.Box) {
	set, round := g.Compute(name), round.Clone()
	var merge *tile.ComputeSet
	// partials has what each block writes, for the strips whose results are combined.
	partials := map[int][]*tile.Tensor{}
	for i, s := range strips {
		if a.fold != nil || len(s) == 1 {
			continue
		}
		if merge == nil {
			merge = g.Compute("combine slices")
		}
		box := a.window(s, round)
		partials[i] = combine.Partials(g, merge, a.slice.Box(box.Begin, box.End), s.tiles())
	}
	if merge == nil && !g.Target().IsHost() {
		set.Like(fmt.Sprint(a.fold == nil, a.shape, c.loops, round.Begin, round.End, hashOf(strips)), a.t, a.slice, a.index)
	}
	set.AddLater(func(set *tile.ComputeSet) {
		for i, s := range strips {
			a.addStrip(set, c, s, a.window(s, round), partials[i])
		}
	})
}

func (a access) addStrip(set *tile.ComputeSet, c *codelet, s strip, box split.Box, partials []*tile.Tensor) {
	var piece *tile.Tensor
	if a.slice != nil && partials == nil {
		piece = a.slice.Box(box.Begin, box.End)
	}
	vertex := &task{c, box, partials != nil}
	for i, b := range s {
		if partials != nil {
			piece = partials[i]
		}
		held := a.t.Box(b.Begin, b.End)
		block, slice := tile.InOut(held).Journaled(), tile.In(piece)
		if a.fold == nil {
			block, slice = tile.In(held), tile.Out(piece)
		}
		block.Origin = b.Begin
		set.Add(b.tile, vertex, block.AnyStrides(), slice.AnyStrides(), tile.In(a.index))
	}
}
