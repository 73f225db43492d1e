package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTakeAndPutRuns(t *testing.T) {
	trials(t, 300, func(t *testing.T, s source) {
		run := pick(s, 1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 33, 63, 64, 65, 128, 129, 256, 257)
		count, step, last := pick(s, 1, 2, 9, 1025), run+s.IntN(3), s.IntN(300)
		values, table := guarded[byte](t, (count-1)*step+run, s.IntN(2) == 0), guarded[byte](t, last+run, s.IntN(2) == 0)
		for _, memory := range [][]byte{values, table} {
			for i := range memory {
				memory[i] = byte(s.Uint32())
			}
		}
		offsets := guarded[int](t, count, true)
		for i := range offsets {
			offsets[i] = pick(s, s.IntN(last+1), s.IntN(last+1), 0, last, last+1, -1, math.MinInt, math.MaxInt)
		}
		puts := s.IntN(2) == 0
		wantValues, wantTable := slices.Clone(values), slices.Clone(table)
		for i, offset := range offsets {
			switch {
			case offset < 0 || offset > last:
			case puts:
				copy(wantTable[offset:][:run], values[i*step:])
			default:
				copy(wantValues[i*step:][:run], table[offset:])
			}
		}
		twinValues, twinTable := slices.Clone(values), slices.Clone(table)
		moveRunsPlain(twinValues, twinTable, offsets, step, run, puts)
		if puts {
			PutRuns(values, table, offsets, step, run)
		} else {
			TakeRuns(values, table, offsets, step, run)
		}
		require.Equal(t, [][]byte{wantValues, wantTable, wantValues, wantTable}, [][]byte{values, table, twinValues, twinTable})
	})
}

func TestIndexedRunsCheckTheirValues(t *testing.T) {
	require.Panics(t, func() { TakeRuns(make([]byte, 7), make([]byte, 8), []int{0, 0}, 4, 4) })
	require.Panics(t, func() { PutRuns(make([]byte, 8), make([]byte, 8), []int{0, 0}, -4, 4) })
	values := []byte{1, 2}
	TakeRuns(values, []byte{3}, []int{0}, 2, 2)
	require.Equal(t, []byte{1, 2}, values)
}
