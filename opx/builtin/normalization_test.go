package builtin_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// rowCases covers the fused vertices, and their compositions for float64 and for a row too long for a tile.
func rowCases(name string, dtype tensor.DType, shape ...int) []opxtest.Case {
	x, scale, bias := o.Random(1, dtype, shape...), o.Random(2, dtype, shape[1:]...), o.Random(3, dtype, shape[0], 1, 1)
	scaleAt, biasAt := o.Reader(scale), o.Reader(bias)
	line, sample := func(i []int) int { return i[0]*shape[2] + i[2] }, func(i []int) int { return i[0] }
	middle, norm := onnx.Attributes{"axis": 1}, onnx.Attributes{"axis": -2, "epsilon": 0.25}
	return []opxtest.Case{
		{Op: "Softmax", Name: name, Attrs: middle, In: o.Values(x),
			Want: o.Values(normalizedBy(x, line, func(v float64, m lineMoments, _ []int) float64 { return math.Exp(v) / m.sumExp }))},
		{Op: "LogSoftmax", Name: name, Attrs: middle, In: o.Values(x),
			Want: o.Values(normalizedBy(x, line, func(v float64, m lineMoments, _ []int) float64 { return v - math.Log(m.sumExp) }))},
		{Op: "LayerNormalization", Name: name, Attrs: norm, In: o.Values(x, scale, bias),
			Want: o.Values(normalizedBy(x, sample, func(v float64, m lineMoments, i []int) float64 {
				return m.standardize(v, 0.25)*scaleAt(i[1:]...) + biasAt(i[0], 0, 0)
			}))},
		{Op: "RMSNormalization", Name: name, Attrs: norm, In: o.Values(x, scale),
			Want: o.Values(normalizedBy(x, sample, func(v float64, m lineMoments, i []int) float64 {
				return v / math.Sqrt(m.meanSquare+0.25) * scaleAt(i[1:]...)
			}))},
	}
}

var _ = addFamily(func() []opxtest.Case {
	inf, nan, square := math.Inf(1), math.NaN(), o.Dims(2, 2)
	pair := func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(2), a, b) }
	batch := o.Values(o.F32(o.Dims(2, 2), 1, 10, 3, 14), pair(2, 1), pair(0, 1), pair(0, 10), pair(4, 16))
	return slices.Concat(rowCases("", tensor.Float32, 9, 21, 3), rowCases("float64", tensor.Float64, 2, 5, 3), rowCases("long rows", tensor.Float32, 2, 12_000, 1), []opxtest.Case{
		{Op: "BatchNormalization", Attrs: onnx.Attributes{"epsilon": 0.0}, In: batch, Want: o.Values(o.F32(o.Dims(2, 2), 1, 1, 3, 2))},
		{Op: "BatchNormalization", Name: "training", Attrs: onnx.Attributes{"epsilon": 0.0, "training_mode": 1, "momentum": 0.75}, In: batch,
			Want: o.Values(o.F32(o.Dims(2, 2), -2, 0, 2, 2), pair(0.5, 10.5), pair(3.25, 13))},
		{Op: "Softmax", Name: "extremes", In: o.Values(o.F32(o.Dims(3, 2), 1e4, 1e4, 0, -inf, -inf, -inf)), Want: o.Values(o.F32(o.Dims(3, 2), 0.5, 0.5, 1, 0, nan, nan))},
		{Op: "Softmax", Name: "float16", In: o.Values(o.Of(tensor.Float16, square, 7, 7, 0, 99)), Want: o.Values(o.Of(tensor.Float16, square, 0.5, 0.5, 0, 1))},
		{Op: "Hardmax", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(o.F32(square, 1, 2, 1, 3)), Want: o.Values(o.F32(square, 1, 0, 0, 1))},
		{Op: "LayerNormalization", Name: "statistics", Attrs: onnx.Attributes{"epsilon": 0.0},
			In:   o.Values(o.Of(tensor.Float16, square, 1, 5, 1000, 1001), o.Of(tensor.Float16, nil, 3)),
			Want: o.Values(o.Of(tensor.Float16, square, -3, 3, -3, 3), o.F32(o.Dims(2, 1), 3, 1000.5), o.F32(o.Dims(2, 1), 0.5, 2))},
		{Op: "RMSNormalization", Name: "type of the scale", Attrs: onnx.Attributes{"epsilon": 0.0},
			In: o.Values(o.Of(tensor.Float16, o.Dims(2), 2, -2), o.F32(o.Dims(2), 0.1, 3)), Want: o.Values(o.F32(o.Dims(2), 0.1, -3))},
	})
})

func TestLayerNormOfALongConstantRowIsZero(t *testing.T) {
	const length = 12000
	x, scale := o.F32(o.Dims(2, length), slices.Repeat([]float64{-1e9}, 2*length)...), o.Ramp(tensor.Float32, length)
	b := onnx.NewBuilder()
	b.OutputOf(b.Node("LayerNormalization", nil, b.Input("x", tensor.Float32, 2, length), b.Initializer("scale", scale)), nil)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tiletest.Device(7)}, x)
	require.NoError(t, err)
	require.Equal(t, make([]float64, 2*length), got[0].(*tensor.Tensor).Float64s())
}
