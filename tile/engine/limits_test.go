package engine_test

import (
	"context"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

var errFull = errors.New("full")

type budget struct {
	ctx  context.Context
	left int
}

func (b *budget) Context() context.Context { return b.ctx }

func (b *budget) Check(bytes int) error {
	if bytes > b.left {
		return errFull
	}
	return nil
}

func (b *budget) Charge(bytes int) error {
	err := b.Check(bytes)
	if err == nil {
		b.left -= bytes
	}
	return err
}

// clashing returns views whose groups have no common refinement, so that a copy between them has many pieces.
func clashing(g *tile.Graph, n int) (dst, src *tile.Tensor) {
	grouped := func(group int) *tile.Tensor {
		return g.Reshape(g.Linear("x", tensor.Int8, group, 6*n/group).Transpose(1, 0), 6*n)
	}
	return grouped(2), grouped(3)
}

func TestTablesKeepToTheBudgetAndTheContext(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		compile := func(ctx context.Context, n int, b *budget) error {
			g := tile.NewGraph(target)
			g.SetBudget(b)
			g.Copy(clashing(g, n))
			_, err := engine.Compile(ctx, g)
			return err
		}
		b := &budget{t.Context(), 1 << 20}
		require.NoError(t, compile(t.Context(), 100, b))
		require.Less(t, b.left, 1<<20-100*100, "the transfers were not charged")
		require.Equal(t, errFull, compile(t.Context(), 1<<28, b))
		require.Equal(t, context.Canceled, compile(&cancelledLater{t.Context(), 50}, 1<<28, &budget{t.Context(), 1 << 30}))
	})
}

func TestBuildingKeepsToTheBudgetAndTheContext(t *testing.T) {
	for name, build := range map[string]func(g *tile.Graph){
		"mapping": func(g *tile.Graph) { g.Map(g.Variable("x", tensor.Int8, 1<<29, 2).Slice(1, 0, 1), 0) },
		"vertices": func(g *tile.Graph) {
			dst, src := clashing(g, 1<<28)
			g.Pointwise(tile.Work{}, tile.Out(dst), tile.In(src))
			g.Program()
		},
		"packing": func(g *tile.Graph) {
			g.Initialize(g.Linear("w", tensor.Int32, 4096, 4096).Transpose(1, 0), ramp(4096, 4096))
		},
	} {
		target := tiletest.Device(4)
		target.Threads = 1
		g := tile.NewGraph(target)
		g.SetBudget(&budget{t.Context(), 1 << 20})
		require.PanicsWithValue(t, errFull, func() { build(g) }, name)
		g.SetBudget(&budget{&cancelledLater{t.Context(), 3}, 1 << 30})
		require.PanicsWithValue(t, context.Canceled, func() { build(g) }, name)
	}
}

func TestLargeShareIsComputedInPieces(t *testing.T) {
	const rows, columns, depth = 3, 50, 2
	g := tile.NewGraph(tiletest.Device(2))
	x, y := tiletest.Input(g, ramp(rows, columns, depth)), g.Linear("y", tensor.Int32, rows, columns, depth)
	g.Spread(tile.Work{Name: "subtract", CyclesPerItem: 1e6, Run: func(o []tile.Operand) error {
		if o[0].Len() > 50 || len(o[0].Data) != 4*o[0].Len() {
			return errors.Errorf("a piece of shape %v has %d bytes", o[0].Shape, len(o[0].Data))
		}
		first := (o[0].Origin[0]*columns + o[0].Origin[1]) * depth
		for i, n := range tile.Elements[int32](&o[1]) {
			tile.Elements[int32](&o[0])[i] = n + int32(first+i)
		}
		return nil
	}}, 2, tile.Out(y), tile.In(x))
	g.Pointwise(tile.Work{Name: "add", CyclesPerItem: 1e6, Run: func(o []tile.Operand) error {
		for i := range o[0].Len() {
			tile.Elements[int32](&o[0])[i] += tile.Elements[int32](&o[1])[i]
		}
		return nil
	}}, tile.InOut(y), tile.In(x))
	g.Store(y)
	for i, n := range ints(tiletest.Run(t, g, ramp(rows, columns, depth))[0]) {
		require.EqualValues(t, 3*i, n)
	}
}

func TestLargeShareIsInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g, done := tile.NewGraph(tiletest.Device(1)), 0
	g.Spread(tile.Work{Name: "cancel", CyclesPerItem: 1e9, Run: func(o []tile.Operand) error {
		done += o[0].Len()
		cancel()
		return nil
	}}, 1, tile.Out(g.Linear("x", tensor.Int8, 1000)))
	device, executable := start(t, g)
	_, err := device.Run(ctx, executable, nil)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, done)
}

func TestJournalIsCheckedAsItGrows(t *testing.T) {
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		g := tile.NewGraph(target)
		total := g.Linear("total", tensor.Int32, 100)
		tile.Persist(total)
		g.Store(total)
		x := g.Constant("x", ramp(100))
		g.Repeat(1000, func() { addTo(g, total, x) })
		device, executable := start(t, g)
		var state engine.State
		run := device.Begin(t.Context(), engine.RunOptions{State: &state, JournalBudget: &budget{left: 100_000}})
		_, err := run.Execute(executable, nil)
		run.End(false)
		require.ErrorIs(t, err, errFull)
		out, err := device.Run(t.Context(), executable, &state)
		require.NoError(t, err)
		require.Equal(t, make([]int32, 100), ints(out[0]))
	})
}

func TestProfileOfAChainListsEachConstantOnce(t *testing.T) {
	const segments = 20
	target := tiletest.Device(1)
	device, err := engine.New(target)
	require.NoError(t, err)
	defer device.Close()
	var profile engine.Profile
	run := device.Begin(t.Context(), engine.RunOptions{Profile: &profile})
	for _, e := range chain(t, target, segments) {
		_, err := run.Execute(e, nil)
		require.NoError(t, err)
	}
	run.End(true)
	require.Equal(t, (segments+1)*16, profile.Memory.Tiles[0].Constants)
	require.Len(t, profile.Memory.AtPeak, segments+1)
	require.Len(t, profile.Memory.Fullest[0].Allocations, segments+1)
}
