package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMarkOutside(t *testing.T) {
	s := newSource(t)
	for _, n := range lengths {
		x := s.floats(n)
		for range n / 3 {
			x[s.IntN(n)] = pick(s, nan, inf, -inf, 0.5, -0.25)
		}
		for _, bounds := range [][2]float32{{-0.25, 0.5}, {-inf, 0.5}, {-0.25, inf}} {
			want := make([]uint64, (n+MarksPerWord-1)/MarksPerWord)
			markOutsidePlain(want, x, 0, bounds[0], bounds[1])
			room := guarded[uint64](t, len(want), true)
			for i := range room {
				room[i] = s.Uint64()
			}
			got := MarkOutside(room, x, bounds[0], bounds[1])
			require.Equal(t, want, append([]uint64{}, got...), "%d elements", n)
		}
	}
	require.Equal(t, []uint64{0b11001}, MarkOutside(make([]uint64, 2), []float32{-1, 0, 1, 2, nan}, 0, 1))
}
