package engine

import (
	"cmp"
	"slices"
	"sort"
)

// A claim is a share of one of the arena's reservations.
type claim struct {
	reservation, share int32
}

// tilesPerChore is how many neighbours one thread places in a row.
const tilesPerChore = 64

// placeAll gives addresses to the shares in every memory.
func (c *compiler) placeAll(arena []*reservation) {
	claims := c.claimsByTile(arena)
	c.keep(sizeOf[int](len(claims)))
	c.arenaBytes = make([]int, len(claims))
	var chores []chore
	for first := 0; first < len(claims); first += tilesPerChore {
		end := min(first+tilesPerChore, len(claims))
		chores = append(chores, func(a *assembler) { a.place(arena, claims[first:end], c.strategy.alignment(), c.arenaBytes[first:end]) })
	}
	c.mustShare(chores, true)
}

// claimsByTile lists each memory's claims in order of first step.
func (c *compiler) claimsByTile(arena []*reservation) [][]claim {
	order, counts := make([]int, len(arena)), make([]int, memories(&c.target))
	for i, r := range arena {
		c.borrow(sizeOf[claim](len(r.shares)))
		order[i] = i
		for _, s := range r.shares {
			counts[s.tile]++
		}
	}
	sort.Slice(order, func(i, j int) bool {
		c.tick(1)
		a, b := order[i], order[j]
		return cmp.Or(arena[a].first-arena[b].first, a-b) < 0
	})
	claims := make([][]claim, len(counts))
	for t, count := range counts {
		claims[t] = make([]claim, 0, count)
	}
	for _, i := range order {
		c.tick(len(arena[i].shares))
		for k, s := range arena[i].shares {
			claims[s.tile] = append(claims[s.tile], claim{int32(i), int32(k)})
		}
	}
	return claims
}

// place sets the bytes of some memories. One with the same buffers as its neighbour, as many have, gets the same addresses.
func (a *assembler) place(arena []*reservation, claims [][]claim, alignment int, bytes []int) {
	p := placer{alignment: alignment, tick: a.tick}
	var buffers, earlier []buffer
	for t := range claims {
		buffers, earlier = earlier[:0], buffers
		a.borrow(sizeOf[buffer](max(len(claims[t])-cap(buffers), 0)))
		if len(claims[t]) > 0 {
			a.look()
		}
		buffers = slices.Grow(buffers, len(claims[t]))
		isSame := t > 0 && len(claims[t]) == len(earlier)
		for i, claim := range claims[t] {
			r := arena[claim.reservation]
			s := &r.shares[claim.share]
			b := buffer{lifetime: r.lifetime, size: s.size, offset: &s.offset, pinned: r.inherited, number: int(claim.reservation)}
			buffers = append(buffers, b)
			isSame = isSame && b.isLike(&earlier[i])
		}
		if !isSame {
			bytes[t] = p.place(buffers)
			continue
		}
		bytes[t] = bytes[t-1]
		for i, b := range buffers {
			if !b.pinned {
				*b.offset = *earlier[i].offset
			}
		}
	}
}

// isLike reports whether b would be placed as a buffer of another memory was.
func (b *buffer) isLike(placed *buffer) bool {
	return b.number == placed.number && b.size == placed.size && (!b.pinned || *b.offset == *placed.offset)
}
