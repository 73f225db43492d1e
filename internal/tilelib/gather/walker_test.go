package gather

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/combine"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// A trial is a random lookup, whose dimensions have any roles in any order.
type trial struct {
	table, indices *tensor.Tensor
	// shape is the result's, and shown is what the indices are broadcast to.
	shape, shown []int
	// rowsAt is where the first row dimension lies in the table's memory.
	rowsAt int
}

func newTrial(t *testing.T, random *rand.Rand) trial {
	var c trial
	var tableShape, stored, bounds []int
	for range 1 + random.IntN(3) {
		size := pick(random, 1, 2, 3, 17, 70, 515, 2100)
		if size*intmath.Product(c.shape) > 40_000 {
			size = 2
		}
		sizes := pick(random, [3]int{size, size, size}, [3]int{size, 1, 1}, [3]int{1, size, size}, [3]int{size, 1, size}, [3]int{1, 1, size})
		c.shape, tableShape = append(c.shape, size), append(tableShape, sizes[0])
		stored, c.shown = append(stored, sizes[1]), append(c.shown, sizes[2])
	}
	for range pick(random, 1, 1, 2) {
		bounds = append(bounds, pick(random, 1, 2, 7))
	}
	c.shown, c.rowsAt = append(c.shown, len(bounds)), random.IntN(len(c.shape)+1)
	fromEnd := pick(random, 0, 0, 1)
	c.indices = filled(t, pick(random, tensor.Int32, tensor.Int64), append(stored, len(bounds)), func(i int) int {
		bound := bounds[i%len(bounds)]
		return random.IntN(bound) - fromEnd*random.IntN(2)*bound
	})
	dtype := pick(random, tensor.Float32, tensor.Float32, tensor.Int32, tensor.Float64, tensor.Int64, tensor.Int16, tensor.Int8)
	c.table = filled(t, dtype, slices.Insert(tableShape, c.rowsAt, bounds...), func(int) int { return random.IntN(100) })
	return c
}

func (c trial) lookup(g *tile.Graph, table *tile.Tensor) Lookup {
	for range c.indices.Shape()[len(c.shape)] {
		table = table.MoveDim(c.rowsAt, table.Rank()-1)
	}
	return Lookup{table, tiletest.Input(g, c.indices).Broadcast(c.shown...)}
}

// positions is the definition of a lookup. It returns the element of the table for each of the result's.
func (c trial) positions() []int {
	flatten := func(at, shape []int) (position int) {
		for d, size := range shape {
			position = position*size + (at[d]+size)%size
		}
		return position
	}
	rank, coordinates := len(c.shape), c.indices.Int64s()
	positions, at := make([]int, intmath.Product(c.shape)), make([]int, 0, 8)
	for i := range positions {
		at = at[:rank]
		for d, rest := rank-1, i; d >= 0; d-- {
			at[d] = rest % c.shape[d]
			rest /= c.shape[d]
		}
		first := flatten(append(at, 0), c.indices.Shape())
		for k := range c.shown[rank] {
			at = slices.Insert(at, c.rowsAt+k, int(coordinates[first+k]))
		}
		positions[i] = flatten(at, c.table.Shape())
	}
	return positions
}

func TestRandomTakesOnTheHost(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		c, g := newTrial(t, random), tile.NewGraph(tile.Host(pick(random, 1, 5)))
		g.Store(c.lookup(g, tiletest.Input(g, c.table)).Take(g))
		held, positions := c.table.Int64s(), c.positions()
		want := filled(t, c.table.DType(), c.shape, func(i int) int { return int(held[positions[i]]) })
		got := tiletest.Run(t, g, c.table, c.indices)[0]
		require.Equal(t, c.shape, got.Shape())
		require.True(t, slices.Equal(want.Bytes(), got.Bytes()), "seed %d", seed)
	}
}

