package engine

import (
	"maps"

	"github.com/inlay/inlay/tile"
)

// A tile's memory is its slice of each region. Constant and persistent
// variables have a region each, after those of the inputs and outputs, so that
// runs can share the former and a State can own the latter.
const (
	arenaRegion = iota
	// scratchRegion is, on the host, the running thread's own memory.
	scratchRegion
	firstStreamRegion
)

type address struct {
	region, tile int32
	offset       int
}

// memories returns how many separate memories a target has.
func memories(t *tile.Target) int {
	if t.IsHost() {
		return 1
	}
	return t.Tiles
}

// A home is where a variable lives.
type home struct {
	variable *tile.Variable
	lifetime
	region int32
	// shares has an entry for each tile that holds some of the variable.
	shares []share
	// slots has an entry for each range of the mapping. It is nil for a variable
	// in one piece, as all are on the host.
	slots []slot

	lastWrite          int
	kept, inherited    bool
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
	h := &home{variable: v, lifetime: lifetime{c.now, c.now}}
	if before := c.previous.lastingHome(v); before != nil {
		h.shares, h.slots, h.inherited, h.first = before.shares, before.slots, true, 0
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
	return e.lasting[v]
}

// locate returns the address of an element, given the position of its range in the mapping.
func (c *compiler) locate(h *home, position, element int) address {
	size := h.variable.ElemSize()
	if h.slots == nil {
		return address{h.region, 0, h.shares[0].offset + element*size}
	}
	s := h.slots[position]
	if s.share < 0 {
		c.fail("element %d of variable %q is not mapped to a tile", element, h.variable.Name())
		return address{}
	}
	share := h.shares[s.share]
	return address{h.region, int32(share.tile), share.offset + s.offset + (element-h.variable.Mapping()[position].Begin)*size}
}

// locateView returns the address of a view's first element.
func (c *compiler) locateView(view tile.Strided) address {
	return c.locate(c.homes[view.Variable], view.Variable.RangeOf(view.Offset), view.Offset)
}

// allocate gives every variable its region, and the temporary ones their addresses.
func (c *compiler) allocate() {
	c.lasting = map[*tile.Variable]*home{}
	if c.previous != nil {
		maps.Copy(c.lasting, c.previous.lasting)
		maps.DeleteFunc(c.lasting, func(v *tile.Variable, _ *home) bool { return v.Storage() == tile.Temporary })
	}
	buffers := make([][]buffer, memories(&c.target))
	for _, h := range c.homeList {
		if h.kept || h.variable.Storage() != tile.Temporary {
			c.lasting[h.variable] = h
		}
		switch {
		case h.variable.Storage() == tile.Constant:
			h.region, c.regions = int32(len(c.regions)), append(c.regions, c.strategy.constantMemory(h.variable))
		case h.variable.Storage() == tile.Persistent:
			h.region, c.regions = int32(len(c.regions)), append(c.regions, nil)
			c.persistent = append(c.persistent, h)
		case c.strategy.livesInStream(h):
			h.region = int32(firstStreamRegion + h.stream)
		default:
			for i := range h.shares {
				s := &h.shares[i]
				buffers[s.tile] = append(buffers[s.tile], buffer{lifetime: h.lifetime, name: h.variable.Name(), size: s.size, offset: &s.offset, pinned: h.inherited})
			}
		}
	}
	for _, s := range c.setList {
		for tile, size := range s.bytes {
			if size > 0 {
				buffers[tile] = append(buffers[tile], buffer{lifetime: s.lifetime, name: s.name, size: size, offset: &s.offsets[tile], staging: true})
			}
		}
	}
	p := newPlacer(c.now+1, c.strategy.alignment())
	c.arenaBytes = make([]int, len(buffers))
	for tile := range buffers {
		if c.stopped() {
			return
		}
		c.arenaBytes[tile] = p.place(buffers[tile])
	}
	c.account(buffers)
}
