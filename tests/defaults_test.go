package tests

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// withDefaults gives y = x + w0 + w1 + ..., where each w is an input whose initializer is 2^i.
func withDefaults(count int) *onnx.Builder {
	b := onnx.NewBuilder()
	sum := b.Input("x", tensor.Float32, 1)
	for i := range count {
		w := b.Input(fmt.Sprint("w", i), tensor.Float32, "n")
		b.Initializer(w, o.F32(o.Dims(1), float64(int(1)<<i)))
		sum = b.Node("Add", nil, sum, b.Node("Abs", nil, w))
	}
	output(b, "y", sum)
	return b
}

func TestAnyDefaultedInputsMayBeOverridden(t *testing.T) {
	const count = 4
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, withDefaults(count), target)
		require.Len(t, s.Inputs(), 1)
		require.Len(t, s.DefaultedInputs(), count)
		// There are more sets than the Session keeps compiled, and they are in use at once.
		var group sync.WaitGroup
		for set := range 1 << count {
			group.Go(func() {
				inputs := inlay.Values{"x": o.F32(o.Dims(1), 0)}
				for i := range count {
					if set>>i&1 == 0 {
						inputs[fmt.Sprint("w", i)] = o.F32(o.Dims(1), 0)
					}
				}
				got, err := s.Run(t.Context(), inputs)
				if assert.NoError(t, err) {
					assert.Equal(t, []float64{float64(set)}, got["y"].(*tensor.Tensor).Float64s())
				}
			})
		}
		group.Wait()
	})
}

func TestAnOverrideIsHeldToItsDeclaration(t *testing.T) {
	s, x := open(t, withDefaults(1)), o.F32(o.Dims(1), 1)
	requireClose(t, o.F32(o.Dims(2), 6, 7), run(t, s, inlay.Values{"x": x, "w0": o.F32(o.Dims(2), 5, 6)})["y"])
	_, err := s.Run(t.Context(), inlay.Values{"x": x, "w0": o.I64(1)})
	require.ErrorContains(t, err, `input "w0": it is int64[1]`)
	_, err = s.Run(t.Context(), inlay.Values{"x": x, "w0": x, "w9": x})
	require.ErrorContains(t, err, `input "w9": the model has no such input`)
}

func TestAStateLastsThroughRunsThatOverride(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		b := onnx.NewBuilder()
		step := b.Initializer(b.Input("step", tensor.Float32, 1), o.F32(o.Dims(1), 1))
		output(b, "next", b.Node("Add", nil, b.Input("sum", tensor.Float32, 1), step))
		state, err := open(t, b, target, inlay.WithState("sum", "next")).NewState()
		require.NoError(t, err)
		for _, inputs := range []inlay.Values{nil, {"step": o.F32(o.Dims(1), 10)}, nil} {
			_, err := state.Run(t.Context(), inputs)
			require.NoError(t, err)
		}
		got, err := state.Get(t.Context(), "sum")
		require.NoError(t, err)
		requireClose(t, o.F32(o.Dims(1), 12), got)
	})
}

func TestOfTwoInitializersOfOneNameTheLastCounts(t *testing.T) {
	b := onnx.NewBuilder()
	b.Initializer("w", o.F32(o.Dims(1), 1))
	output(b, "y", b.Node("Add", nil, b.Input("x", tensor.Float32, 1), b.Initializer("w", o.F32(o.Dims(1), 2))))
	requireClose(t, o.F32(o.Dims(1), 12), run(t, open(t, b), inlay.Values{"x": o.F32(o.Dims(1), 10)})["y"])
}

func TestAFileSavedForOneProcessorIsRefusedWithAdvice(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "y", b.Node("com.microsoft.nchwc.ReorderInput", nil, b.Input("x", tensor.Float32, 1)))
	_, err := tryOpen(t, b)
	require.ErrorContains(t, err, "ORT_ENABLE_EXTENDED")
}
