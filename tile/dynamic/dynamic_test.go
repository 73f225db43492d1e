package dynamic_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
	"github.com/inlay/inlay/tile/engine"
)

func values(t *testing.T, dtype tensor.DType, numbers []int64, shape ...int) *tensor.Tensor {
	value, err := tensor.FromInt64s(dtype, numbers, shape...)
	require.NoError(t, err)
	return value
}

// allFour stores the results of Slice, Update, Add and Zero.
func allFour(t *testing.T, g *tile.Graph, x, index, slice *tile.Tensor, axes, sizes []int) {
	window, err := dynamic.Slice(g, x, index, axes, sizes)
	require.NoError(t, err)
	g.Store(window)
	for _, write := range []func(*tile.Tensor) error{
		func(y *tile.Tensor) error { return dynamic.Update(g, y, index, slice, axes) },
		func(y *tile.Tensor) error { return dynamic.Add(g, y, index, slice, axes) },
		func(y *tile.Tensor) error { return dynamic.Zero(g, y, index, axes, sizes) },
	} {
		y := g.Duplicate("y", x)
		require.NoError(t, write(y))
		g.Store(y)
	}
}

func TestWindowsWrap(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Uint8, tensor.Int64} {
			x, slice := values(t, dtype, []int64{0, 10, 20, 30, 40}, 5), values(t, dtype, []int64{7, 8}, 2)
			g := tile.NewGraph(target)
			allFour(t, g, tiletest.Input(g, x), tiletest.Input(g, tensor.Scalar[uint32](0)), tiletest.Input(g, slice), []int{0}, []int{2})
			for start, want := range map[uint32][][]int64{
				1: {{10, 20}, {0, 7, 8, 30, 40}, {0, 17, 28, 30, 40}, {0, 0, 0, 30, 40}},
				4: {{40, 0}, {8, 10, 20, 30, 7}, {8, 10, 20, 30, 47}, {0, 10, 20, 30, 0}},
			} {
				for i, got := range tiletest.Run(t, g, x, tensor.Scalar(start), slice) {
					require.Equal(t, want[i], got.Int64s(), "%v from %d", dtype, start)
				}
			}
			_, _, err := tiletest.Try(t, g, nil, x, tensor.Scalar[uint32](5), slice)
			require.ErrorContains(t, err, "index 5 is out of range for axis 0 of size 5")
		}
	})
}

// model returns what allFour stores.
func model(x, slice []int64, shape, window, axes []int, starts []int64) [][]int64 {
	want := [][]int64{make([]int64, len(slice)), slices.Clone(x), slices.Clone(x), slices.Clone(x)}
	for i, box := range (split.Grid{Shape: window, Counts: window}).Boxes {
		at := 0
		for d, position := range box.Begin {
			if k := slices.Index(axes, d); k >= 0 {
				position = (position + int(starts[k])) % shape[d]
			}
			at = at*shape[d] + position
		}
		want[0][i], want[1][at], want[2][at], want[3][at] = x[at], slice[i], x[at]+slice[i], 0
	}
	return want
}

func TestAnyLayoutAgreesWithIndexing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	numbers := func(shape []int) []int64 {
		n := make([]int64, intmath.Product(shape))
		for i := range n {
			n[i] = 1 + random.Int64N(1000)
		}
		return n
	}
	// On tiles this small, sliced axes are cut and windows take rounds.
	small := tiletest.Device(37)
	small.TileBytes = 8 << 10
	for range 150 {
		shape := [][]int{{7}, {2500}, {3, 5}, {50, 47}, {600, 3}, {4, 6, 5}, {2, 90, 3, 4}}[random.IntN(7)]
		axes, window := random.Perm(len(shape))[:1+random.IntN(len(shape))], slices.Clone(shape)
		sizes, starts := make([]int, len(axes)), make([]int64, len(axes))
		for i, axis := range axes {
			sizes[i], starts[i] = random.IntN(shape[axis]+1), random.Int64N(int64(shape[axis]))
			window[axis] = sizes[i]
		}
		x, slice := values(t, tensor.Int32, numbers(shape), shape...), values(t, tensor.Int32, numbers(window), window...)
		index := values(t, []tensor.DType{tensor.Int16, tensor.Uint32, tensor.Int64}[random.IntN(3)], starts, len(starts))
		want := model(x.Int64s(), slice.Int64s(), shape, window, axes, starts)
		for _, target := range []tile.Target{tile.Host(2), tiletest.Device(7), small} {
			g, layout := tile.NewGraph(target), random.IntN(len(layouts))
			data := layouts[layout](t, g, shape, axes)
			g.Load(data)
			allFour(t, g, data, tiletest.Input(g, index), tiletest.Input(g, slice), axes, sizes)
			for i, got := range tiletest.Run(t, g, x, index, slice) {
				require.True(t, slices.Equal(want[i], got.Int64s()), "result %d of %v in layout %d, axes %v, sizes %v, on %d tiles", i, shape, layout, axes, sizes, target.Tiles)
			}
		}
	}
}

