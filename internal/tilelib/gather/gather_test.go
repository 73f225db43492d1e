package gather

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

func filled(t *testing.T, dtype tensor.DType, shape []int, value func(i int) int) *tensor.Tensor {
	values := make([]int64, intmath.Product(shape))
	for i := range values {
		values[i] = int64(value(i))
	}
	result, err := tensor.FromInt64s(dtype, values, shape...)
	require.NoError(t, err)
	return result
}

func counting(t *testing.T, shape ...int) *tensor.Tensor {
	return filled(t, tensor.Int32, shape, func(i int) int { return i + 1 })
}

// targets include tiles so small that rows are split and queries take rounds.
func targets() []tile.Target {
	small := tiletest.Device(23)
	small.TileBytes = 24 << 10
	return []tile.Target{tile.Host(2), tiletest.Device(7), small}
}

func TestSlicesAgreeWithIndexing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		before, rows, after int
		indices             []int
	}{
		{1, 5, 1, nil}, {3, 4, 5, []int{2, 3}}, {1, 3001, 9, []int{1}}, {1, 3001, 9, []int{3, 333}},
		{1, 20011, 1, []int{5000}}, {50, 70, 1, []int{90}}, {1, 3, 50, []int{700}}, {2, 900, 3, []int{40}},
	} {
		data := counting(t, c.before, c.rows, c.after)
		indices := filled(t, tensor.Int64, c.indices, func(int) int { return random.IntN(2*c.rows) - c.rows })
		chosen := indices.Int64s()
		want := filled(t, tensor.Int32, slices.Concat([]int{c.before}, c.indices, []int{c.after}), func(i int) int {
			r := (int(chosen[i/c.after%len(chosen)]) + c.rows) % c.rows
			return (i/c.after/len(chosen)*c.rows+r)*c.after + i%c.after + 1
		})
		for _, target := range targets() {
			g := tile.NewGraph(target)
			linear, at := tiletest.Input(g, data), tiletest.Input(g, indices)
			created := CreateTable(g, "table", linear, at, 1)
			g.Initialize(created, data)
			g.Store(Slices(linear, at, 1).Take(g))
			g.Store(Slices(created, at, 1).Take(g))
			for _, got := range tiletest.Run(t, g, data, indices) {
				require.Equal(t, want.Shape(), got.Shape())
				require.Equal(t, want.Int64s(), got.Int64s(), "%v on %d tiles", c, target.Tiles)
			}
		}
	}
}

func TestPointsAndElementsAgreeWithIndexing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	data := counting(t, 2, 50, 60, 2)
	points := filled(t, tensor.Int32, []int{2, 7, 2}, func(int) int { return random.IntN(50) })
	elements := filled(t, tensor.Int32, []int{2, 9, 31, 1}, func(int) int { return random.IntN(50) })
	p, e := points.Int64s(), elements.Int64s()
	wantPoints := filled(t, tensor.Int32, []int{2, 7, 2}, func(i int) int { return i/14*6000 + int(p[i/2*2]*120+p[i/2*2+1]*2) + i%2 + 1 })
	wantElements := filled(t, tensor.Int32, elements.Shape(), func(i int) int { return i/279*6000 + int(e[i])*120 + i%31*2 + 1 })
	for _, target := range targets() {
		g := tile.NewGraph(target)
		table := tiletest.Input(g, data)
		g.Store(Points(table, tiletest.Input(g, points), 1).Take(g))
		g.Store(Elements(table, tiletest.Input(g, elements), 1).Take(g))
		got := tiletest.Run(t, g, data, points, elements)
		require.Equal(t, wantPoints.Int64s(), got[0].Int64s())
		require.Equal(t, wantElements.Int64s(), got[1].Int64s())
	}
}

func TestPutFoldsInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, c := range [][3]int{{5, 3, 9}, {9000, 1, 3000}, {700, 13, 900}} {
		rows, columns, count := c[0], c[1], c[2]
		data, values := counting(t, rows, columns), counting(t, count, columns)
		indices := filled(t, tensor.Int32, []int{count}, func(int) int { return random.IntN(rows) })
		want, chosen := data.Int64s(), indices.Int64s()
		for i, value := range values.Int64s() {
			want[int(chosen[i/columns])*columns+i%columns] = value
		}
		for _, target := range targets() {
			g := tile.NewGraph(target)
			table := tiletest.Input(g, data)
			Slices(table, tiletest.Input(g, indices), 0).Put(g, tiletest.Input(g, values))
			g.Store(table)
			require.Equal(t, want, tiletest.Run(t, g, data, indices, values)[0].Int64s(), "%v on %d tiles", c, target.Tiles)
		}
	}
}

func TestBadIndexNamesItselfAndTheBound(t *testing.T) {
	for _, target := range targets() {
		for _, c := range []struct {
			rows    int
			index   int64
			message string
		}{
			{3000, 3000, "index 3000 is out of range for an axis of size 3000"},
			{5, -6, "index -6 is out of range for an axis of size 5"},
			{0, 0, "index 0 is out of range for an axis of size 0"},
		} {
			g, data, indices := tile.NewGraph(target), counting(t, c.rows, 2), tensor.Vector(c.index)
			g.Store(Slices(tiletest.Input(g, data), tiletest.Input(g, indices), 0).Take(g))
			_, _, err := tiletest.Try(t, g, nil, data, indices)
			require.ErrorContains(t, err, c.message)
		}
	}
}

func TestEmbeddingTableSpreadsAndStays(t *testing.T) {
	const rows, columns = 30522, 768
	for _, count := range []int{1, 128, 8192} {
		g := tile.NewGraph(tile.IPU2())
		indices := g.Linear("indices", tensor.Int64, count)
		table := CreateTable(g, "table", tile.Placeholder(tensor.Float32, rows, columns), indices, 0)
		held := map[int]int{}
		for v := range table.Variables {
			for _, r := range v.Mapping() {
				held[r.Tile] += r.End - r.Begin
				require.Less(t, held[r.Tile], rows*columns/g.Target().Tiles*9/8)
			}
		}
		tile.Persist(table)
		g.Load(indices)
		g.Store(Slices(table, indices, 0).Take(g))
		executable, err := engine.Compile(t.Context(), g)
		require.NoError(t, err)
		require.NoError(t, executable.Fits())
		profile := &engine.Profile{}
		require.True(t, profile.Rehearse(executable))
		_, bytes := tiletest.Cost(profile)
		require.Less(t, bytes, int64(count*(8*g.Target().Tiles+7*columns*4)), "only indices and results move")
	}
}

func TestLookupLargerThanTheDeviceIsRefused(t *testing.T) {
	g := tile.NewGraph(tiletest.Device(7))
	indices := g.Constant("index", tensor.Scalar[int64](0)).Broadcast(1 << 27)
	g.Store(Slices(g.Constant("table", counting(t, 3)), indices, 0).Take(g))
	require.Len(t, g.Program(), 2, "it takes no rounds")
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	require.ErrorContains(t, executable.Fits(), "does not fit")
}
