package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// withNorms is a mirrored border and a convolution, and then a group norm as PyTorch exports it and an instance norm.
func withNorms(dtype tensor.DType) *onnx.Builder {
	b := onnx.NewBuilder()
	random := func(name string, shape ...int) string {
		return b.Initializer(name, o.Random(uint64(len(name)), dtype, shape...))
	}
	pair := func(name string, x float64) string {
		t, _ := tensor.FromFloat64s(dtype, []float64{x, x}, 2)
		return b.Initializer(name, t)
	}
	x := b.Input("x", dtype, "batch", 3, "height", "width")
	padded := b.Node("Pad", onnx.Attributes{"mode": "reflect"}, x, b.Initializer("pads", o.I64(0, 0, 2, 1, 0, 0, 0, 1)))
	y := b.Node("Conv", nil, padded, random("w", 12, 3, 3, 3))
	grouped := b.Node("Reshape", nil, y, b.Initializer("grouped", o.I64(0, 2, -1)))
	normal := b.Node("Reshape", nil, b.Node("InstanceNormalization", nil, grouped, pair("ones", 1), pair("zeros", 0)), b.Node("Shape", nil, y))
	affine := b.Node("Add", nil, b.Node("Mul", nil, normal, random("gamma", 12, 1, 1)), random("beta", 12, 1, 1))
	gated := b.Node("Mul", nil, affine, b.Node("Sigmoid", nil, affine))
	// The second norm may write over its input. The first may not, since that is read again.
	output(b, "y", b.Node("Add", nil, b.Node("Relu", nil, b.Node("InstanceNormalization", nil, gated, random("scaling", 12), random("shifting", 12))), y))
	return b
}

func TestFusedNormsAgreeWithTheirParts(t *testing.T) {
	for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-4, tensor.Float16: 1e-2} {
		host, device := open(t, withNorms(dtype), inlay.WithThreads(2)), open(t, withNorms(dtype), inlay.WithTiles(7))
		for _, shape := range [][]int{{1, 3, 3, 4}, {2, 3, 9, 11}, {1, 3, 70, 61}} {
			in := inlay.Values{"x": o.Random(9, dtype, shape...)}
			within := compare.Tolerance{Relative: tolerance, Absolute: tolerance / 10, Scaled: true}
			require.NoError(t, compare.Values(run(t, host, in)["y"], run(t, device, in)["y"], within), "%v%v", dtype, shape)
		}
	}
}
