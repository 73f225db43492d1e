package kernel

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRankingAgreesWithAStableSort(t *testing.T) {
	trials(t, 40, func(t *testing.T, s source) {
		rows, descending := pick(s, 1, 2, 9, 64, 100), s.IntN(2) == 0
		k, x := min(pick(s, 1, 2, 5, MostRanked), rows), s.floats(rows*RankedColumns)
		for range len(x) / 2 {
			x[s.IntN(len(x))] = pick(s, nan, math.Float32frombits(math.MaxUint32), math.Float32frombits(nanKey), inf, -inf, 0, math.Float32frombits(1<<31), 1e-45, -1e-45)
		}
		want := make([][RankedColumns]int32, k)
		for column := range RankedColumns {
			order := make([]int, rows)
			for i := range order {
				order[i] = i
			}
			slices.SortStableFunc(order, func(a, b int) int {
				if !descending {
					a, b = b, a
				}
				// Compare takes NaN to be least.
				return cmp.Compare(-x[a*RankedColumns+column], -x[b*RankedColumns+column])
			})
			for i := range want {
				want[i][column] = int32(order[i])
			}
		}
		check := func() {
			for i, place := range new(Ranking).First(x, k, descending) {
				require.Equal(t, want[i], place.Rows, "place %d of %d", i, k)
			}
		}
		check()
		WithoutAssembly(check)
	})
}
