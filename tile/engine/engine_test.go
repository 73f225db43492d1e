package engine_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

func ramp(shape ...int) *tensor.Tensor {
	t, _ := tensor.Zeros(tensor.Int32, shape...)
	for i := range t.Len() {
		ints(t)[i] = int32(i)
	}
	return t
}

func ints(t *tensor.Tensor) []int32 {
	data, _ := tensor.Data[int32](t)
	return data
}

// addTo adds src to dst, a row to an item.
func addTo(g *tile.Graph, dst, src *tile.Tensor) {
	g.Spread(tile.Work{Name: "add", CyclesPerItem: 1e5, Run: func(o []tile.Operand) error {
		for i, n := range tile.Elements[int32](&o[1]) {
			tile.Elements[int32](&o[0])[i] += n
		}
		return nil
	}}, 1, tile.InOut(dst), tile.In(src))
}

func below(g *tile.Graph, x *tile.Tensor, limit int32) *tile.Tensor {
	less := g.Variable("less", tensor.Bool)
	g.Spread(tile.Work{Name: "less", Run: func(o []tile.Operand) error {
		tile.Elements[bool](&o[0])[0] = tile.Elements[int32](&o[1])[0] < limit
		return nil
	}}, 0, tile.Out(less), tile.In(x))
	return less
}

func TestOperandsArriveFromAnyLayout(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g, value := tile.NewGraph(target), ramp(23, 23)
		x, y := tiletest.Input(g, value), tiletest.Input(g, value)
		addTo(g, y.Transpose(1, 0), tile.Concat(1, x.Slice(1, 5, 23), x.Slice(1, 0, 5)))
		g.Store(y)
		got := ints(tiletest.Run(t, g, value, value)[0])
		for i := range 23 {
			for j := range 23 {
				require.EqualValues(t, j*23+i+i*23+(j+5)%23, got[j*23+i])
			}
		}
		require.Equal(t, ramp(23, 23), value, "an input was written")
	})
}

func TestPointwiseKeepsBroadcasts(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		row, out := tiletest.Input(g, ramp(40)), g.Linear("out", tensor.Int32, 30, 40)
		g.Pointwise(tile.Work{Name: "repeat", CyclesPerItem: 100, Run: func(o []tile.Operand) error {
			last := len(o[0].Shape) - 1
			for i := range o[0].Len() {
				tile.Elements[int32](&o[0])[i] = tile.Elements[int32](&o[1])[i%o[0].Shape[last]*o[1].Strides[last]]
			}
			return nil
		}}, tile.Out(out), tile.In(row.Broadcast(30, 40)))
		g.Store(out)
		for i, n := range ints(tiletest.Run(t, g, ramp(40))[0]) {
			require.EqualValues(t, i%40, n)
		}
	})
}

func TestControlFlow(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		x, step := tiletest.Input(g, ramp(1)), tiletest.Input(g, ramp(1))
		// The copy is a variable that could take the place of step, were that not live for the whole loop.
		advance := g.Function(func() {
			addTo(g, x, step)
			g.Copy(x, g.Duplicate("copy", x))
		})
		g.Repeat(3, func() { g.Add(advance) })
		g.While(func() *tile.Tensor { return below(g, x, 20) }, func() { g.Add(advance) })
		g.If(below(g, x, 22), func() { addTo(g, x, g.Duplicate("twice", x)) }, func() {})
		g.Store(x)
		for step, want := range map[int32]int32{3: 42, 11: 33} {
			require.Equal(t, []int32{want}, ints(tiletest.Run(t, g, ramp(1), tensor.Vector(step))[0]))
		}
	})
}

func start(t testing.TB, g *tile.Graph) (*engine.Device, *engine.Executable) {
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	device, err := engine.New(*g.Target())
	require.NoError(t, err)
	t.Cleanup(device.Close)
	return device, executable
}

