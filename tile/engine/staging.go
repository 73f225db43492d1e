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
	// The reservation is a block of temporaries on each simulated tile that has any.
	reservation
	// bindings has an entry for each connection of each vertex, in order.
	bindings []binding
	gathers  []*gather
}

type binding struct {
	// view has the strides that the vertex sees. Its variable is nil for a
	// temporary, and its offset is then in bytes within the tile's block.
	view  tile.Strided
	bytes int
	// staged is what a temporary stands for: the connection without its repeats.
	staged *tile.Tensor
	// copyIn and copyOut say whether the temporary is filled from staged, and written back to it.
	copyIn, copyOut bool
}

func (b *binding) isTemporary() bool { return b.view.Variable == nil }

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

func (c *compiler) newStaging(set *tile.ComputeSet) *staging {
	connections := 0
	for i := range set.Vertices {
		connections += len(set.Vertices[i].Connections)
	}
	c.borrow(sizeOf[staging](1) + sizeOf[binding](connections))
	return &staging{reservation: reservation{lifetime: lifetime{first: c.now}, temporaries: true}, bindings: make([]binding, 0, connections)}
}

// bindingBytes is about what a binding refers to: its strides, and its part of a gather.
const bindingBytes = 96

// bind uses an operand where it lies if its layout will do, and the vertex can
// reach its elements from first to last. The caller gives a temporary its offset.
func bind(connection *tile.Connection, reaches func(v *tile.Variable, first, last int) bool) binding {
	t := connection.Tensor
	if t == nil {
		return binding{bytes: connection.ScratchBytes}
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
		if reaches(view.Variable, view.Offset, view.Offset+reach) {
			return binding{view: view, bytes: (reach + 1) * t.DType().Size()}
		}
	}
	staged := t
	if plain && connection.Layout != tile.Dense {
		staged = withoutRepeats(t, view.Strides, connection.Layout)
	}
	return binding{
		view: tile.Strided{Strides: denseStrides(staged.Shape(), t.Shape())}, bytes: staged.Len() * t.DType().Size(),
		staged: staged, copyIn: connection.Access&tile.Read != 0, copyOut: connection.Access&tile.Write != 0,
	}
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

// A stager lays out the temporaries of a compute set on simulated tiles.
type stager struct {
	*staging
	alignment int
	// bytes is the size of each tile's block so far.
	bytes     *perTile[int]
	byView    map[*tile.Tensor]*gather
	byContent map[gatherKey]*gather
}

// reserve returns the offset of a new temporary.
func (s *stager) reserve(on, bytes int) int {
	block := s.bytes.at(on)
	offset := *block
	*block += intmath.RoundUp(bytes, s.alignment)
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
	g.receivers = append(g.receivers, receiver{on, offset})
	if len(g.receivers) > 1 {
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
