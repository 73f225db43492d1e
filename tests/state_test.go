package tests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func updateRow(b *onnx.Builder, op, target, index, row string) string {
	return b.Node("ai.graphcore."+op, onnx.Attributes{"axes": []int{0}, "sizes": []int{1}}, target, index, row)
}

// twoUpdates writes a row at index i and adds it at index j, in a table that is state.
func twoUpdates(rows, width int) *onnx.Builder {
	b := onnx.NewBuilder()
	table, row := b.Input("table", tensor.Float32, rows, width), b.Input("row", tensor.Float32, width)
	written := updateRow(b, "DynamicUpdateInplace", table, b.Input("i", tensor.Int64, 1), row)
	output(b, "next", updateRow(b, "DynamicAddInplace", written, b.Input("j", tensor.Int64, 1), row))
	return b
}

func newState(t testing.TB, s *inlay.Session) *inlay.State {
	state, err := s.NewState()
	require.NoError(t, err)
	return state
}

func requireState(t *testing.T, state *inlay.State, name string, want *tensor.Tensor) {
	t.Helper()
	got, err := state.Get(t.Context(), name)
	require.NoError(t, err)
	requireClose(t, want, got)
}

func TestRefusedRunLeavesStateAsItWas(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s := open(t, twoUpdates(3, 2), target, inlay.WithState("table", "next"))
		require.Len(t, s.Inputs(), 3)
		require.Empty(t, s.Outputs())
		state, other := newState(t, s), newState(t, s)
		step := func(i, j int64, row ...float64) error {
			_, err := state.Run(t.Context(), inlay.Values{"i": o.I64(i), "j": o.I64(j), "row": o.F32(o.Dims(2), row...)})
			return err
		}
		require.NoError(t, step(0, 2, 1, 2))
		require.NoError(t, step(1, 2, 10, 20))
		want := o.F32(o.Dims(3, 2), 1, 2, 10, 20, 11, 22)
		requireState(t, state, "table", want)

		// The first update is made before the second fails.
		err := step(0, 3, 7, 7)
		require.ErrorContains(t, err, "DynamicAddInplace")
		require.ErrorContains(t, err, "3")
		requireState(t, state, "table", want)
		_, err = state.Profile(t.Context(), inlay.Values{"i": o.I64(0), "j": o.I64(0), "row": o.F32(o.Dims(2), 7, 7)})
		require.NoError(t, err)
		requireState(t, state, "table", want)
		requireState(t, other, "table", o.F32(o.Dims(3, 2), 0, 0, 0, 0, 0, 0))

		require.NoError(t, state.Set(t.Context(), "table", o.Ramp(tensor.Float32, 3, 2)))
		require.NoError(t, step(1, 1, 5, 6))
		requireState(t, state, "table", o.F32(o.Dims(3, 2), 0, 1, 10, 12, 4, 5))
	})
}

func TestStateGrowsByAppending(t *testing.T) {
	b := onnx.NewBuilder()
	present := b.Node("Concat", onnx.Attributes{"axis": 1}, b.Input("past", tensor.Float32, 2, "length"), b.Input("new", tensor.Float32, 2, "count"))
	output(b, "present", present)
	output(b, "pick", b.Node("Gather", onnx.Attributes{"axis": 1}, present, b.Input("i", tensor.Int64)))
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		state := newState(t, open(t, b, target, inlay.WithState("past", "present")))
		columns := func(begin, end int) *tensor.Tensor {
			return o.Tabulate(tensor.Float32, o.Dims(2, end-begin), func(i []int) float64 { return float64(100*i[0] + begin + i[1]) })
		}
		step := func(begin, end, pick int) (inlay.Values, error) {
			return state.Run(t.Context(), inlay.Values{"new": columns(begin, end), "i": tensor.Scalar(int64(pick))})
		}
		require.NoError(t, state.Set(t.Context(), "past", columns(0, 0)))
		for length := 0; length < 40; length += 1 + length%3 {
			end := length + 1 + length%3
			_, err := step(length, end, 999)
			require.Error(t, err)
			outputs, err := step(length, end, length/2)
			require.NoError(t, err)
			requireClose(t, o.F32(o.Dims(2), float64(length/2), float64(100+length/2)), outputs["pick"])
			requireState(t, state, "past", columns(0, end))
		}
	})
}

