package sorting

import (
	"cmp"
	"maps"
	"math"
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

// lineShapes make element i of n. Between them they have every element win, lose, tie or be special.
var lineShapes = map[string]func(random *rand.Rand, i, n int) float64{
	"random":  func(random *rand.Rand, _, _ int) float64 { return 40 * random.NormFloat64() },
	"rising":  func(_ *rand.Rand, i, n int) float64 { return 250*float64(i)/float64(n) - 125 },
	"level":   func(*rand.Rand, int, int) float64 { return 0 },
	"special": func(random *rand.Rand, _, _ int) float64 { return specials[random.IntN(len(specials))] },
	"rare": func(random *rand.Rand, _, n int) float64 {
		if random.IntN(n) < 9 {
			return specials[random.IntN(len(specials))]
		}
		return random.NormFloat64()
	},
	"missing at first": func(random *rand.Rand, i, n int) float64 {
		if i < n/2 {
			return math.NaN()
		}
		return random.NormFloat64()
	},
}

var specials = []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1e-45, -1e-45, 1, -1}

// numbersOf converts numbers to a type. Infinities and NaN become the extremes of an integer.
func numbersOf(t *testing.T, dtype tensor.DType, numbers []float64, shape ...int) *tensor.Tensor {
	if !dtype.IsInteger() {
		x, err := tensor.FromFloat64s(dtype, numbers, shape...)
		require.NoError(t, err)
		return x
	}
	low, high := int64(0), int64(1)<<(8*dtype.Size()-1)-1
	if dtype.IsSigned() {
		low = ^high
	} else {
		high = 2*high + 1
	}
	integers := make([]int64, len(numbers))
	for i, number := range numbers {
		switch {
		case number <= float64(low):
			integers[i] = low
		case number < float64(high):
			integers[i] = int64(number)
		default:
			integers[i] = high
		}
	}
	x, err := tensor.FromInt64s(dtype, integers, shape...)
	require.NoError(t, err)
	return x
}

// firstByStableSort is the definition of First.
func firstByStableSort(numbers []float64, n, k int, descending bool) (first []int64) {
	for line := range slices.Chunk(numbers, n) {
		order := make([]int64, n)
		for i := range order {
			order[i] = int64(i)
		}
		slices.SortFunc(order, func(a, b int64) int {
			// Compare takes NaN to be least.
			falling := cmp.Compare(-line[a], -line[b])
			if !descending {
				falling = -falling
			}
			return cmp.Or(falling, cmp.Compare(a, b))
		})
		first = append(first, order[:k]...)
	}
	return first
}

func TestFirstOnTheHost(t *testing.T) {
	others := []tensor.DType{tensor.Float64, tensor.Float16, tensor.BFloat16, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Int32, tensor.Uint32, tensor.Int64}
	random := rand.New(rand.NewPCG(7, 8))
	for _, c := range []struct{ lines, n, k int }{
		{3, 1, 1}, {4, 1, 1}, {203, 8, 2}, {3, 8, 2}, {3, 167, 5}, {12, 64, 64}, {4, 65, 65}, {9, 2048, 16}, {5, 31, 31}, {5, 33, 32}, {5, 33, 33}, {9, 167, 5}, {2, 2100, 1}, {2, 5003, 32}, {2, 5003, 33},
		{1, 5003, 2049}, {1, 4100, 4100}, {1, 33001, 10}, {2, 16385, 300}, {1, 33001, 9000}, {1, 16385, 16385},
	} {
		for _, name := range slices.Sorted(maps.Keys(lineShapes)) {
			numbers := make([]float64, c.lines*c.n)
			for i := range numbers {
				numbers[i] = lineShapes[name](random, i%c.n, c.n)
			}
			for _, dtype := range []tensor.DType{tensor.Float32, others[random.IntN(len(others))]} {
				x, g := numbersOf(t, dtype, numbers, c.lines, c.n), tile.NewGraph(tile.Host(4))
				lines := tiletest.Input(g, x)
				g.Store(First(g, lines, c.k, false))
				g.Store(First(g, lines, c.k, true))
				for i, got := range tiletest.Run(t, g, x) {
					want := firstByStableSort(x.Float64s(), c.n, c.k, i == 1)
					require.True(t, slices.Equal(want, got.Int64s()), "%+v, %s %v, output %d", c, name, dtype, i)
				}
			}
		}
	}
}

func TestSelectionSharesWellAmongManyThreads(t *testing.T) {
	for _, threads := range []int{16, 64} {
		for _, c := range [][3]int{{1, 10_000_000, 10}, {3, 4_000_000, 100}, {17, 1_000_000, 5}, {100_000, 64, 4}, {1, 4_000_000, 4_000_000}} {
			g := tile.NewGraph(tile.Host(threads))
			First(g, g.Linear("lines", tensor.Float32, c[0], c[1]), c[2], true)
			busy := tiletest.BusyFractions(g, 0)
			if c[2] < c[1] {
				// The merges of a few entries are too short to share.
				busy = busy[:1]
			}
			require.GreaterOrEqual(t, slices.Min(busy), 0.75, "%v on %d threads", c, threads)
		}
	}
}