func TestKeptVariablesCrossSegments(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		first, second := tile.NewGraph(target), tile.NewGraph(target)
		x := tiletest.Input(first, ramp(100))
		first.Keep(x)
		big := second.Duplicate("big", tiletest.Input(second, ramp(5000)))
		addTo(second, x, big.Slice(0, 100, 200))
		second.Store(x)
		device, head := start(t, first)
		tail, err := head.Continue(t.Context(), second)
		require.NoError(t, err)
		_, err = device.Run(t.Context(), tail, nil, ramp(5000))
		require.ErrorContains(t, err, "continues")

		run := device.Begin(t.Context(), engine.RunOptions{Poison: true})
		defer run.End(true)
		_, err = run.Execute(head, []*tensor.Tensor{ramp(100)})
		require.NoError(t, err)
		out, err := run.Execute(tail, []*tensor.Tensor{ramp(5000)})
		require.NoError(t, err)
		for i, n := range ints(out[0]) {
			require.EqualValues(t, 2*i+100, n)
		}
	})
}

func TestFailedRunLeavesStateAsItWas(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		total, x := g.Linear("total", tensor.Int32, 20, 20), tiletest.Input(g, ramp(20, 20))
		tile.Persist(total)
		addTo(g, total, x)
		addTo(g, total.Transpose(1, 0), x)
		g.Store(total)
		g.Copy(total.Slice(1, 3, 5), x.Slice(1, 3, 5))
		g.Spread(tile.Work{Name: "check", Run: func(o []tile.Operand) error {
			if o[0].Data[0] == 0 {
				return errors.New("refused")
			}
			return nil
		}}, 0, tile.In(tiletest.Input(g, tensor.Scalar(true))))
		totals := func(accepts ...bool) []int32 {
			var state engine.State
			var out []*tensor.Tensor
			for _, accept := range accepts {
				var err error
				out, _, err = tiletest.Try(t, g, &state, ramp(20, 20), tensor.Scalar(accept))
				require.Equal(t, accept, err == nil)
			}
			return ints(out[0])
		}
		require.EqualValues(t, 42, totals(true, true)[1])
		require.Equal(t, totals(true, true), totals(true, false, false, true))
	})
}

func TestTooLargeProgramNamesTheTile(t *testing.T) {
	target := tiletest.Device(3)
	target.TileBytes = 1000
	g := tile.NewGraph(target)
	x := g.Variable("x", tensor.Int32, 300)
	g.Map(x, 2)
	g.Load(x)
	device, executable := start(t, g)
	_, err := device.Run(t.Context(), executable, nil, ramp(300))
	require.EqualError(t, err, "the program does not fit on ipu2: tile 2 needs 1231 bytes of 1000")
}

func TestBadGraphsAreRefused(t *testing.T) {
	for want, build := range map[string]func(g *tile.Graph){
		`variable "x" is not mapped`: func(g *tile.Graph) { g.Load(g.Variable("x", tensor.Int32, 3)) },
		`constant "c" is written`:    func(g *tile.Graph) { g.Load(g.Constant("c", ramp(3))) },
		"vertex on tile 9 of 3":      func(g *tile.Graph) { g.Compute("s").Add(9, nil) },
		`element 1 of variable "x"`: func(g *tile.Graph) {
			x := g.Variable("x", tensor.Int32, 3)
			g.Map(x.Slice(0, 0, 1), 0)
			g.Load(x)
		},
	} {
		g := tile.NewGraph(tiletest.Device(3))
		build(g)
		_, err := engine.Compile(t.Context(), g)
		require.ErrorContains(t, err, want)
	}
}

func TestEndlessLoopIsCancelledAndPanicsBecomeErrors(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		ctx, cancel := context.WithCancel(t.Context())
		g := tile.NewGraph(target)
		x := tiletest.Input(g, ramp(1))
		g.While(func() *tile.Tensor { return below(g, x, 1) }, func() {
			g.Spread(tile.Work{Name: "cancel", Run: func([]tile.Operand) error { cancel(); return nil }}, 0, tile.In(x))
		})
		g.Spread(tile.Work{Name: "bad", Run: func(o []tile.Operand) error { return errors.New(string(o[0].Data[:5])) }}, 0, tile.In(x))
		device, executable := start(t, g)
		_, err := device.Run(ctx, executable, nil, ramp(1))
		require.ErrorIs(t, err, context.Canceled)
		_, err = device.Run(t.Context(), executable, nil, tensor.Vector[int32](1))
		require.ErrorContains(t, err, "bad: panic: runtime error: slice bounds out of range")
	})
}