func TestStatesCanSwapAndShrink(t *testing.T) {
	b := onnx.NewBuilder()
	x, y := b.Input("x", tensor.Float32, "m"), b.Input("y", tensor.Float32, "n")
	output(b, "nextX", b.Node("Slice", nil, y, b.Initializer("one", o.I64(1)), b.Initializer("end", o.I64(1<<40))))
	output(b, "nextY", x)
	output(b, "oldX", x)
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		state := newState(t, open(t, b, target, inlay.WithState("x", "nextX"), inlay.WithState("y", "nextY")))
		require.NoError(t, state.Set(t.Context(), "x", o.F32(o.Dims(3), 1, 2, 3)))
		require.NoError(t, state.Set(t.Context(), "y", o.F32(o.Dims(3), 4, 5, 6)))
		for _, want := range [][]float64{{1, 2, 3}, {5, 6}, {2, 3}, {6}} {
			outputs, err := state.Run(t.Context(), nil)
			require.NoError(t, err)
			requireClose(t, o.F32(o.Dims(len(want)), want...), outputs["oldX"])
		}
	})
}

func TestBadTies(t *testing.T) {
	_, err := tryOpen(t, twoUpdates(3, 2), inlay.WithState("tabel", "next"))
	require.ErrorContains(t, err, `no input "tabel" to tie to state; did you mean "table"?`)
	s := open(t, twoUpdates(3, 2), inlay.WithState("row", "next"))
	inputs := inlay.Values{"i": o.I64(0), "j": o.I64(0), "table": o.Ramp(tensor.Float32, 3, 2)}
	_, err = s.Run(t.Context(), inputs)
	require.ErrorContains(t, err, "runs through a State")
	_, err = newState(t, s).Run(t.Context(), inputs)
	require.ErrorContains(t, err, `state "row" is float32 of rank 1, but the output tied to it is float32[3 2]`)
}

func rowInputs(width int) inlay.Values {
	return inlay.Values{"i": o.I64(1), "j": o.I64(2), "row": o.Ramp(tensor.Float32, width)}
}

func TestUpdateExchangesTheSameForALargerTarget(t *testing.T) {
	var exchanged []int64
	for _, rows := range []int{1024, 16 * 1024} {
		s := open(t, twoUpdates(rows, 512), inlay.WithTarget("ipu2"), inlay.WithState("table", "next"))
		p, err := newState(t, s).Profile(t.Context(), rowInputs(512))
		require.NoError(t, err)
		require.True(t, p.Fits)
		exchanged = append(exchanged, p.ExchangeBytes)
	}
	require.Equal(t, exchanged[0], exchanged[1])
}

func TestChainOfUpdatesNeedsLessMemoryInPlace(t *testing.T) {
	const rows, width = 1024, 512
	b := onnx.NewBuilder()
	table, row, i := b.Input("table", tensor.Float32, rows, width), b.Input("row", tensor.Float32, width), b.Input("i", tensor.Int64, 1)
	for _, op := range slices.Repeat([]string{"DynamicUpdate", "DynamicAdd"}, 4) {
		table = updateRow(b, op, table, i, row)
	}
	output(b, "next", table)
	var bytes []int
	for _, disabled := range [][]string{nil, {"inplace"}} {
		s := open(t, b, inlay.WithTarget("ipu2"), inlay.WithoutPasses(disabled...))
		bytes = append(bytes, profile(t, s, inlay.Values{"table": o.Ramp(tensor.Float32, rows, width), "row": o.Ramp(tensor.Float32, width), "i": o.I64(1)}).TotalBytes)
	}
	t.Logf("total bytes: %d in place, %d without", bytes[0], bytes[1])
	require.Less(t, bytes[0], bytes[1]*2/3)
}

func BenchmarkStateUpdate(b *testing.B) {
	for _, rows := range []int{1024, 16 * 1024} {
		b.Run(fmt.Sprint(rows, " rows"), func(b *testing.B) {
			state, inputs := newState(b, open(b, twoUpdates(rows, 512), inlay.WithState("table", "next"))), rowInputs(512)
			for b.Loop() {
				if _, err := state.Run(b.Context(), inputs); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
