package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// TileContents is what a tile holds when it is fullest.
type TileContents struct {
	Tile        int
	Allocations []Allocation
}

// Allocation is a variable, or else the Temporaries of a step.
type Allocation struct {
	Name        string
	Storage     tile.Storage
	Temporaries bool
	Bytes       int
}

// allTiles stands for a tile, in a list of what they hold together.
const allTiles = -1

// contents lists what a tile holds during a step, but for the residents of earlier segments.
func (c *compiler) contents(arena []*reservation, step, on int) []Allocation {
	list := c.listResidents(nil, on)
	for _, r := range arena {
		if r.first <= step && step <= r.last {
			c.tick(len(r.shares))
			list = r.list(list, tile.Temporary, on)
		}
	}
	c.keep(sizeOf[Allocation](len(list)))
	return list
}

//go:noinline
func (e *Executable) listResidents(list []Allocation, on int) []Allocation {
	for _, h := range e.residents {
		list = h.list(list, h.variable.Storage(), on)
	}
	return list
}

// list appends what a tile holds of r, if anything.
//
//go:noinline
func (r *reservation) list(list []Allocation, storage tile.Storage, on int) []Allocation {
	a, held := Allocation{Name: r.name, Storage: storage, Temporaries: r.temporaries}, on == allTiles
	for _, s := range r.shares {
		if on == allTiles || on == s.tile {
			a.Bytes, held = a.Bytes+s.size, true
		}
	}
	if !held {
		return list
	}
	return append(list, a)
}

// withEarlierResidents completes one of the lists in e's memory, which it does not change.
func (e *Executable) withEarlierResidents(list []Allocation, on int) []Allocation {
	list = slices.Clip(list)
	for earlier := e.previous; earlier != nil; earlier = earlier.previous {
		list = earlier.listResidents(list, on)
	}
	return list
}
