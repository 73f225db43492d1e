package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomBuffers pins a few, with gaps between them.
func randomBuffers(r *rand.Rand, count, steps, longest int) []buffer {
	buffers := make([]buffer, count)
	for i := range buffers {
		b := buffer{size: 1 + r.IntN(500), offset: new(i * 600), pinned: i < 3, number: i}
		if !b.pinned {
			b.first = r.IntN(steps)
		}
		b.last = min(b.first+r.IntN(longest), steps-1)
		buffers[i] = b
	}
	slices.SortStableFunc(buffers, func(a, b buffer) int { return a.first - b.first })
	return buffers
}

func TestLiveBuffersNeverOverlap(t *testing.T) {
	r, p := rand.New(rand.NewPCG(1, 2)), placer{alignment: 8, tick: func(int) {}}
	for _, c := range []struct {
		trials, count, steps, longest int
		crowded                       bool
		// slack bounds the memory, as a multiple of the most that is live.
		slack float64
	}{{100, 40, 30, 6, false, 2}, {2, 2000, 1000, 50, false, 1.2}, {2, 3000, 1000, 400, true, 1.2}} {
		for range c.trials {
			buffers, live := randomBuffers(r, c.count, c.steps, c.longest), make([]int, c.steps)
			bytes := p.place(buffers)
			require.Equal(t, c.crowded, p.isCrowded())
			for i, a := range buffers {
				require.LessOrEqual(t, *a.offset+a.size, bytes)
				require.Zero(t, *a.offset%8)
				require.True(t, !a.pinned || *a.offset == a.number*600)
				for step := a.first; step <= a.last; step++ {
					live[step] += a.size
				}
				for _, b := range buffers[:i] {
					if a.first <= b.last && b.first <= a.last && *a.offset < *b.offset+b.size && *b.offset < *a.offset+a.size {
						t.Fatalf("%v at %d overlaps %v at %d", a, *a.offset, b, *b.offset)
					}
				}
			}
			require.Less(t, float64(bytes), c.slack*float64(slices.Max(live)))
		}
	}
}

func TestLifetimesCoverTheLoopsThatTheyCross(t *testing.T) {
	outer := &loop{lifetime: lifetime{1, 6}}
	first, second := &loop{lifetime{2, 3}, outer}, &loop{lifetime{4, 5}, outer}
	loopAt := []*loop{nil, outer, first, first, second, second, outer, nil}
	for l, want := range map[lifetime]lifetime{{2, 2}: {2, 2}, {3, 4}: {2, 5}, {0, 2}: {0, 6}, {5, 7}: {1, 7}, {1, 4}: {1, 5}} {
		l.stretch(loopAt)
		require.Equal(t, want, l)
	}
}
