package engine

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/inlay/inlay/internal/intmath"
)

// A buffer is bytes that one memory must hold for a lifetime.
type buffer struct {
	lifetime
	size int
	// offset receives the address, or holds it already if the buffer is pinned.
	offset *int
	// A pinned buffer is live from step 0.
	pinned bool
	// number differs among the buffers of a memory, and breaks ties.
	number int
}

// A placer gives addresses to the buffers of one memory after another.
type placer struct {
	alignment int
	tick      func(steps int)

	// buffers is in order of first step.
	buffers []buffer
	// latest is a binary tree over the buffers, with its root at 1. A node has
	// the last step at which a placed buffer under it is live, or -1.
	latest []int
	order  []int
	rivals []extent
	// keys and positions serve sorted. The latter is by number.
	keys      []uint64
	positions []int
}

// An extent is the bytes [begin, end).
type extent struct {
	begin, end int
}

// mostRivals is the average number of buffers that each must avoid, up to which placement can afford to visit them.
const mostRivals = 256

// place takes buffers in order of first step, and returns the size of memory that they need.
func (p *placer) place(buffers []buffer) (bytes int) {
	p.buffers = buffers
	if p.isCrowded() {
		p.placeInTurn()
	} else {
		p.placeLargestFirst()
	}
	for _, b := range buffers {
		bytes = max(bytes, *b.offset+b.size)
	}
	return bytes
}

// bornBy returns how many buffers start no later than a step.
func (p *placer) bornBy(step int) int {
	return sort.Search(len(p.buffers), func(i int) bool { return p.buffers[i].first > step })
}

func (p *placer) isCrowded() bool {
	if len(p.buffers) <= 2*mostRivals {
		return false
	}
	var pairs int64
	for i, b := range p.buffers {
		pairs += int64(p.bornBy(b.last) - i - 1)
	}
	return pairs > mostRivals*int64(len(p.buffers))
}

// sorted returns the positions of the buffers in order of a rank. Sorting plain numbers is several times faster than comparing buffers.
func (p *placer) sorted(rank func(b *buffer) uint32) []int {
	p.keys = p.keys[:0]
	for i := range p.buffers {
		b := &p.buffers[i]
		if b.number >= len(p.positions) {
			p.positions = append(p.positions, make([]int, b.number+1-len(p.positions))...)
		}
		p.keys, p.positions[b.number] = append(p.keys, uint64(rank(b))<<32|uint64(b.number)), i
	}
	p.tick(stepsPerLookup * len(p.keys))
	slices.Sort(p.keys)
	p.order = p.order[:0]
	for _, key := range p.keys {
		p.order = append(p.order, p.positions[uint32(key)])
	}
	return p.order
}

func pinnedThenLargest(b *buffer) uint32 {
	if b.pinned {
		return 0
	}
	return math.MaxUint32 - uint32(min(b.size, math.MaxInt32))
}

// placeLargestFirst puts each buffer into the tightest gap among those that are live at the same time.
func (p *placer) placeLargestFirst() {
	leaves := 1 << bits.Len(uint(len(p.buffers)))
	p.latest = p.latest[:0]
	for range 2 * leaves {
		p.latest = append(p.latest, -1)
	}
	for _, i := range p.sorted(pinnedThenLargest) {
		b := &p.buffers[i]
		if !b.pinned {
			p.rivals = p.rivals[:0]
			p.findRivals(1, leaves, p.bornBy(b.last), b.first)
			p.tick(stepsPerLookup * (len(p.rivals) + 1))
			*b.offset = p.tightestGap(b.size)
		}
		for node := leaves + i; node > 0 && p.latest[node] < b.last; node /= 2 {
			p.latest[node] = b.last
		}
	}
}

// findRivals adds the placed buffers, among the first count of a node's leaves, that last until a step.
func (p *placer) findRivals(node, leaves, count, step int) {
	switch {
	case count <= 0 || p.latest[node] < step:
	case leaves == 1:
		p.rivals = append(p.rivals, p.extentOf(&p.buffers[node-len(p.latest)/2]))
	default:
		p.findRivals(2*node, leaves/2, count, step)
		p.findRivals(2*node+1, leaves/2, count-leaves/2, step)
	}
}

func (p *placer) extentOf(b *buffer) extent {
	return extent{*b.offset, intmath.RoundUp(*b.offset+b.size, p.alignment)}
}

func sortExtents(extents []extent) {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.begin, b.begin) })
}

func (p *placer) tightestGap(size int) int {
	sortExtents(p.rivals)
	best, bestGap, free := -1, 0, 0
	for _, rival := range p.rivals {
		if gap := rival.begin - free; gap >= size && (best < 0 || gap < bestGap) {
			best, bestGap = free, gap
		}
		free = max(free, rival.end)
	}
	if best < 0 {
		return free
	}
	return best
}

// placeInTurn allocates and frees the buffers as the program would. It may leave
// more gaps, but its time does not depend on how many are live at once.
func (p *placer) placeInTurn() {
	p.rivals = p.rivals[:0]
	for i := range p.buffers {
		if b := &p.buffers[i]; b.pinned {
			p.rivals = append(p.rivals, p.extentOf(b))
		}
	}
	sortExtents(p.rivals)
	free := newFreeList(p.rivals)
	dying := p.sorted(func(b *buffer) uint32 { return uint32(b.last) })
	for _, b := range p.buffers {
		for ; p.buffers[dying[0]].last < b.first; dying = dying[1:] {
			p.tick(stepsPerLookup)
			free.add(p.extentOf(&p.buffers[dying[0]]))
		}
		p.tick(stepsPerLookup)
		if !b.pinned {
			*b.offset = free.take(intmath.RoundUp(b.size, p.alignment))
		}
	}
}
