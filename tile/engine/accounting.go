package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// Memory is what a program takes of its target, code and stacks aside.
type Memory struct {
	// Tiles has each tile at its own peak. The host has one entry.
	Tiles []TileMemory
	// PeakBytes is the most that is in use on all tiles at once.
	PeakBytes int
	// AtPeak is what makes up PeakBytes.
	AtPeak []Allocation
	// Fullest has the few fullest simulated tiles, in order.
	Fullest []TileContents
}

// TileContents is what a tile holds when it is fullest.
type TileContents struct {
	Tile        int
	Allocations []Allocation
}

// TileMemory is the bytes that one tile needs.
type TileMemory struct {
	Constants, State int
	// Variables and Temporaries are live when the tile is fullest. Temporaries
	// are copies of operands, and vertices' scratch memory.
	Variables, Temporaries int
	// Gaps is lost to alignment and fragmentation.
	Gaps int
}

// Total returns the size of tile needed.
func (m TileMemory) Total() int { return m.Constants + m.State + m.working() }

func (m TileMemory) working() int { return m.Variables + m.Temporaries + m.Gaps }

// Allocation is a variable, or else the Temporaries of a step.
type Allocation struct {
	Name        string
	Storage     tile.Storage
	Temporaries bool
	Bytes       int
}

// account measures the placed buffers of each memory.
func (c *compiler) account(buffers [][]buffer) {
	c.memory.Tiles = make([]TileMemory, len(buffers))
	c.liveBytes = make([]int, c.now+2)
	peaks := make([]int, len(buffers))
	variables, temporaries := make([]int, c.now+2), make([]int, c.now+2)
	for t := range buffers {
		clear(variables)
		clear(temporaries)
		for _, b := range buffers[t] {
			changes := variables
			if b.staging {
				changes = temporaries
			}
			changes[b.first] += b.size
			changes[b.last+1] -= b.size
		}
		peak, now := &c.memory.Tiles[t], TileMemory{}
		for step := range variables {
			now.Variables += variables[step]
			now.Temporaries += temporaries[step]
			c.liveBytes[step] += now.working()
			if now.working() > peak.working() {
				*peak, peaks[t] = now, step
			}
		}
		peak.Gaps = c.arenaBytes[t] - peak.working()
	}
	c.accountEarlierSegments()
	c.accountPeak(c.accountResidents())
	c.strategy.accountFullest(buffers, peaks)
}

// accountEarlierSegments makes room for them too, since they run again with this one's constants in place.
func (c *compiler) accountEarlierSegments() {
	if c.previous == nil {
		return
	}
	for t, earlier := range c.previous.memory.Tiles {
		if earlier.working() > c.memory.Tiles[t].working() {
			earlier.Constants, earlier.State = 0, 0
			c.memory.Tiles[t] = earlier
		}
	}
}

// accountResidents adds what is always live, and returns its total.
func (c *compiler) accountResidents() (total int) {
	for v, h := range c.lasting {
		for _, s := range h.shares {
			switch m := &c.memory.Tiles[s.tile]; v.Storage() {
			case tile.Constant:
				m.Constants += s.size
				total += s.size
			case tile.Persistent:
				m.State += s.size
				total += s.size
			}
		}
	}
	return total
}

func (c *compiler) accountPeak(resident int) {
	for step := range c.liveBytes {
		c.liveBytes[step] += resident
	}
	c.memory.PeakBytes = slices.Max(c.liveBytes)
	peak := slices.Index(c.liveBytes, c.memory.PeakBytes)
	for v, h := range c.lasting {
		if v.Storage() != tile.Temporary {
			c.memory.AtPeak = append(c.memory.AtPeak, h.allocation())
		}
	}
	for _, h := range c.homeList {
		if h.region == arenaRegion && h.covers(peak) {
			c.memory.AtPeak = append(c.memory.AtPeak, h.allocation())
		}
	}
	for _, s := range c.setList {
		if s.covers(peak) {
			a := Allocation{Name: s.name, Temporaries: true}
			for _, size := range s.bytes {
				a.Bytes += size
			}
			c.memory.AtPeak = append(c.memory.AtPeak, a)
		}
	}
}

func (l lifetime) covers(step int) bool { return l.first <= step && step <= l.last }

func (h *home) allocation() Allocation {
	a := Allocation{Name: h.variable.Name(), Storage: h.variable.Storage()}
	for _, s := range h.shares {
		a.Bytes += s.size
	}
	return a
}

const fullestListed = 3

func (c tiled) accountFullest(buffers [][]buffer, peaks []int) {
	tiles := c.memory.Tiles
	order := make([]int, len(tiles))
	for t := range order {
		order[t] = t
	}
	slices.SortStableFunc(order, func(a, b int) int { return tiles[b].Total() - tiles[a].Total() })
	if need := tiles[order[0]].Total(); need > c.target.TileBytes {
		c.misfit = &OutOfMemoryError{c.target.Name, order[0], need, c.target.TileBytes}
	}
	for _, t := range order[:min(fullestListed, len(order))] {
		contents := TileContents{Tile: t}
		for v, h := range c.lasting {
			if i := slices.IndexFunc(h.shares, func(s share) bool { return s.tile == t }); i >= 0 && v.Storage() != tile.Temporary {
				contents.Allocations = append(contents.Allocations, Allocation{Name: v.Name(), Storage: v.Storage(), Bytes: h.shares[i].size})
			}
		}
		own := 0
		for _, b := range buffers[t] {
			if b.covers(peaks[t]) {
				own += b.size
				contents.Allocations = append(contents.Allocations, Allocation{Name: b.name, Temporaries: b.staging, Bytes: b.size})
			}
		}
		if earlier := tiles[t].Variables + tiles[t].Temporaries - own; earlier > 0 {
			contents.Allocations = append(contents.Allocations, Allocation{Name: "room for an earlier segment", Bytes: earlier})
		}
		c.memory.Fullest = append(c.memory.Fullest, contents)
	}
}
