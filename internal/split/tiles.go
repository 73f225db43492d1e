package split

// Tiles is the Count tiles from First on.
type Tiles struct{ First, Count int }

// At returns tile i of the range, wrapping at its end.
func (t Tiles) At(i int) int { return t.First + i%t.Count }

// Hash returns a position in the range. Tensors of different sizes that start there do not pile up on one tile.
func (t Tiles) Hash(sizes []int) (i int) {
	for _, size := range sizes {
		i = (i*31 + size) % t.Count
	}
	return i
}

// An Allocator holds the tiles on which a graph puts new variables and work.
// tile.Graph embeds one, so that the libraries reach it and its own API does not show it.
type Allocator struct {
	tiles Tiles
	next  int
}

func (a *Allocator) allocator() *Allocator { return a }

// A Graph is a *tile.Graph.
type Graph interface{ allocator() *Allocator }

// TilesOf returns the range that a graph uses.
func TilesOf(g Graph) Tiles { return g.allocator().tiles }

// SetTiles sets that range. What follows the layout of an older tensor still goes to that tensor's tiles.
func SetTiles(g Graph, tiles Tiles) { *g.allocator() = Allocator{tiles: tiles} }

// NextTile returns each tile of a graph's range in turn.
func NextTile(g Graph) int {
	a := g.allocator()
	tile := a.tiles.At(a.next)
	a.next = (a.next + 1) % a.tiles.Count
	return tile
}