var layouts = []func(t *testing.T, g *tile.Graph, shape, axes []int) *tile.Tensor{
	sliceable, fromLinearLayer,
	func(_ *testing.T, g *tile.Graph, shape, _ []int) *tile.Tensor {
		return g.Linear("x", tensor.Int32, shape...)
	},
	func(_ *testing.T, g *tile.Graph, shape, _ []int) *tile.Tensor {
		return g.Linear("x", tensor.Int32, slices.Concat(shape[1:], shape[:1])...).MoveDim(len(shape)-1, 0)
	},
	func(_ *testing.T, g *tile.Graph, shape, _ []int) *tile.Tensor {
		x := g.Linear("x", tensor.Int32, shape...)
		return tile.Concat(0, x.Slice(0, 1, shape[0]), x.Slice(0, 0, 1))
	},
}

func sliceable(t *testing.T, g *tile.Graph, shape, axes []int) *tile.Tensor {
	x, err := dynamic.CreateSliceable(g, "x", tensor.Int32, shape, axes)
	require.NoError(t, err)
	return x
}

func fromLinearLayer(t *testing.T, g *tile.Graph, shape, axes []int) *tile.Tensor {
	layer, counts := slices.Clone(shape), make([]int, len(axes))
	for i, axis := range axes {
		layer[axis], counts[i] = 1, shape[axis]
	}
	x, err := dynamic.CreateSliceableFromSlice(g, "x", g.Linear("layer", tensor.Int32, layer...), axes, counts)
	require.NoError(t, err)
	return x
}

func TestEachBatchHasItsOwnStart(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		x, zeros := sliceable(t, g, []int{2, 3, 2}, []int{1}), values(t, tensor.Int32, make([]int64, 12), 2, 3, 2)
		index, slice := tensor.Vector[int64](2, 1), values(t, tensor.Int32, []int64{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2)
		g.Load(x)
		require.NoError(t, dynamic.UpdateBatch(g, x, tiletest.Input(g, index), tiletest.Input(g, slice), []int{1}))
		g.Store(x)
		require.Equal(t, []int64{3, 4, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8}, tiletest.Run(t, g, zeros, index, slice)[0].Int64s())
	})
}

func TestSliceMayBeAViewOfItsTarget(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g, value := tile.NewGraph(target), tensor.Vector[int32](1, 2, 3, 4)
		x := tiletest.Input(g, value)
		require.NoError(t, dynamic.Add(g, x, x.Slice(0, 0, 1), x, []int{0}))
		g.Store(x)
		require.Equal(t, []int64{5, 3, 5, 7}, tiletest.Run(t, g, value)[0].Int64s())
	})
}

func TestFailedRunRestoresState(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g, state := tile.NewGraph(target), &engine.State{}
		x, slice := sliceable(t, g, []int{3, 2}, []int{0}), values(t, tensor.Int32, []int64{1, 2}, 1, 2)
		tile.Persist(x)
		starts := tiletest.Input(g, tensor.Vector[int8](0, 0))
		for i := range 2 {
			require.NoError(t, dynamic.Add(g, x, starts.Index(0, i), g.Constant("slice", slice), []int{0}))
		}
		g.Store(x)
		_, _, err := tiletest.Try(t, g, state, tensor.Vector[int8](1, -1))
		require.ErrorContains(t, err, "index -1 is out of range")
		got, _, err := tiletest.Try(t, g, state, tensor.Vector[int8](2, 2))
		require.NoError(t, err)
		require.Equal(t, []int64{0, 0, 0, 0, 2, 4}, got[0].Int64s())
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	g := tile.NewGraph(tile.Host(1))
	x, index := g.Linear("x", tensor.Float32, 4, 3), g.Linear("index", tensor.Uint32, 1)
	for message, err := range map[string]error{
		"must be distinct axes": dynamic.Zero(g, x, index, []int{2}, []int{1}),
		"need as many sizes":    dynamic.Zero(g, x, index, []int{0}, nil),
		"is no window":          dynamic.Zero(g, x, index, []int{0}, []int{5}),
		"must hold 2 integers":  dynamic.Zero(g, x, index, []int{0, 1}, []int{1, 1}),
		"must have the type":    dynamic.Update(g, x, index, g.Linear("slice", tensor.Int32, 1, 3), []int{0}),
		"cannot be written":     dynamic.Zero(g, x.Slice(0, 0, 1).Broadcast(4, 3), index, []int{0}, []int{1}),
		"no axis 0 left":        dynamic.UpdateBatch(g, x, index, x, []int{0}),
	} {
		require.ErrorContains(t, err, message)
	}
}

