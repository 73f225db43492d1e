package engine

import (
	"slices"

	"github.com/inlay/inlay/tile"
)

// Memory is what a program takes of its target.
type Memory struct {
	// Tiles has each tile at its own peak, one chip after another. The host has one entry.
	Tiles []TileMemory
	// PeakBytes is the most that is in use on all tiles at once, code aside.
	PeakBytes int
	// AtPeak is what makes up PeakBytes.
	AtPeak []Allocation
	// Fullest has the few fullest simulated tiles, in order.
	Fullest []TileContents
}

// TileMemory is the bytes that one tile needs.
type TileMemory struct {
	Constants, State int
	// Variables and Temporaries are live when the tile is fullest. Temporaries
	// are copies of operands, and vertices' scratch memory.
	Variables, Temporaries int
	// Gaps is lost to alignment and fragmentation.
	Gaps int
	// Code is an estimate for kernels, vertex state, exchange and control code, and stacks.
	Code int
}

// Total returns the size of tile needed.
func (m TileMemory) Total() int { return m.Constants + m.State + m.Code + m.working() }

func (m TileMemory) working() int { return m.Variables + m.Temporaries + m.Gaps }

// account measures what has been placed in the arena, and the residents. It returns the step at which each memory peaks.
func (c *compiler) account(arena []*reservation) (peaks []int) {
	c.keep(sizeOf[TileMemory](len(c.arenaBytes)))
	c.memory.Tiles = make([]TileMemory, len(c.arenaBytes))
	peaks = c.accountArena(arena)
	c.accountEarlierSegments()
	c.accountPeak(arena, c.accountResidents())
	return peaks
}

// accountArena goes through the steps, and returns the one at which each memory peaks.
func (c *compiler) accountArena(arena []*reservation) (peaks []int) {
	born, dying := make([][]*reservation, c.now+1), make([][]*reservation, c.now+1)
	for _, r := range arena {
		born[r.first], dying[r.last] = append(born[r.first], r), append(dying[r.last], r)
	}
	tiles, total := c.memory.Tiles, 0
	now, peaks := make([]TileMemory, len(tiles)), make([]int, len(tiles))
	change := func(step, sign int, reservations []*reservation) {
		for _, r := range reservations {
			c.tick(len(r.shares) + 1)
			for _, s := range r.shares {
				total += sign * s.size
				*now[s.tile].partFor(r) += sign * s.size
				if now[s.tile].working() > tiles[s.tile].working() {
					tiles[s.tile], peaks[s.tile] = now[s.tile], step
				}
			}
		}
	}
	c.liveBytes = make([]int, c.now+1)
	for step := range c.liveBytes {
		change(step, 1, born[step])
		c.liveBytes[step] = total
		change(step, -1, dying[step])
	}
	for t := range tiles {
		tiles[t].Gaps = c.arenaBytes[t] - tiles[t].working()
	}
	return peaks
}

func (m *TileMemory) partFor(r *reservation) *int {
	if r.temporaries {
		return &m.Temporaries
	}
	return &m.Variables
}

// accountEarlierSegments makes room for them too, since they run again with this one's constants in place.
func (c *compiler) accountEarlierSegments() {
	if c.previous == nil {
		return
	}
	for t, earlier := range c.previous.memory.Tiles {
		if m := &c.memory.Tiles[t]; earlier.working() > m.working() {
			*m = earlier
		} else {
			m.Constants, m.State = earlier.Constants, earlier.State
		}
	}
}

// accountResidents adds what is always live, and returns its total.
func (c *compiler) accountResidents() (total int) {
	c.tick(len(c.residents))
	addResidents(c.memory.Tiles, c.residents)
	for _, m := range c.memory.Tiles {
		total += m.Constants + m.State
	}
	return total
}

func addResidents(tiles []TileMemory, residents []*home) {
	for _, h := range residents {
		for _, s := range h.shares {
			if m := &tiles[s.tile]; h.variable.Storage() == tile.Constant {
				m.Constants += s.size
			} else {
				m.State += s.size
			}
		}
	}
}

func (c *compiler) accountPeak(arena []*reservation, resident int) {
	c.residentBytes = resident
	for step := range c.liveBytes {
		c.liveBytes[step] += resident
	}
	c.memory.PeakBytes = slices.Max(c.liveBytes)
	c.memory.AtPeak = c.contents(arena, slices.Index(c.liveBytes, c.memory.PeakBytes), allTiles)
}

const fullestListed = 3

// fullestTiles returns the few fullest in order, and the first of equals first.
func fullestTiles(tiles []TileMemory) (fullest []int) {
	for t, m := range tiles {
		place := len(fullest)
		for place > 0 && tiles[fullest[place-1]].Total() < m.Total() {
			place--
		}
		if place < fullestListed {
			fullest = slices.Insert(fullest[:min(len(fullest), fullestListed-1)], place, t)
		}
	}
	return fullest
}

// checkFit takes what the fullest tile needs.
func checkFit(target *tile.Target, fullest, need int) error {
	if need <= target.TileBytes {
		return nil
	}
	return &OutOfMemoryError{
		Target: target.Name, Tile: fullest % target.Tiles, Need: need, Have: target.TileBytes,
		Chip: fullest / target.Tiles, Chips: target.ChipCount(),
	}
}

func (c tiled) accountFullest(arena []*reservation, peaks []int) {
	tiles := c.memory.Tiles
	c.keepPeaks(arena, peaks)
	fullest := fullestTiles(tiles)
	c.misfit = checkFit(&c.target, fullest[0], tiles[fullest[0]].Total())
	lacksRoom := func(m TileMemory) bool { return m.Total()-m.Code > c.target.TileBytes }
	c.runsAnyway = c.target.ChipCount() == 1 && !slices.ContainsFunc(tiles, lacksRoom)
	for _, t := range fullest {
		list, earlier := c.contents(arena, peaks[t], t), tiles[t].Variables+tiles[t].Temporaries
		for _, a := range list {
			if a.Storage == tile.Temporary {
				earlier -= a.Bytes
			}
		}
		if earlier > 0 {
			list = append(list, Allocation{Name: "room for an earlier segment", Bytes: earlier})
		}
		c.memory.Fullest = append(c.memory.Fullest, TileContents{t, list})
	}
}
