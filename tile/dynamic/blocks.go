package dynamic

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A block is a box of a tensor that one tile serves.
type block struct {
	split.Box
	tile int
}

// A strip is blocks that differ only along the sliced axes.
type strip []block

func (s strip) tiles() []int {
	tiles := make([]int, len(s))
	for i, b := range s {
		tiles[i] = b.tile
	}
	return tiles
}

// blocksOf cuts t where its tile changes. It returns false if the pieces are not a few boxes for each tile.
func blocksOf(g *tile.Graph, t *tile.Tensor) ([]block, bool) {
	const mostBlocksPerTile = 16
	// Zipping t with a ruler along each dimension tells where each piece lies.
	views, rank := []*tile.Tensor{t}, t.Rank()
	for d, size := range t.Shape() {
		shape := slices.Repeat([]int{1}, rank)
		shape[d] = size
		views = append(views, tile.RowMajor(tensor.Uint8, shape...).Broadcast(t.Shape()...))
	}
	var blocks []block
	target := g.Target()
	found := true
	for _, b := range g.Zip(views...) {
		mapping := b.Views[0].Variable.Mapping()
		b.ByRange(0, func(position int, piece tile.Block) {
			if !found {
				return
			}
			next := block{boundsOf(piece, rank), mapping[position].Tile}
			blocks = append(blocks, next)
			found = next.tile != tile.Unmapped && next.Len() == piece.Len() &&
				next.Len()*t.DType().Size() <= target.TileBytes && len(blocks) <= mostBlocksPerTile*target.Tiles
		})
	}
	return blocks, found
}

// boundsOf reads the rulers that follow a piece's first view.
func boundsOf(piece tile.Block, rank int) split.Box {
	bounds := make([]int, 2*rank)
	box := split.Box{Begin: bounds[:rank:rank], End: bounds[rank:]}
	for d, ruler := range piece.Views[1:] {
		box.Begin[d], box.End[d] = ruler.Offset, ruler.Offset+1
		for level, size := range piece.Sizes {
			if size > 1 {
				box.End[d] += (size - 1) * ruler.Strides[level]
			}
		}
	}
	return box
}

// across returns the elements of a block that have one index along each sliced axis.
func (b block) across(axes []int) int {
	elements := 1
	for d := range b.Begin {
		if !slices.Contains(axes, d) {
			elements *= b.End[d] - b.Begin[d]
		}
	}
	return elements
}

func stripsOf(blocks []block, axes []int) []strip {
	var strips []strip
	positions := map[string]int{}
	var key []byte
	for _, b := range blocks {
		key = key[:0]
		for d := range b.Begin {
			if !slices.Contains(axes, d) {
				key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(b.Begin[d])), uint64(b.End[d]))
			}
		}
		position, seen := positions[string(key)]
		if !seen {
			position, strips = len(strips), append(strips, nil)
			positions[string(key)] = position
		}
		strips[position] = append(strips[position], b)
	}
	return strips
}

var seed = maphash.MakeSeed()

func hashOf(strips []strip) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, s := range strips {
		for _, b := range s {
			for _, numbers := range [...][]int{{len(s), b.tile}, b.Begin, b.End} {
				h.Write(raw.Bytes(numbers))
			}
		}
	}
	return h.Sum64()
}

// disjoint reports whether each element of a layer belongs to one strip alone.
func disjoint(strips []strip, shape, axes []int) bool {
	covered := 0
	for _, s := range strips {
		covered += s[0].across(axes)
	}
	return covered == intmath.Product(layerShape(shape, axes))
}

// layerShape returns shape with one index along each of the axes.
func layerShape(shape, axes []int) []int {
	layer := slices.Clone(shape)
	for _, axis := range axes {
		layer[axis] = 1
	}
	return layer
}
