package engine

// A perTile has a value for each tile, and costs time only for the tiles that are used.
type perTile[T any] struct {
	// tiles and values are in order of first use.
	tiles  []int
	values []T
	// position is one more than each tile's place in them, or 0.
	position []int32
}

// at returns a tile's value, which stays in place until another tile is first used.
func (p *perTile[T]) at(tile int) *T {
	if !p.has(tile) {
		p.add(tile)
	}
	return &p.values[p.placeOf(tile)]
}

func (p *perTile[T]) has(tile int) bool { return tile < len(p.position) && p.position[tile] != 0 }

func (p *perTile[T]) add(tile int) {
	if tile >= len(p.position) {
		p.position = append(p.position, make([]int32, tile+1-len(p.position))...)
	}
	p.tiles, p.values = append(p.tiles, tile), append(p.values, *new(T))
	p.position[tile] = int32(len(p.tiles))
}

func (p *perTile[T]) placeOf(tile int) int { return int(p.position[tile]) - 1 }

func (p *perTile[T]) reset() {
	for _, tile := range p.tiles {
		p.position[tile] = 0
	}
	p.tiles, p.values = p.tiles[:0], p.values[:0]
}
