package builtin_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

var _ = addFamily(func() []opxtest.Case {
	x := ramp(5, 6, 7)
	at := o.Reader(x)
	return []opxtest.Case{
		{Op: "Slice", In: o.Values(x, o.I64(1, -5), o.I64(math.MaxInt64, -1), o.I64(0, 2), o.I64(1, 3)),
			Want: picked(o.Dims(4, 6, 2), func(i []int) float64 { return at(1+i[0], i[1], 2+3*i[2]) })},
		{Op: "Slice", Name: "backwards", In: o.Values(x, o.I64(-1, 5), o.I64(math.MinInt64, 0), o.I64(0, 1), o.I64(-1, -2)),
			Want: picked(o.Dims(5, 3, 7), func(i []int) float64 { return at(4-i[0], 5-2*i[1], i[2]) })},
		{Op: "Slice", Name: "a long line backwards", In: o.Values(ramp(2500), o.I64(-1), o.I64(-9999), nil, o.I64(-1)),
			Want: picked(o.Dims(2500), func(i []int) float64 { return float64(2499 - i[0]) })},
		{Op: "Slice", Name: "nothing", In: o.Values(x, o.I64(3), o.I64(2)), Want: o.Values(ramp(0, 6, 7))},
		{Op: "Slice", Name: "int32, clamped", In: o.Values(ramp(4), tensor.Vector[int32](-9), tensor.Vector[int32](9)), Want: o.Values(ramp(4))},
		{Op: "Concat", Name: "empty misfits", Attrs: onnx.Attributes{"axis": -1}, In: o.Values(ramp(0, 0), ramp(0), ramp(2, 2), ramp(5, 0)), Want: o.Values(ramp(2, 2))},
		{Op: "Concat", Name: "all empty", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(ramp(0), ramp(0, 5), ramp(0, 3)), Want: o.Values(ramp(0, 5))},
		{Op: "Concat", Name: "empty across the axis", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(ramp(4, 0), ramp(2, 3)), Err: "must have size 0"},
		{Op: "Concat", Name: "ranks differ", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(ramp(3), ramp(2, 3)), Err: "must have rank 2"},
		{Op: "Split", Attrs: onnx.Attributes{"num_outputs": 2}, In: o.Values(ramp(5)), Want: o.Values(ramp(3), o.F32(o.Dims(2), 3, 4))},
		{Op: "Split", Name: "sizes", Attrs: onnx.Attributes{"axis": -1}, In: o.Values(ramp(2, 3), o.I64(1, 0, 2)),
			Want: o.Values(o.F32(o.Dims(2, 1), 0, 3), ramp(2, 0), o.F32(o.Dims(2, 2), 1, 2, 4, 5))},
		{Op: "Concat", Attrs: onnx.Attributes{"axis": 1}, In: o.Values(ramp(2, 1), ramp(2, 0), ramp(2, 2)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 0, 1, 1, 2, 3))},
	}
})

func TestAnEmptyOperandDoesNotDecideAConcatsShape(t *testing.T) {
	b := onnx.NewBuilder()
	joined := b.Node("Concat", onnx.Attributes{"axis": 0}, b.Input("past", tensor.Float32, "a", 5), b.Input("x", tensor.Float32, "b", "c"))
	b.OutputOf(b.Node("Shape", nil, joined), nil)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, ramp(0, 5), ramp(1, 2))
	require.NoError(t, err)
	require.Equal(t, []int64{1, 2}, got[0].(*tensor.Tensor).Int64s())
}

func TestAMovingSliceEqualsAFixedOne(t *testing.T) {
	positions := []int64{math.MinInt64, -5, -1, 0, 2, 4, 5, math.MaxInt64}
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		for _, step := range []int64{1, 2, -1, -3} {
			b := onnx.NewBuilder()
			x, starts, ends := b.InputOf("x", nil), b.Input("starts", tensor.Int64, 1), b.Input("ends", tensor.Int64, 1)
			b.OutputOf(b.Node("Slice", nil, x, starts, ends, b.Initializer("axes", o.I64(-1)), b.Initializer("steps", o.I64(step))), nil)
			// Outside a body, only the host's passes make a window.
			rewritten, err := modeltest.Open(t, b, devicex.Options{Target: tile.Host(1)})
			require.NoError(t, err)
			moving, err := devicex.New(t.Context(), rewritten.Graph(), devicex.Options{Target: target})
			require.NoError(t, err)
			defer moving.Close()
			require.Equal(t, "Window", moving.Graph().Outputs[0].Producer.Op.Type().Name)
			fixed, err := modeltest.Open(t, b, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: []string{"loops"}}})
			require.NoError(t, err)
			for _, start := range positions {
				for _, end := range positions {
					inputs := o.Values(ramp(2, 5), o.I64(start), o.I64(end))
					got, err := moving.Run(t.Context(), inputs, devicex.RunOptions{})
					require.NoError(t, err)
					want, err := fixed.Run(t.Context(), inputs, devicex.RunOptions{})
					require.NoError(t, err)
					require.NoError(t, compare.Values(got[0], want[0], compare.Tolerance{}), "%d:%d:%d", start, end, step)
				}
			}
		}
	})
}

func TestAMovingSliceOfMostOfADeviceFits(t *testing.T) {
	b := onnx.NewBuilder()
	part := b.Node("Slice", nil, b.Input("x", tensor.Float32, 550, 1000), b.Input("starts", tensor.Int64, 1), b.Input("ends", tensor.Int64, 1))
	b.OutputOf(b.Node("ReduceMax", onnx.Attributes{"keepdims": 0}, part), nil)
	x := ramp(550, 1000)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tiletest.Device(8)}, x, o.I64(1), o.I64(549))
	require.NoError(t, err)
	require.Equal(t, []float64{slices.Max(x.Float64s()[1000:549000])}, got[0].(*tensor.Tensor).Float64s())
}

// BenchmarkFan compiles and runs a Split into many parts, and a Concat of as many products.
func BenchmarkFan(b *testing.B) {
	for _, parts := range []int{1000, 10_000} {
		model, names := onnx.NewBuilder(), make([]string, parts)
		for i := range names {
			names[i] = fmt.Sprint("part", i)
		}
		model.NodeTo(names, "Split", onnx.Attributes{"num_outputs": parts}, model.Input("x", tensor.Float32, 4*parts))
		for i, name := range names {
			names[i] = model.Node("Mul", nil, name, model.Initializer(fmt.Sprint("w", i), vector(1, 2, 3, float64(i))))
		}
		model.OutputOf(model.Node("Concat", onnx.Attributes{"axis": 0}, names...), nil)
		b.Run(fmt.Sprint(parts), func(b *testing.B) {
			for b.Loop() {
				_, err := openForBenchmark(b, model, tile.Host(1)).Run(b.Context(), o.Values(ramp(4*parts)), devicex.RunOptions{})
				require.NoError(b, err)
			}
		})
	}
}