func TestCallersShareADevice(t *testing.T) {
	g := tile.NewGraph(tile.Host(4))
	x := g.Duplicate("x", tiletest.Input(g, ramp(64)))
	g.Repeat(5, func() { addTo(g, x, g.Duplicate("same", x)) })
	g.Store(x)
	device, executable := start(t, g)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for range 100 {
				out, err := device.Run(t.Context(), executable, nil, ramp(64))
				assert.NoError(t, err)
				assert.EqualValues(t, 63*32, ints(out[0])[63])
			}
		})
	}
	callers.Wait()
}

func TestNeighboursShareABusOnEveryChip(t *testing.T) {
	target := tile.IPU2()
	target.Tiles, target.Chips = 5, 2
	cycles := func(chip int, readers ...int) int64 {
		g := tile.NewGraph(target)
		g.OnChip(chip, func() {
			x, set := g.Variable("x", tensor.Int32, 2, 512), g.Compute("read")
			g.Map(x.Index(0, 0), 3)
			g.Map(x.Index(0, 1), 4)
			for _, reader := range readers {
				set.Add(reader, idle{}, tile.In(x))
			}
		})
		_, e := start(t, g)
		var profile engine.Profile
		profile.Estimate(e)
		total, _ := tiletest.Cost(&profile)
		return total
	}
	require.Less(t, cycles(0, 0, 1), cycles(0, 1, 2))
	require.Equal(t, cycles(0, 0, 1), cycles(1, 0, 1))
	require.Equal(t, cycles(0, 1, 2), cycles(1, 1, 2))
}

func TestExchangeIsCounted(t *testing.T) {
	g := tile.NewGraph(tiletest.Device(8))
	x := g.Variable("x", tensor.Int32, 100)
	g.Map(x, 0)
	g.Load(x)
	sums := g.Variable("sums", tensor.Int32, 4)
	g.Spread(tile.Work{Name: "read", CyclesPerItem: 1000, Run: func([]tile.Operand) error { return nil }}, 1, tile.Out(sums), tile.In(x).Whole())
	_, profile, err := tiletest.Try(t, g, nil, ramp(100))
	require.NoError(t, err)
	exchange := profile.Steps[1]
	require.Equal(t, engine.Exchange, exchange.Kind)
	require.EqualValues(t, 3*400, exchange.Bytes, "tile 0 holds x already")
	require.EqualValues(t, 264+8+100, exchange.Cycles, "x is sent once, to all three")
	require.Equal(t, 4, profile.TilesUsed())
	require.Equal(t, engine.TileMemory{Variables: 4, Temporaries: 400, Code: profile.Memory.Tiles[1].Code}, profile.Memory.Tiles[1])
	require.Equal(t, 400+16+3*400, profile.Memory.PeakBytes)
}

// cancelledLater is a context that is cancelled once it has been asked some times.
type cancelledLater struct {
	context.Context
	left int32
}

func (c *cancelledLater) Err() error {
	if atomic.AddInt32(&c.left, -1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCompileCanBeCancelledInEachPass(t *testing.T) {
	g := tile.NewGraph(tiletest.Device(7))
	x := g.Linear("x", tensor.Float32, 30, 30)
	g.Load(x)
	g.Store(g.Contiguous(x.Transpose(1, 0)))
	asked := 0
	for ; ; asked++ {
		_, err := engine.Compile(&cancelledLater{t.Context(), int32(asked)}, g)
		if err == nil {
			break
		}
		require.ErrorIs(t, err, context.Canceled)
	}
	require.Greater(t, asked, 3+7+3, "at each step surveyed, tile placed and step emitted")
}

func TestAnOutputThatIsNotStoredHoldsZeros(t *testing.T) {
	const elements = 1 << 16
	g := tile.NewGraph(tile.Host(1))
	x := tiletest.Input(g, ramp(elements))
	g.Store(x)
	g.Repeat(0, func() { g.Store(x) })
	device, e := start(t, g)
	for range 8 {
		// The outputs of the last run are then free memory that is not zero.
		runtime.GC()
		out, err := device.Run(t.Context(), e, nil, ramp(elements))
		require.NoError(t, err)
		require.False(t, slices.ContainsFunc(out[1].Bytes(), func(b byte) bool { return b != 0 }))
		copy(out[1].Bytes(), out[0].Bytes())
	}
}
