package engine

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// A buffer is bytes that one memory must hold for a lifetime.
type buffer struct {
	lifetime
	name string
	size int
	// offset receives the address, or holds it already if the buffer is pinned.
	offset  *int
	pinned  bool
	staging bool
}

// A placer puts buffers, largest first, into the tightest gap among those that
// are live at the same time. It can be reused for each memory.
type placer struct {
	alignment int
	// live and born list the placed buffers by step.
	live, born [][]*buffer
	rivals     []*buffer
}

func newPlacer(steps, alignment int) *placer {
	return &placer{alignment: alignment, live: make([][]*buffer, steps), born: make([][]*buffer, steps)}
}

// place returns the size of memory that the buffers need.
func (p *placer) place(buffers []buffer) (bytes int) {
	slices.SortStableFunc(buffers, func(a, b buffer) int {
		if a.pinned != b.pinned {
			if a.pinned {
				return -1
			}
			return 1
		}
		return cmp.Compare(b.size, a.size)
	})
	for step := range p.live {
		p.live[step], p.born[step] = p.live[step][:0], p.born[step][:0]
	}
	for i := range buffers {
		b := &buffers[i]
		if !b.pinned {
			*b.offset = p.tightestGap(b)
		}
		bytes = max(bytes, *b.offset+b.size)
		p.born[b.first] = append(p.born[b.first], b)
		for step := b.first; step <= b.last; step++ {
			p.live[step] = append(p.live[step], b)
		}
	}
	return bytes
}

func (p *placer) tightestGap(b *buffer) int {
	p.rivals = append(p.rivals[:0], p.live[b.first]...)
	for step := b.first + 1; step <= b.last; step++ {
		p.rivals = append(p.rivals, p.born[step]...)
	}
	slices.SortFunc(p.rivals, func(x, y *buffer) int { return cmp.Compare(*x.offset, *y.offset) })
	best, bestGap, free := -1, 0, 0
	for _, rival := range p.rivals {
		if gap := *rival.offset - free; gap >= b.size && (best < 0 || gap < bestGap) {
			best, bestGap = free, gap
		}
		free = max(free, intmath.RoundUp(*rival.offset+rival.size, p.alignment))
	}
	if best < 0 {
		return free
	}
	return best
}
