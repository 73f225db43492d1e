package engine

import (
	"encoding/binary"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tile"
)

// A staging says how the vertices of a compute set get their operands. One that
// lies on other tiles, or not as the vertex requires, is copied to a temporary.
type staging struct {
	lifetime
	name string
	// bindings has an entry for each connection of each vertex, in order.
	bindings []binding
	gathers  []*gather
	// bytes and offsets give the block of temporaries on each simulated tile.
	bytes, offsets []int
}

type binding struct {
	// view has the strides that the vertex sees. Its variable is nil for a
	// temporary, and its offset is then in bytes within the tile's block.
	view  tile.Strided
	bytes int
	// staged is what a temporary stands for: the connection without its repeats.
	staged *tile.Tensor
}

// A gather is one view that vertices on any number of tiles read. It is sent once, to all of them.
type gather struct {
	source    *tile.Tensor
	receivers []receiver
	offsetOn  map[int]int
}

type receiver struct {
	tile, offset int
}

type gatherKey struct {
	variable *tile.Variable
	geometry string
}

type stager struct {
	*compiler
	*staging
	byView    map[*tile.Tensor]*gather
	byContent map[gatherKey]*gather
	// scratch is the bytes that the current host vertex has taken of its thread's own.
	scratch int
}

func (c *compiler) stage(set *tile.ComputeSet) *staging {
	s := stager{compiler: c, staging: &staging{}}
	if len(set.Vertices) > 0 {
		s.bindings = make([]binding, 0, len(set.Vertices)*len(set.Vertices[0].Connections))
	}
	if !c.host {
		if s.name = set.Name; set.Scope.Name != "" {
			s.name = set.Scope.Name + "/" + set.Name
		}
		s.bytes, s.offsets = make([]int, c.target.Tiles), make([]int, c.target.Tiles)
		s.byView, s.byContent = map[*tile.Tensor]*gather{}, map[gatherKey]*gather{}
	}
	for _, vertex := range set.Vertices {
		if !c.host && (vertex.Tile < 0 || vertex.Tile >= c.target.Tiles) {
			c.fail("compute set %q has a vertex on tile %d of %d", set.Name, vertex.Tile, c.target.Tiles)
			break
		}
		s.scratch = 0
		for i := range vertex.Connections {
			s.bindings = append(s.bindings, s.bind(vertex.Tile, &vertex.Connections[i]))
		}
		c.scratchBytes = max(c.scratchBytes, s.scratch)
	}
	return s.staging
}

func (s *stager) bind(on int, connection *tile.Connection) binding {
	t := connection.Tensor
	if t == nil {
		return binding{view: tile.Strided{Offset: s.reserve(on, connection.ScratchBytes)}, bytes: connection.ScratchBytes}
	}
	if t.Len() == 0 {
		return binding{view: tile.Strided{Strides: denseStrides(t.Shape(), t.Shape())}}
	}
	view, plain := t.Strided()
	if plain && satisfies(connection.Layout, t, view.Strides) {
		reach := 0
		for d, size := range t.Shape() {
			reach += (size - 1) * view.Strides[d]
		}
		if r := view.Variable.Mapping()[view.Variable.RangeOf(view.Offset)]; s.host || r.Tile == on && view.Offset+reach < r.End {
			return binding{view: view, bytes: (reach + 1) * t.DType().Size()}
		}
	}
	staged := t
	if plain && connection.Layout != tile.Dense {
		staged = withoutRepeats(t, view.Strides, connection.Layout)
	}
	b := binding{view: tile.Strided{Strides: denseStrides(staged.Shape(), t.Shape())}, bytes: staged.Len() * t.DType().Size(), staged: staged}
	if s.host || connection.Access&tile.Read == 0 {
		b.view.Offset = s.reserve(on, b.bytes)
	} else {
		b.view.Offset = s.receive(on, s.gatherOf(staged, connection.Access), b.bytes)
	}
	return b
}

func satisfies(layout tile.Layout, t *tile.Tensor, strides []int) bool {
	switch layout {
	case tile.Dense:
		return t.IsContiguous()
	case tile.Rows:
		return len(strides) == 0 || strides[len(strides)-1] == 1
	}
	return true
}

// withoutRepeats cuts broadcast dimensions down to one index, where the layout allows stride 0.
func withoutRepeats(t *tile.Tensor, strides []int, layout tile.Layout) *tile.Tensor {
	for d, stride := range strides {
		if stride == 0 && (layout == tile.AnyStrides || d < len(strides)-1) {
			t = t.Slice(d, 0, 1)
		}
	}
	return t
}

// denseStrides returns the strides that show a row-major array of one shape broadcast to another.
func denseStrides(stored, shown []int) []int {
	strides, stride := make([]int, len(stored)), 1
	for d, size := range slices.Backward(stored) {
		if size == shown[d] {
			strides[d] = stride
		}
		stride *= size
	}
	return strides
}

// reserve returns the offset of a new temporary.
func (s *stager) reserve(on, bytes int) int {
	used := &s.scratch
	if !s.host {
		used = &s.bytes[on]
	}
	offset := *used
	*used += intmath.RoundUp(bytes, s.alignment())
	return offset
}

// gatherOf finds the gather of a view that another vertex reads too, or starts one.
func (s *stager) gatherOf(t *tile.Tensor, access tile.Access) *gather {
	shared := access == tile.Read
	if g := s.byView[t]; g != nil && shared {
		return g
	}
	key, plain := contentKey(t)
	g := s.byContent[key]
	if g == nil || !shared {
		g = &gather{source: t}
		s.gathers = append(s.gathers, g)
	}
	if shared {
		s.byView[t] = g
	}
	if shared && plain {
		s.byContent[key] = g
	}
	return g
}

func contentKey(t *tile.Tensor) (gatherKey, bool) {
	view, plain := t.Strided()
	if !plain {
		return gatherKey{}, false
	}
	geometry := binary.AppendUvarint(make([]byte, 0, 64), uint64(view.Offset))
	for d, size := range t.Shape() {
		if size > 1 {
			geometry = binary.AppendUvarint(binary.AppendUvarint(geometry, uint64(size)), uint64(view.Strides[d]))
		}
	}
	return gatherKey{view.Variable, string(geometry)}, true
}

// receive returns where a tile gets a gather.
func (s *stager) receive(on int, g *gather, bytes int) int {
	if offset, ok := g.offsetFor(on); ok {
		return offset
	}
	offset := s.reserve(on, bytes)
	if g.receivers = append(g.receivers, receiver{on, offset}); len(g.receivers) > 1 {
		if g.offsetOn == nil {
			g.offsetOn = map[int]int{}
		}
		g.offsetOn[on] = offset
	}
	return offset
}

func (g *gather) offsetFor(tile int) (int, bool) {
	if len(g.receivers) > 0 && g.receivers[0].tile == tile {
		return g.receivers[0].offset, true
	}
	offset, ok := g.offsetOn[tile]
	return offset, ok
}
