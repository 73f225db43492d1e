package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// A tile's memory is its slice of each region. Constant and persistent
// variables have a region each, after those of the inputs, outputs and windows, so that
// runs can share the former and a State can own the latter.
const (
	arenaRegion = iota
	// scratchRegion is, on the host, the running thread's own memory.
	scratchRegion
	firstStreamRegion
)

// A region has a slice for each tile from the first that holds some of it to the last.
type region struct {
	first int32
	tiles [][]byte
}

// regionFor returns a region whose slices are yet to be set.
func regionFor(shares []share) region {
	byTile := func(a, b share) int { return a.tile - b.tile }
	first, last := slices.MinFunc(shares, byTile).tile, slices.MaxFunc(shares, byTile).tile
	return region{int32(first), make([][]byte, last+1-first)}
}

func (r region) on(tile int) *[]byte { return &r.tiles[tile-int(r.first)] }

type address struct {
	region, tile int32
	offset       int
}

// memories returns how many separate memories one replica of a target has. The engine numbers the tiles of all its chips in a row.
func memories(t *tile.Target) int {
	if t.IsHost() {
		return 1
	}
	return t.Tiles * t.ChipCount()
}

// A reservation is the memory of a variable, or of a compute set's temporaries.
type reservation struct {
	lifetime
	name string
	// shares has an entry for each tile that holds some of it.
	shares []share
	// inherited is set if an earlier segment chose the addresses.
	inherited   bool
	temporaries bool
}

// A home is where a variable lives.
type home struct {
	variable *tile.Variable
	reservation
	region int32
	// constant is the memory of a constant.
	constant region
	// slots has an entry for each range of the mapping. It is nil for a variable
	// in one piece, as all are on the host.
	slots []slot

	lastWrite          int
	kept               bool
	stream, streamTime int
}

// A share is the ranges of a variable on one tile, laid end to end.
type share struct {
	tile, offset, size int
}

// A slot is a range's place in its share. The share is -1 for an unmapped range.
type slot struct {
	share, offset int
}

func (c *compiler) newHome(v *tile.Variable) *home {
	h := &home{variable: v, reservation: reservation{lifetime: lifetime{c.now, c.now}, name: v.Name()}}
	c.borrow(sizeOf[home](1))
	if before := c.previous.lastingHome(v); before != nil {
		h.shares, h.slots, h.constant = before.shares, before.slots, before.constant
		h.inherited, h.first = true, 0
	} else {
		c.strategy.divide(h)
	}
	c.homes[v], c.homeList = h, append(c.homeList, h)
	return h
}

func (e *Executable) lastingHome(v *tile.Variable) *home {
	if e == nil {
		return nil
	}
	if v.Storage() == tile.Temporary {
		return e.kept[v]
	}
	return e.allResidents.find(v)
}

// isWhole reports whether the variable is in one piece.
func (h *home) isWhole() bool { return h.slots == nil && h.shares != nil }

// homeOf returns a home without shares while variables have no addresses.
func (a *assembler) homeOf(v *tile.Variable) *home {
	if a.homes != nil {
		return a.homes[v]
	}
	a.unplaced.variable = v
	return &a.unplaced
}

// locate returns the address of an element, given the position of its range in the mapping.
// Of a home without shares it finds only the tile.
func (a *assembler) locate(h *home, position, element int) address {
	v := h.variable
	if h.isWhole() {
		return address{h.region, 0, h.shares[0].offset + element*v.ElemSize()}
	}
	r := &v.Mapping()[position]
	if r.Tile == tile.Unmapped {
		a.fail("element %d of variable %q is not mapped to a tile", element, v.Name())
	}
	if h.shares == nil {
		return address{tile: int32(v.Chip()*a.target.Tiles + r.Tile)}
	}
	s := h.slots[position]
	share := &h.shares[s.share]
	return address{h.region, int32(share.tile), share.offset + s.offset + (element-r.Begin)*v.ElemSize()}
}

// locateView returns the address of a view's first element.
func (a *assembler) locateView(view tile.Strided) address {
	return a.locate(a.homes[view.Variable], view.Variable.RangeOf(view.Offset), view.Offset)
}

// allocate gives every variable its region, and the temporary ones their addresses.
func (c *compiler) allocate() []*reservation {
	var arena []*reservation
	for _, h := range c.homeList {
		c.recordLasting(h)
		switch {
		case h.variable.Storage() == tile.Constant:
			if !h.inherited {
				h.constant = c.strategy.constantMemory(h)
			}
			h.region, c.regions = int32(len(c.regions)), append(c.regions, h.constant)
		case h.variable.Storage() == tile.Persistent:
			h.region, c.regions = int32(len(c.regions)), append(c.regions, region{})
			c.persistent = append(c.persistent, h)
		case c.strategy.livesInStream(h):
			h.region = int32(firstStreamRegion + h.stream)
		default:
			arena = append(arena, &h.reservation)
		}
	}
	arena = append(arena, c.setList...)
	if c.previous != nil {
		c.allResidents = c.previous.allResidents
	}
	c.allResidents = c.allResidents.with(c.residents)
	c.placeAll(arena)
	return arena
}

// recordLasting notes a variable that outlives the program, for those that continue it.
func (c *compiler) recordLasting(h *home) {
	switch temporary := h.variable.Storage() == tile.Temporary; {
	case temporary && h.kept:
		if c.kept == nil {
			c.kept = map[*tile.Variable]*home{}
		}
		c.kept[h.variable] = h
	case !temporary && !h.inherited:
		c.residents = append(c.residents, h)
	default:
		return
	}
	c.keep(sizeOf[home](1) + sizeOf[tile.Variable](1))
	if !h.inherited {
		c.keep(sizeOf[share](len(h.shares)) + sizeOf[slot](len(h.slots)) + sizeOf[tile.Range](len(h.slots)))
	}
}
