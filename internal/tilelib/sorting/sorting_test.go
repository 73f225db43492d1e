package sorting

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The second target's tiles take lines of 32 records.
func targets() []tile.Target {
	small := tiletest.Device(61)
	small.TileBytes = 16 << 10
	return []tile.Target{tile.Host(2), small}
}

func numbersWithTies(n int) []float32 {
	random, numbers := rand.New(rand.NewPCG(uint64(n), 1)), make([]float32, n)
	for i := range numbers {
		numbers[i] = float32(random.IntN(200)-100) / 4
	}
	return numbers
}

func TestFirstAgreesWithAStableSort(t *testing.T) {
	const lines = 2
	for _, c := range [][2]int{{1, 1}, {32, 32}, {33, 33}, {64, 40}, {1500, 1}, {1500, 16}, {700, 17}, {700, 31}, {700, 100}, {1111, 1111}} {
		n, k := c[0], c[1]
		numbers := numbersWithTies(lines * n)
		x, err := tensor.New(numbers, lines, n)
		require.NoError(t, err)
		var want []int64
		for line := range slices.Chunk(numbers, n) {
			order := make([]int64, n)
			for i := range order {
				order[i] = int64(i)
			}
			slices.SortStableFunc(order, func(a, b int64) int { return cmp.Compare(line[b], line[a]) })
			want = append(want, order[:k]...)
		}
		for _, target := range targets() {
			g := tile.NewGraph(target)
			g.Store(First(g, tiletest.Input(g, x), k, true))
			require.Equal(t, want, tiletest.Run(t, g, x)[0].Int64s(), "%d of %d on %s", k, n, target.Name)
		}
	}
}

func TestDistinctOfALongList(t *testing.T) {
	numbers := numbersWithTies(900)
	var firsts, sizes, of []int64
	for i, number := range numbers {
		group := slices.IndexFunc(firsts, func(first int64) bool { return numbers[first] == number })
		if group < 0 {
			group, firsts, sizes = len(firsts), append(firsts, int64(i)), append(sizes, 0)
		}
		sizes[group]++
		of = append(of, int64(group))
	}
	for _, target := range targets() {
		g, x := tile.NewGraph(target), tensor.Vector(numbers...)
		groups := Distinct(g, tiletest.Input(g, x).Unsqueeze(1)).ByFirstRow(g)
		for _, list := range []*tile.Tensor{groups.Firsts.Slice(0, 0, len(firsts)), groups.Sizes.Slice(0, 0, len(sizes)), groups.Of, groups.Count} {
			g.Store(list)
		}
		for i, got := range tiletest.Run(t, g, x) {
			require.Equal(t, [][]int64{firsts, sizes, of, {int64(len(firsts))}}[i], got.Int64s())
		}
	}
}

// longestGap records the most steps that a tick was told of, and their total.
type longestGap struct{ most, total int }

func (l *longestGap) Tick(steps int) { l.most, l.total = max(l.most, steps), l.total+steps }

func TestALongSortTicksAsItGoes(t *testing.T) {
	const n = 1 << 14
	var ticks longestGap
	list{make([]uint64, n), 1}.takeLeast(make([]uint64, 2*n), &ticks)
	require.Less(t, ticks.most, n/10)
	require.Greater(t, ticks.total, 14*n)
}
