package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// viaFallback passes a value through two fallback operators, which cut the program.
func viaFallback(b *onnx.Builder, x string) string {
	return b.Node("ConcatFromSequence", onnx.Attributes{"axis": 0}, b.Node("SequenceConstruct", nil, x))
}

func stepState(t *testing.T, state *inlay.State, inputs inlay.Values) inlay.Values {
	t.Helper()
	outputs, err := state.Run(t.Context(), inputs)
	require.NoError(t, err)
	return outputs
}

func TestStateThatTheHostReadsOutlivesACut(t *testing.T) {
	for name, next := range map[string]func(b *onnx.Builder, sum, x string) string{
		"as an output":   func(b *onnx.Builder, sum, x string) string { return b.Node("Add", nil, sum, viaFallback(b, x)) },
		"before the cut": func(b *onnx.Builder, sum, x string) string { return viaFallback(b, b.Node("Add", nil, sum, x)) },
		"by an operator": func(b *onnx.Builder, sum, x string) string { return b.Node("Add", nil, viaFallback(b, sum), x) },
		"and read again": func(b *onnx.Builder, sum, x string) string {
			return b.Node("Add", nil, b.Node("Max", nil, viaFallback(b, sum), sum), x)
		},
	} {
		b := onnx.NewBuilder()
		sum := b.Input("sum", tensor.Float32, 2)
		output(b, "next", next(b, sum, b.Input("x", tensor.Float32, 2)))
		output(b, "old", sum)
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, target inlay.Option) {
				state := newState(t, open(t, b, target, inlay.WithState("sum", "next")))
				for i := range 3 {
					outputs := stepState(t, state, inlay.Values{"x": o.F32(o.Dims(2), 1, 10)})
					requireClose(t, o.F32(o.Dims(2), float64(i), float64(10*i)), outputs["old"])
				}
				requireState(t, state, "sum", o.F32(o.Dims(2), 3, 30))
			})
		})
	}
}

// appending appends ones to its state. Their count cuts the program, after a Neg.
func appending(length any) *onnx.Builder {
	b := onnx.NewBuilder()
	ones := b.Node("Expand", nil, b.Initializer("one", o.F32(o.Dims(1), 1)), b.Node("Neg", nil, b.Input("minus", tensor.Int64, 1)))
	output(b, "present", b.Node("Concat", onnx.Attributes{"axis": 0}, b.Input("past", tensor.Float32, length), ones))
	return b
}

func appendingState(t *testing.T, options ...inlay.Option) *inlay.State {
	state := newState(t, open(t, appending("length"), append(options, inlay.WithState("past", "present"))...))
	require.NoError(t, state.Set(t.Context(), "past", o.F32(o.Dims(1), 7)))
	return state
}

func more(count int64) inlay.Values { return inlay.Values{"minus": o.I64(-count)} }

func TestRefusedGrowthLeavesStateUsable(t *testing.T) {
	for name, option := range map[string][]inlay.Option{
		"limit": {inlay.WithLimits(inlay.Limits{Memory: 1 << 16})},
		"tiles": {inlay.WithTiles(2), inlay.WithTileBytes(1 << 15)},
	} {
		t.Run(name, func(t *testing.T) {
			state := appendingState(t, option...)
			_, err := state.Run(t.Context(), more(1<<16))
			require.Error(t, err)
			stepState(t, state, more(2))
			requireState(t, state, "past", o.F32(o.Dims(3), 7, 1, 1))
		})
	}
}

func TestProfileOfGrowingStateCountsOneRun(t *testing.T) {
	state := appendingState(t, inlay.WithTiles(7))
	growing, err := state.Profile(t.Context(), more(2))
	require.NoError(t, err)
	stepState(t, state, more(4))
	roomy, err := state.Profile(t.Context(), more(2))
	require.NoError(t, err)
	require.Equal(t, "Neg", growing.Ops[0].Type)
	require.Equal(t, roomy.Ops[0].Cycles, growing.Ops[0].Cycles)
}

func TestStateTooLargeForItsDeviceGetsAProfile(t *testing.T) {
	state := appendingState(t, inlay.WithTiles(2), inlay.WithTileBytes(1<<12))
	require.NoError(t, state.Set(t.Context(), "past", o.Ramp(tensor.Float32, 1<<12)))
	p, err := state.Profile(t.Context(), more(1))
	require.NoError(t, err)
	require.False(t, p.Fits)
	_, err = state.Run(t.Context(), more(1))
	require.ErrorAs(t, err, new(*engine.OutOfMemoryError))
	requireState(t, state, "past", o.Ramp(tensor.Float32, 1<<12))
}

// The rewrites rely on the sizes that an input declares.
func TestStateMustKeepItsDeclaredSizes(t *testing.T) {
	state := newState(t, open(t, appending(2), inlay.WithState("past", "present")))
	_, err := state.Run(t.Context(), more(1))
	require.ErrorContains(t, err, `state "past" is float32[2], but the output tied to it is float32[3]`)
	requireState(t, state, "past", o.F32(o.Dims(2), 0, 0))
}

func TestOutputTiedTwiceAndToItself(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "sum", b.Node("Add", nil, b.Node("Add", nil, b.Input("a", tensor.Float32, 1), b.Input("b", tensor.Float32, 1)), b.Input("c", tensor.Float32, 1)))
	output(b, "same", "c")
	output(b, "five", b.Initializer("constant", o.F32(o.Dims(1), 5)))
	b.Input("d", tensor.Float32, 1)
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, b, target, inlay.WithState("a", "sum"), inlay.WithState("b", "sum"), inlay.WithState("c", "same"), inlay.WithState("d", "five"))
		state := newState(t, s)
		require.NoError(t, state.Set(t.Context(), "c", o.F32(o.Dims(1), 1)))
		for range 3 {
			stepState(t, state, nil)
		}
		for name, want := range map[string]float64{"a": 7, "b": 7, "c": 1, "d": 5} {
			requireState(t, state, name, o.F32(o.Dims(1), want))
		}
		require.NoError(t, s.Close())
		_, err := state.Get(t.Context(), "a")
		require.ErrorIs(t, err, inlay.ErrClosed)
		_, err = state.Run(t.Context(), nil)
		require.ErrorIs(t, err, inlay.ErrClosed)
	})
}
