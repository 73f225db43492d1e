package tests

import (
	"testing"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// At some sizes these operators have nothing to do, and their Opx hands on its input.
func TestOverwritingAResultLeavesItsInputAlone(t *testing.T) {
	for name, idle := range map[string]func(b *onnx.Builder, x string) string{
		"ReduceSum": func(b *onnx.Builder, x string) string {
			return b.Node("ReduceSum", nil, x, b.Initializer("axes", o.I64(0)))
		},
		"Einsum": func(b *onnx.Builder, x string) string {
			return b.Node("Einsum", onnx.Attributes{"equation": "ijk->ijk"}, x)
		},
		"Resize": func(b *onnx.Builder, x string) string {
			return b.Node("Resize", nil, x, "", "", b.Initializer("sizes", o.I64(1, 2, 2)))
		},
		"MaxPool": func(b *onnx.Builder, x string) string {
			return b.Node("MaxPool", onnx.Attributes{"kernel_shape": []int{1}}, x)
		},
		"ReduceMax of an added axis": func(b *onnx.Builder, x string) string {
			last := b.Initializer("last", o.I64(3))
			return b.Node("Squeeze", nil, b.Node("ReduceMax", nil, b.Node("Unsqueeze", nil, x, last), last), last)
		},
	} {
		b := onnx.NewBuilder()
		x := b.Node("Abs", nil, b.Input("x", tensor.Float32, "l", "m", "n"))
		output(b, "negated", b.Node("Neg", nil, idle(b, x)))
		output(b, "kept", x)
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, target inlay.Option) {
				outputs := run(t, open(t, b, target), inlay.Values{"x": o.F32(o.Dims(1, 2, 2), -1, 2, -3, 4)})
				requireClose(t, o.F32(o.Dims(1, 2, 2), 1, 2, 3, 4), outputs["kept"])
				requireClose(t, o.F32(o.Dims(1, 2, 2), -1, -2, -3, -4), outputs["negated"])
			})
		})
	}
}