var folds = map[combine.Op]func(held, value int64) int64{
	"":          func(_, value int64) int64 { return value },
	combine.Add: func(held, value int64) int64 { return held + value },
	combine.Mul: func(held, value int64) int64 { return held * value },
	combine.Max: func(held, value int64) int64 { return max(held, value) },
	combine.Min: func(held, value int64) int64 { return min(held, value) },
}

func TestRandomPutsOnTheHost(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 2))
		c, g := newTrial(t, random), tile.NewGraph(tile.Host(pick(random, 1, 5)))
		fold, want, positions := pick(random, "", "", "", combine.Add, combine.Mul, combine.Max, combine.Min), c.table.Int64s(), c.positions()
		values := filled(t, c.table.DType(), c.shape, func(i int) int {
			value := int64(random.IntN(100))
			switch held := want[positions[i]]; {
			// No result may overflow a byte.
			case fold == combine.Add:
				value -= held
			case fold == combine.Mul:
				value = pick[int64](random, -1, 1)
			}
			want[positions[i]] = folds[fold](want[positions[i]], value)
			return int(value)
		})
		table := tiletest.Input(g, c.table)
		lookup := c.lookup(g, table)
		if fold == "" {
			lookup.Put(g, tiletest.Input(g, values))
		} else {
			require.NoError(t, lookup.Fold(g, tiletest.Input(g, values), fold))
		}
		g.Store(table)
		require.True(t, slices.Equal(want, tiletest.Run(t, g, c.table, c.indices, values)[0].Int64s()), "seed %d", seed)
	}
}

func TestABadIndexIsFoundAnywhereInALine(t *testing.T) {
	const rows, count = 9, 519
	for _, bad := range []int64{rows, -rows - 1, 1 << 32, math.MinInt64, math.MaxInt64} {
		for _, at := range []int{0, 1, 2, 3, 511, 512, count - 1} {
			for _, columns := range []int{1, 3} {
				list := make([]int64, count)
				list[at] = bad
				g, data, indices := tile.NewGraph(tile.Host(1)), counting(t, rows, columns), tensor.Vector(list...)
				g.Store(Slices(tiletest.Input(g, data), tiletest.Input(g, indices), 0).Take(g))
				_, _, err := tiletest.Try(t, g, nil, data, indices)
				require.ErrorContains(t, err, fmt.Sprintf("index %d is out of range", bad))
			}
		}
	}
}

func TestLookupsShareWellAmongManyThreads(t *testing.T) {
	for _, threads := range []int{16, 64} {
		g := tile.NewGraph(tile.Host(threads))
		floats := func(shape ...int) *tile.Tensor { return g.Linear("table", tensor.Float32, shape...) }
		indices := func(shape ...int) *tile.Tensor { return g.Linear("indices", tensor.Int64, shape...) }
		Slices(floats(30000, 768), indices(3, 512), 0).Take(g)
		Slices(floats(5000), indices(1_000_000), 0).Take(g)
		Slices(floats(3, 5000), indices(1_000_000), 1).Take(g)
		Elements(floats(12, 384, 512), indices(384, 384).Broadcast(12, 384, 384), 2).Take(g)
		Points(floats(500, 500), indices(300_000, 2), 0).Take(g)
		require.GreaterOrEqual(t, slices.Min(tiletest.BusyFractions(g, 0)), 0.7, "takes: %v", tiletest.BusyFractions(g, 0))

		g = tile.NewGraph(tile.Host(threads))
		Elements(floats(1000, 512), indices(1000, 384), 1).Put(g, floats(1000, 384))
		Points(floats(50000, 32), indices(200_000, 1), 0).Put(g, floats(200_000, 32))
		Points(floats(5000, 768), indices(20000, 1), 0).Put(g, floats(20000, 768))
		require.GreaterOrEqual(t, slices.Min(tiletest.BusyFractions(g, 1)), 0.7, "puts: %v", tiletest.BusyFractions(g, 1))
	}
}