func TestSliceableKeepsEachChunkOnOneTile(t *testing.T) {
	g := tile.NewGraph(tiletest.Device(4))
	x := sliceable(t, g, []int{8, 10}, []int{0})
	var held []int
	for v := range x.Variables {
		for _, r := range v.Mapping() {
			held = append(held, r.End-r.Begin)
		}
	}
	require.Equal(t, []int{24, 24, 24, 8}, held)

	slice, err := dynamic.CreateSlice(g, "slice", x, []int{0}, []int{2})
	require.NoError(t, err)
	require.Equal(t, []int{1, 2, 10}, slice.Shape())
	grown, err := dynamic.CreateSliceableFromSlice(g, "grown", slice.Squeeze(0), []int{0}, []int{4})
	require.NoError(t, err)
	require.Equal(t, x.Shape(), grown.Shape())
	for _, box := range (split.Grid{Shape: x.Shape(), Counts: x.Shape()}).Boxes {
		want := slice.Index(2, box.Begin[1]).TileOf()
		require.Equal(t, want, x.Box(box.Begin, box.End).TileOf())
		require.Equal(t, want, grown.Box(box.Begin, box.End).TileOf())
	}
}

// exchanged returns the bytes that an update of a copy moves between tiles.
func exchanged(t *testing.T, create func(*testing.T, *tile.Graph, []int, []int) *tile.Tensor, shape, axes, sizes []int) int64 {
	g := tile.NewGraph(tile.IPU2())
	index, x := g.Linear("index", tensor.Uint32, len(axes)), create(t, g, shape, axes)
	slice, err := dynamic.CreateSlice(g, "slice", x, axes, sizes)
	require.NoError(t, err)
	for _, input := range []*tile.Tensor{x, index, slice} {
		g.Load(input)
	}
	y := g.Duplicate("y", x)
	require.NoError(t, dynamic.Update(g, y, index, slice.Squeeze(0), axes))
	g.Store(y)
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	require.NoError(t, executable.Fits())
	profile := &engine.Profile{}
	require.True(t, profile.Rehearse(executable))
	_, bytes := tiletest.Cost(profile)
	return bytes
}

func TestExchangeDoesNotGrowWithTheTarget(t *testing.T) {
	for _, c := range []struct{ shape, axes, sizes []int }{
		{[]int{200_001}, []int{0}, []int{3}},
		{[]int{4099, 64}, []int{0}, []int{1}},
		{[]int{100, 4096}, []int{0}, []int{2}},
		{[]int{8, 50_000}, []int{0}, []int{1}},
		{[]int{2, 8, 300, 64}, []int{2}, []int{1}},
		{[]int{500, 500}, []int{0, 1}, []int{2, 3}},
	} {
		t.Run(fmt.Sprint(c.shape), func(t *testing.T) {
			grown := slices.Clone(c.shape)
			grown[c.axes[0]] *= 16
			for _, create := range layouts[:2] {
				require.Equal(t, exchanged(t, create, c.shape, c.axes, c.sizes), exchanged(t, create, grown, c.axes, c.sizes))
			}
		})
	}
}

func TestOnlyTheIndexCrossesTiles(t *testing.T) {
	for _, create := range layouts[:2] {
		require.LessOrEqual(t, exchanged(t, create, []int{16, 100, 500}, []int{1}, []int{7}), int64(4*tile.IPU2().Tiles))
	}
}

func BenchmarkUpdateOfState(b *testing.B) {
	for _, length := range []int{1 << 10, 1 << 14} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			g, state := tile.NewGraph(tile.Host(1)), &engine.State{}
			x, index := g.Linear("x", tensor.Float32, 8, length, 64), tensor.Scalar[uint32](17)
			tile.Persist(x)
			slice := g.Constant("slice", tensor.Scalar[float32](1)).Broadcast(8, 1, 64)
			require.NoError(b, dynamic.Update(g, x, tiletest.Input(g, index), g.Contiguous(slice), []int{1}))
			executable, err := engine.Compile(b.Context(), g)
			require.NoError(b, err)
			device, err := engine.New(*g.Target())
			require.NoError(b, err)
			defer device.Close()
			for b.Loop() {
				if _, err := device.Run(b.Context(), executable, state, index); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
