package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// history appends its input to a cache of [batch, past, 2], whose length has the given name.
func history(length string) *onnx.Builder {
	b := onnx.NewBuilder()
	past, x := b.Input("past", tensor.Float32, "batch", length, 2), b.Input("x", tensor.Float32, "batch", "tokens", 2)
	output(b, "present", b.Node("Concat", onnx.Attributes{"axis": 1}, past, x))
	return b
}

// feed appends a token to each of two samples: x and x+1, and ten times those.
func feed(t *testing.T, state *inlay.State, x float64) {
	t.Helper()
	_, err := state.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(2, 1, 2), x, x+1, 10*x, 10*x+10)})
	require.NoError(t, err)
}

func TestCacheStartsEmptyWithTheBatchOfTheFirstRun(t *testing.T) {
	// Some exporters give the past the name of the new tokens' length.
	for _, length := range []string{"past", "tokens"} {
		eachTarget(t, func(t *testing.T, target inlay.Option) {
			state := newState(t, open(t, history(length), target, inlay.WithState("past", "present")))
			require.Equal(t, []string{"past"}, state.Tied())
			_, err := state.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(1, 1, 3), 1, 2, 3)})
			require.ErrorContains(t, err, `"x"`)
			feed(t, state, 1)
			requireState(t, state, "past", o.F32(o.Dims(2, 1, 2), 1, 2, 10, 20))
		})
	}
}

func TestStateWithTwoOpenSizesMustBeSet(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "next", b.Node("Add", nil, b.Input("sum", tensor.Float32, "rows", "columns"), b.Input("x", tensor.Float32, 1)))
	state := newState(t, open(t, b, inlay.WithState("sum", "next")))
	_, err := state.Run(t.Context(), inlay.Values{"x": o.F32(o.Dims(1), 1)})
	require.ErrorContains(t, err, "State.Set")
	require.ErrorContains(t, state.Truncate(t.Context(), 0), "cannot be truncated")
}

func TestTruncateCloneResetAndClose(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		ctx := t.Context()
		state := newState(t, open(t, history("past"), target, inlay.WithState("past", "present")))
		require.NoError(t, state.Truncate(ctx, 0))
		feed(t, state, 1)
		feed(t, state, 3)
		clone, err := state.Clone(ctx)
		require.NoError(t, err)
		require.ErrorContains(t, state.Truncate(ctx, 3), "it has 2 entries")
		require.Error(t, state.Truncate(ctx, -1))

		require.NoError(t, state.Truncate(ctx, 1))
		feed(t, state, 5)
		requireState(t, state, "past", o.F32(o.Dims(2, 2, 2), 1, 2, 5, 6, 10, 20, 50, 60))
		requireState(t, clone, "past", o.F32(o.Dims(2, 2, 2), 1, 2, 3, 4, 10, 20, 30, 40))
		require.NoError(t, clone.Truncate(ctx, 1))
		feed(t, clone, 7)
		requireState(t, clone, "past", o.F32(o.Dims(2, 2, 2), 1, 2, 7, 8, 10, 20, 70, 80))

		require.NoError(t, state.Reset(ctx))
		_, err = state.Run(ctx, inlay.Values{"x": o.F32(o.Dims(1, 1, 2), 8, 9)})
		require.NoError(t, err)
		requireState(t, state, "past", o.F32(o.Dims(1, 1, 2), 8, 9))

		require.NoError(t, state.Close())
		require.NoError(t, state.Close())
		_, err = state.Get(ctx, "past")
		require.ErrorIs(t, err, inlay.ErrClosed)
		feed(t, clone, 9)
	})
}

func TestOnlyWhatIsAppendedToCanBeTruncated(t *testing.T) {
	join := func(b *onnx.Builder, parts ...string) string {
		return b.Node("Concat", onnx.Attributes{"axis": 1}, parts...)
	}
	for name, present := range map[string]func(b *onnx.Builder) string{
		"prepended": func(b *onnx.Builder) string { return join(b, "x", "past") },
		"negated":   func(b *onnx.Builder) string { return join(b, b.Node("Neg", nil, "past"), "x") },
	} {
		b := onnx.NewBuilder()
		b.Input("past", tensor.Float32, "batch", "length", 2)
		b.Input("x", tensor.Float32, "batch", "tokens", 2)
		output(b, "present", present(b))
		state := newState(t, open(t, b, inlay.WithState("past", "present")))
		feed(t, state, 1)
		feed(t, state, 3)
		require.ErrorContains(t, state.Truncate(t.Context(), 1), "cannot be truncated", name)
	}
}

func TestReservedCacheIsNotMovedAgainOnTheHost(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		for _, reserved := range []int{0, 600} {
			s := open(t, history("past"), target, inlay.WithState("past", "present"))
			state, device := newState(t, s), s.Target()
			require.NoError(t, state.Reserve(t.Context(), reserved))
			feed(t, state, 0)
			held := stateBytes(t, state)
			for x := 1; x < 600; x++ {
				feed(t, state, float64(x))
			}
			require.Equal(t, reserved > 0 && device.IsHost(), stateBytes(t, state) == held)
			requireState(t, state, "past", o.Tabulate(tensor.Float32, o.Dims(2, 600, 2), func(i []int) float64 { return float64((1 + 9*i[0]) * (i[1] + i[2])) }))
		}
	})
}

func stateBytes(t *testing.T, state *inlay.State) (bytes int) {
	p, err := state.Profile(t.Context(), inlay.Values{"x": o.F32(o.Dims(2, 1, 2), 0, 0, 0, 0)})
	require.NoError(t, err)
	for _, m := range p.Memory {
		bytes += m.State
	}
	return bytes
}

func TestReservingTooMuchIsHarmless(t *testing.T) {
	state := newState(t, open(t, history("past"), inlay.WithState("past", "present"), inlay.WithLimits(inlay.Limits{Memory: 1 << 20})))
	require.NoError(t, state.Reserve(t.Context(), math.MaxInt))
	feed(t, state, 1)
	require.Less(t, stateBytes(t, state), 1<<20)
}
