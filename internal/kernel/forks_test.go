package kernel

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChooseLeavesAgreesWithAWalk(t *testing.T) {
	trials(t, 20, func(t *testing.T, s source) {
		bins := guarded[[ForkRows]int8](t, 1+s.IntN(5), true)
		for column := range bins {
			for row := range ForkRows {
				bins[column][row] = int8(s.Uint32())
			}
		}
		var forks []Fork
		var want [ForkRows]uint8
		var grow func(first, end int, reaches func(row int) bool)
		grow = func(first, end int, reaches func(row int) bool) {
			if end-first == 1 {
				for row := range want {
					if reaches(row) {
						want[row] = uint8(first)
					}
				}
				return
			}
			middle := first + 1 + s.IntN(end-first-1)
			f := Fork{uint32(s.IntN(len(bins))), int8(s.Uint32()), uint8(first), uint8(middle)}
			forks = append(forks, Fork{pick(s, uint32(len(bins)), math.MaxUint32), math.MinInt8, f.Left, f.Right}, f)
			grow(first, middle, func(row int) bool { return reaches(row) && bins[f.Column][row] <= f.Limit })
			grow(middle, end, func(row int) bool { return reaches(row) && bins[f.Column][row] > f.Limit })
		}
		grow(0, pick(s, 1, 2, 31, 256), func(int) bool { return true })
		check := func() {
			got := &guarded[[ForkRows]uint8](t, 1, true)[0]
			got[0] = 7
			ChooseLeaves(got, bins, forks)
			require.Equal(t, want, *got)
		}
		check()
		WithoutAssembly(check)
	})
}
