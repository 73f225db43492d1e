package builtin_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Each row has what PyTorch 2.13 gives for the sum of the output, by input, where finite differences cannot say.
func TestGradientsAtKinksTiesAndExtremes(t *testing.T) {
	type gradients = map[int][]float64
	v, scalar, inf := vector, tensor.Scalar[float32], math.Inf(1)
	alpha := func(x float64) onnx.Attributes { return onnx.Attributes{"alpha": x} }
	far, twice := o.Values(v(-1e4, 1e4)), o.I64(0, 0, 1)
	for _, row := range []struct {
		op      string
		attrs   onnx.Attributes
		in      []tensor.Value
		outputs int
		want    gradients
	}{
		{"Relu", nil, o.Values(v(0)), 1, gradients{0: {0}}},
		{"Abs", nil, o.Values(v(0)), 1, gradients{0: {0}}},
		{"LeakyRelu", alpha(0.25), o.Values(v(0)), 1, gradients{0: {0.25}}},
		{"Elu", alpha(0.5), o.Values(v(0, -1e4, 1e4)), 3, gradients{0: {0.5, 0, 1}}},
		{"Selu", nil, o.Values(v(0)), 1, gradients{0: {1.7580993}}},
		{"Celu", alpha(2), o.Values(v(0)), 1, gradients{0: {1}}},
		{"HardSigmoid", alpha(0.25), o.Values(v(-2, 2)), 2, gradients{0: {0, 0}}},
		{"HardSwish", nil, o.Values(v(-3, 3)), 2, gradients{0: {0, 1}}},
		{"ThresholdedRelu", nil, o.Values(v(1)), 1, gradients{0: {0}}},
		{"Shrink", nil, o.Values(v(-0.5, 0.5)), 2, gradients{0: {0, 0}}},
		{"Sqrt", nil, o.Values(v(0)), 1, gradients{0: {inf}}},
		{"PRelu", nil, o.Values(v(0, -2), v(0.25)), 2, gradients{0: {0.25, 0.25}, 1: {-2}}},
		{"Clip", nil, o.Values(v(0, 6), scalar(0), scalar(6)), 2, gradients{0: {0, 0}}}, // as ReLU6
		{"Clip", nil, o.Values(v(0, -1), scalar(0)), 2, gradients{0: {1, 0}, 1: {1}}},
		{"Clip", nil, o.Values(v(6, 7), nil, scalar(6)), 2, gradients{0: {1, 0}, 2: {1}}},
		{"Max", nil, o.Values(v(1, 2), v(1, 1)), 2, gradients{0: {0.5, 1}, 1: {0.5, 0}}},
		{"Min", nil, o.Values(v(1, 2), v(1, 1)), 2, gradients{0: {0.5, 0}, 1: {0.5, 1}}},
		{"Pow", nil, o.Values(v(0, 0, 2, 0), v(0, 2, 0, 1)), 4, gradients{0: {0, 0, 0, 1}, 1: {0, 0, math.Ln2, 0}}},
		{"Gelu", nil, far, 2, gradients{0: {0, 1}}},
		{"Gelu", onnx.Attributes{"approximate": "tanh"}, far, 2, gradients{0: {0, 1}}},
		{"Swish", nil, far, 2, gradients{0: {0, 1}}},
		{"Mish", nil, far, 2, gradients{0: {0, 1}}},
		{"Softplus", nil, far, 2, gradients{0: {0, 1}}},
		{"Sigmoid", nil, far, 2, gradients{0: {0, 0}}},
		{"ReduceMax", nil, o.Values(v(3, 1, 3)), 1, gradients{0: {0.5, 0, 0.5}}},
		{"ReduceProd", nil, o.Values(o.F32(o.Dims(2, 3), 2, 0, 3, 0, 0, 3), o.I64(1)), 2, gradients{0: {0, 6, 0, 0, 0, 0}}},
		{"ReduceL1", nil, o.Values(v(0, -1)), 1, gradients{0: {0, -1}}},
		{"ReduceL2", nil, o.Values(v(0, 0)), 1, gradients{0: {0, 0}}},
		{"ReduceLogSumExp", nil, o.Values(v(-inf, 0)), 1, gradients{0: {0, 1}}},
		{"LogSoftmax", nil, o.Values(v(-inf, 0)), 2, gradients{0: {1, -1}}},
		{"CumProd", nil, o.Values(v(2, 0, 3, 0, 5), tensor.Scalar[int64](0)), 5, gradients{0: {1, 8, 0, 0, 0}}},
		{"ScatterElements", onnx.Attributes{"reduction": "max"}, o.Values(v(2, 1), twice, v(2, 2, 0)), 2, gradients{0: {1.0 / 3, 1}, 2: {1.0 / 3, 1.0 / 3, 0}}},
		{"ScatterElements", onnx.Attributes{"reduction": "mul"}, o.Values(v(2, 0), twice, v(0, 3, 5)), 2, gradients{0: {0, 5}, 2: {6, 0, 0}}},
	} {
		t.Run(row.op, func(t *testing.T) {
			tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
				node := modeltest.Node{Op: row.op, Attrs: row.attrs, In: row.in, Outputs: []bool{true}}
				for input, want := range row.want {
					got, err := node.Gradients(t, modeltest.Pass{Target: target, Wanted: []int{input}, Seeds: [][]float64{slices.Repeat([]float64{1}, row.outputs)}})
					require.NoError(t, err)
					require.NoError(t, compare.Values(got[0], o.F32(got[0].Shape(), want...), compare.Tolerance{Relative: 1e-6, Absolute: 1e-7}), "input %d", input)
				}
			})
		})
	}
}
