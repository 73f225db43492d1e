package engine

import (
	"cmp"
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
	// number breaks ties.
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

// sorted returns the positions of the buffers in another order.
func (p *placer) sorted(compare func(a, b *buffer) int) []int {
	p.order = p.order[:0]
	for i := range p.buffers {
		p.order = append(p.order, i)
	}
	slices.SortFunc(p.order, func(i, j int) int {
		p.tick(1)
		a, b := &p.buffers[i], &p.buffers[j]
		if order := compare(a, b); order != 0 {
			return order
		}
		return a.number - b.number
	})
	return p.order
}

func pinnedThenLargest(a, b *buffer) int {
	switch {
	case a.pinned == b.pinned:
		return cmp.Compare(b.size, a.size)
	case a.pinned:
		return -1
	}
	return 1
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
	dying := p.sorted(func(a, b *buffer) int { return a.last - b.last })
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
