package engine

import (
	"github.com/inlay/inlay/tile"
)

// A Holding is what each tile holds of one allocation when that tile is fullest.
type Holding struct {
	allocation Allocation
	// bytes has an entry for each tile from the first that holds some of it to the last.
	first int
	bytes []int
}

// On returns a tile's part, which may have no bytes.
func (h *Holding) On(tile int) Allocation {
	a := h.allocation
	if i := tile - h.first; 0 <= i && i < len(h.bytes) {
		a.Bytes = h.bytes[i]
	}
	return a
}

// keepPeaks keeps the shares of the arena that are live when their tile peaks.
func (c *compiler) keepPeaks(arena []*reservation, peaks []int) {
	for _, r := range arena {
		c.tick(len(r.shares))
		var live []share
		for _, s := range r.shares {
			if r.first <= peaks[s.tile] && peaks[s.tile] <= r.last {
				live = append(live, s)
			}
		}
		if live != nil {
			c.keep(sizeOf[reservation](1) + sizeOf[share](len(live)))
			c.atPeaks = append(c.atPeaks, reservation{name: r.name, shares: live, temporaries: r.temporaries})
		}
	}
}

// Holdings returns what makes up Memory.Tiles on a simulated target. They keep no executable alive.
func (p *Profile) Holdings() []Holding {
	var holdings []Holding
	roomiest := make([]*Executable, len(p.sources))
	for t, e := range p.sources {
		// A segment leaves room for the earlier one that needs most.
		for e != nil && e.arenaBytes[t] < p.Memory.Tiles[t].working() {
			e = e.previous
		}
		roomiest[t] = e
	}
	for _, e := range distinct(roomiest) {
		for i := range e.atPeaks {
			holdings = e.atPeaks[i].hold(holdings, tile.Temporary, roomiest, e)
		}
	}
	for _, e := range distinct(p.sources) {
		for segment := e; segment != nil; segment = segment.previous {
			for _, h := range segment.residents {
				holdings = h.hold(holdings, h.variable.Storage(), p.sources, e)
			}
		}
	}
	return holdings
}

func distinct(executables []*Executable) (list []*Executable) {
	seen := map[any]bool{}
	for _, e := range executables {
		if e != nil && !seen[e] {
			seen[e] = true
			list = append(list, e)
		}
	}
	return list
}

// hold appends r's shares of the tiles whose source is e, if it has any.
func (r *reservation) hold(holdings []Holding, storage tile.Storage, sources []*Executable, e *Executable) []Holding {
	first, end := len(sources), 0
	for _, s := range r.shares {
		if sources[s.tile] == e {
			first, end = min(first, s.tile), max(end, s.tile+1)
		}
	}
	if end == 0 {
		return holdings
	}
	bytes := make([]int, end-first)
	for _, s := range r.shares {
		if sources[s.tile] == e {
			bytes[s.tile-first] += s.size
		}
	}
	return append(holdings, Holding{Allocation{Name: r.name, Storage: storage, Temporaries: r.temporaries}, first, bytes})
}

// A TileSet has a bit for each tile.
type TileSet []uint64

func (s *TileSet) add(tile int) {
	for len(*s) <= tile/64 {
		*s = append(*s, 0)
	}
	(*s)[tile/64] |= 1 << (tile % 64)
}

func (s *TileSet) addAll(other TileSet) {
	for i, word := range other {
		if i == len(*s) {
			*s = append(*s, 0)
		}
		(*s)[i] |= word
	}
}

// List returns the tiles in order.
func (s TileSet) List() (tiles []int) {
	for t := range 64 * len(s) {
		if s[t/64]>>(t%64)&1 != 0 {
			tiles = append(tiles, t)
		}
	}
	return tiles
}
