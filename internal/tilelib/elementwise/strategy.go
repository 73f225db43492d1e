package elementwise

import (
	"slices"

	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A strategy is what differs between the host and a simulated target.
type strategy interface {
	// isWorthFollowing reports whether an output should be laid out like t.
	isWorthFollowing(t *tile.Tensor) bool
	// grouping ranks layouts that are otherwise as good.
	grouping(t *tile.Tensor) int
	outputLike(dtype tensor.DType, t *tile.Tensor) *tile.Tensor
	// clashes reports whether t is better copied than read in dst's order.
	clashes(t, dst *tile.Tensor) bool
	// prepare maps dst if it must be, and returns the elements in a chunk.
	prepare(dst *tile.Tensor) int
	// lanes returns how many elements a step computes at once, given how many a vector holds.
	lanes(s *step, vector float64) float64
}

func strategyFor(g *tile.Graph) strategy {
	if g.Target().IsHost() {
		return host{g}
	}
	return tiled{g}
}

type host struct{ g *tile.Graph }

// hostChunk keeps a few registers in the first-level cache.
const hostChunk = 1024

func (host) prepare(*tile.Tensor) int  { return hostChunk }
func (host) grouping(*tile.Tensor) int { return 1 }

func (h host) isWorthFollowing(t *tile.Tensor) bool {
	return t.IsContiguous() || !slices.ContainsFunc(h.g.Zip(t), isBroadcast)
}

// outputLike makes one plain array of a joined view, since the kernels want that.
// A weight is the exception: it may be packed for the kernel that reads the result.
func (h host) outputLike(dtype tensor.DType, t *tile.Tensor) *tile.Tensor {
	if t.IsContiguous() || t.IsConstant() || isPlain(t) {
		return h.g.Clone("map", dtype, t)
	}
	order := dimorder.Of(t)
	return h.g.Linear("map", dtype, t.Transpose(order...).Shape()...).Transpose(dimorder.Inverse(order)...)
}

func isPlain(t *tile.Tensor) bool {
	_, plain := t.Strided()
	return plain
}

// leastTransposed is the fewest elements for which a step of its own that
// transposes by blocks is faster than reading them a stride apart.
const leastTransposed = 4096

// clashes is true if each element would come from another cache line.
func (h host) clashes(t, dst *tile.Tensor) bool {
	strides := h.g.Zip(dst, t)[0].Views[1].Strides
	return t.Len() >= leastTransposed && strides[len(strides)-1] > 1 && slices.Contains(strides, 1)
}

// lanes allows for a core that waits for memory about as long as it computes.
func (host) lanes(s *step, vector float64) float64 {
	if !s.vectorised {
		return 0.5
	}
	return vector / 2
}

type tiled struct{ g *tile.Graph }

// tiledChunk is small, since a tile has no cache and pays for every vertex's scratch memory.
const tiledChunk = 16

func (s tiled) prepare(dst *tile.Tensor) int {
	if dst.TileOf() == tile.Unmapped {
		s.g.MapLinearly(dst)
	}
	return tiledChunk
}

// A layout is not followed if it gives the average tile more than mostPieces
// vertices, or some tile more than mostImbalance times its share and smallShare elements.
const (
	mostPieces    = 8
	mostImbalance = 4
	smallShare    = 256
)

func (s tiled) isWorthFollowing(t *tile.Tensor) bool {
	blocks := s.g.Zip(t)
	if slices.ContainsFunc(blocks, isBroadcast) {
		return false
	}
	pieces, elements := 0, make([]int, s.g.Target().Tiles)
	for _, b := range blocks {
		mapping := b.Views[0].Variable.Mapping()
		b.ByRange(0, func(position int, piece tile.Block) {
			pieces++
			elements[mapping[position].Tile] += piece.Len()
		})
	}
	tiles := split.TilesOf(s.g).Count
	return pieces <= mostPieces*tiles && slices.Max(elements) <= mostImbalance*t.Len()/tiles+smallShare
}

func (tiled) grouping(t *tile.Tensor) int {
	if groupings := t.DimGroupings(); len(groupings) > 0 {
		return groupings[0].Size
	}
	return 1
}

func (s tiled) outputLike(dtype tensor.DType, t *tile.Tensor) *tile.Tensor {
	return s.g.Clone("map", dtype, t)
}

// clashes is true if the work would break into many vertices.
func (s tiled) clashes(t, dst *tile.Tensor) bool {
	return len(s.g.Zip(dst, t)) > mostPieces*len(s.g.Zip(dst))
}

func (tiled) lanes(_ *step, vector float64) float64 { return vector }

func isBroadcast(b tile.Block) bool { return slices.Contains(b.Views[0].Strides, 0) }
