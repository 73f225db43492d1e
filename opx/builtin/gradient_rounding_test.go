package builtin_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Float16 counts exactly only to 2048, and ends at 65504.
func TestGradientsOfFloat16CountInFloat32(t *testing.T) {
	const many = 1 << 16
	halves, zeros := o.Random(1, tensor.Float16, many), make([]int64, 4096)
	one, ones := o.Random(1, tensor.Float16, 1), slices.Repeat([]float64{1}, len(zeros))
	for op, row := range map[string]struct {
		in   []tensor.Value
		seed []float64
		want float64
	}{
		"ReduceMean":     {o.Values(halves), []float64{1024}, 1024.0 / many},
		"ReduceLogSum":   {o.Values(o.Of(tensor.Float16, o.Dims(2), 1<<15, 1<<15)), []float64{1024}, 1024.0 / many},
		"Gather":         {o.Values(one, o.I64(zeros...)), ones, 4096},
		"GatherElements": {o.Values(one, o.I64(zeros...)), ones, 4096},
		"GatherND":       {o.Values(one, o.Shaped(o.Dims(len(zeros), 1), zeros...)), ones, 4096},
	} {
		t.Run(op, func(t *testing.T) {
			tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
				node := modeltest.Node{Op: op, In: row.in, Outputs: []bool{true}}
				got, err := node.Gradients(t, modeltest.Pass{Target: target, Wanted: []int{0}, Seeds: [][]float64{row.seed}})
				require.NoError(t, err)
				want := o.Tabulate(tensor.Float16, got[0].Shape(), func([]int) float64 { return row.want })
				require.NoError(t, compare.Values(got[0], want, compare.Tolerance{}))
			})
		})
	}
}

// The host rounds a checkpoint of float16, but not the value that the forward pass went on from.
// So a value that is computed again need not equal the maximum that was kept.
func TestRecomputingKeepsTheGradientOfAMaximum(t *testing.T) {
	const rows, width, layers = 4, 8, 6
	for name, greatest := range map[string]func(b *onnx.Builder, x string) string{
		"Max":       func(b *onnx.Builder, x string) string { return b.Node("Max", nil, x, "low") },
		"ReduceMax": func(b *onnx.Builder, x string) string { return b.Node("ReduceMax", nil, x, "last") },
		"ScatterND": func(b *onnx.Builder, x string) string {
			return b.Node("ScatterND", onnx.Attributes{"reduction": "max"}, x, "first", "lows")
		},
	} {
		b := onnx.NewBuilder()
		b.Initializer("low", o.Of(tensor.Float16, nil, -9))
		b.Initializer("lows", o.Tabulate(tensor.Float16, o.Dims(width), func([]int) float64 { return -9 }))
		b.Initializer("last", o.I64(-1))
		b.Initializer("first", o.I64(0))
		x := b.Node("Add", nil, b.Input("bias", tensor.Float16, width), b.Input("x", tensor.Float16, rows, width))
		for i := range uint64(layers) {
			product := b.Node("MatMul", nil, x, b.Initializer(fmt.Sprint("w", i), o.Random(i, tensor.Float16, width, width)))
			x = b.Node("Add", nil, x, greatest(b, b.Node("Softsign", nil, product)))
		}
		b.OutputOf(x, nil)
		t.Run(name, func(t *testing.T) {
			tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
				inputs := o.Values(o.Random(6, tensor.Float16, width), o.Random(7, tensor.Float16, rows, width), o.Random(8, tensor.Float16, rows, width))
				gradient := func(recompute bool) tensor.Value {
					got, err := compileBackward(t, graphOf(t, b), target, recompute).Run(t.Context(), inputs, devicex.RunOptions{})
					require.NoError(t, err)
					return got[0]
				}
				require.NoError(t, compare.Values(gradient(true), gradient(false), compare.Tolerance{Relative: 0.02, Absolute: 0.02}))
			})
		})
	}
}
