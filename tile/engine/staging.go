package engine

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// A stager lays out the temporaries of a compute set on simulated tiles. Its memory serves one set after another.
type stager struct {
	// bindings has an entry for each connection of each vertex, in order.
	bindings []binding
	gathers  []gather
	// byView finds the gathers that may be shared and are not plain. byStart finds the latest of those that are.
	byView  map[*tile.Tensor]int
	byStart map[gatherKey]int
}

// A gather is one view that vertices on any number of tiles read. It is sent once, to all of them.
type gather struct {
	source *tile.Tensor
	// strides is nil unless the source is plain. alike is the gather before this with the same key, or -1.
	strides   []int
	alike     int
	receivers []receiver
	// offsetOn is made once the receivers are out of order.
	offsetOn map[int]int
}

type receiver struct {
	tile, offset int
}

type gatherKey struct {
	variable         *tile.Variable
	offset, elements int
}

// stage fills a.stager for the vertices of a set, and a.blocks with the bytes of each tile's temporaries.
func (a *assembler) stage(set *tile.ComputeSet, vertices []tile.Vertex) {
	s := &a.stager
	s.reset()
	a.blocks.reset()
	first := a.firstTile(set.Chip)
	for _, vertex := range vertices {
		if vertex.Tile < 0 || vertex.Tile >= a.target.Tiles {
			a.fail("compute set %q has a vertex on tile %d of %d", set.Name, vertex.Tile, a.target.Tiles)
		}
		a.borrow(len(vertex.Connections) * (bindingBytes + sizeOf[binding](1)))
		onTile := func(v *tile.Variable, first, last int) bool {
			r := v.Mapping()[v.RangeOf(first)]
			return v.Chip() == set.Chip && r.Tile == vertex.Tile && last < r.End
		}
		on := first + vertex.Tile
		for i := range vertex.Connections {
			b := bind(&vertex.Connections[i], onTile)
			if b.copyIn {
				b.view.Offset = a.receive(on, s.gatherOf(&b, vertex.Connections[i].Access), b.bytes)
			} else if b.isTemporary() {
				b.view.Offset = a.reserve(on, b.bytes)
			}
			s.bindings = append(s.bindings, b)
		}
	}
}

func (s *stager) reset() {
	if s.byView == nil {
		s.byView, s.byStart = map[*tile.Tensor]int{}, map[gatherKey]int{}
	}
	clear(s.byView)
	clear(s.byStart)
	s.bindings, s.gathers = s.bindings[:0], s.gathers[:0]
}

// reserve returns the offset of a new temporary.
func (a *assembler) reserve(on, bytes int) int {
	block := a.blocks.at(on)
	offset := *block
	*block += intmath.RoundUp(bytes, a.target.VectorBytes)
	return offset
}

// gatherOf finds the gather of a view that another vertex reads too, or starts one. It stays in place until the next call.
func (s *stager) gatherOf(b *binding, access tile.Access) *gather {
	t, view := b.staged, b.source
	if access != tile.Read {
		return s.newGather(t, nil, -1)
	}
	if view.Variable == nil {
		if i, found := s.byView[t]; found {
			return &s.gathers[i]
		}
		s.byView[t] = len(s.gathers)
		return s.newGather(t, nil, -1)
	}
	key := gatherKey{view.Variable, view.Offset, t.Len()}
	latest, found := s.byStart[key]
	if !found {
		latest = -1
	}
	for i := latest; i >= 0; i = s.gathers[i].alike {
		if g := &s.gathers[i]; g.source == t || sameLoops(g.source.Shape(), g.strides, t.Shape(), view.Strides) {
			return g
		}
	}
	s.byStart[key] = len(s.gathers)
	return s.newGather(t, view.Strides, latest)
}

func (s *stager) newGather(source *tile.Tensor, strides []int, alike int) *gather {
	n := len(s.gathers)
	s.gathers = slices.Grow(s.gathers, 1)[:n+1]
	g := &s.gathers[n]
	*g = gather{source: source, strides: strides, alike: alike, receivers: g.receivers[:0]}
	return g
}

// sameLoops reports whether two arrays of as many elements differ only in dimensions of size 1.
func sameLoops(shape, strides, otherShape, otherStrides []int) bool {
	other := 0
	for d, size := range shape {
		if size == 1 {
			continue
		}
		for otherShape[other] == 1 {
			other++
		}
		if size != otherShape[other] || strides[d] != otherStrides[other] {
			return false
		}
		other++
	}
	return true
}

// receive returns where a tile gets a gather.
func (a *assembler) receive(on int, g *gather, bytes int) int {
	if offset, ok := g.offsetFor(on); ok {
		return offset
	}
	offset := a.reserve(on, bytes)
	g.receivers = append(g.receivers, receiver{on, offset})
	if g.offsetOn != nil {
		g.offsetOn[on] = offset
	}
	return offset
}

// offsetFor needs no map for as long as tiles ask in order.
func (g *gather) offsetFor(tile int) (int, bool) {
	if len(g.receivers) == 0 {
		return 0, false
	}
	if g.offsetOn == nil {
		if last := g.receivers[len(g.receivers)-1]; last.tile <= tile {
			return last.offset, last.tile == tile
		}
		g.offsetOn = map[int]int{}
		for _, r := range g.receivers {
			g.offsetOn[r.tile] = r.offset
		}
	}
	offset, ok := g.offsetOn[tile]
	return offset, ok
}
