package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// These operators were experimental, and live on in old model-zoo files.
var _ = addFamily(func() []opxtest.Case {
	pair := func(a, b float64) []tensor.Value { return o.Values(o.F32(o.Dims(1, 2, 1, 1), a, b)) }
	x, scales := pair(1, -2), onnx.Attributes{"alpha": 2.0, "beta": 0.5}
	return []opxtest.Case{
		{Op: "Affine", Opset: 7, Attrs: scales, In: x, Want: pair(2.5, -3.5)},
		{Op: "Scale", Opset: 7, Attrs: onnx.Attributes{"scale": 3.0}, In: x, Want: pair(3, -6)},
		{Op: "ScaledTanh", Opset: 7, Attrs: scales, In: x, Want: pair(2*math.Tanh(0.5), 2*math.Tanh(-1))},
		{Op: "ParametricSoftplus", Opset: 7, Attrs: scales, In: x, Want: pair(2*math.Log1p(math.Exp(0.5)), 2*math.Log1p(math.Exp(-1)))},
		{Op: "ImageScaler", Opset: 7, Attrs: onnx.Attributes{"scale": 2.0, "bias": []float32{10, 20}}, In: x, Want: pair(12, 16)},
		{Op: "Crop", Opset: 7, Attrs: onnx.Attributes{"border": []int{1, 0, 0, 2}},
			In: o.Values(o.Ramp(tensor.Float32, 1, 1, 3, 3)), Want: o.Values(o.F32(o.Dims(1, 1, 1, 2), 1, 2))},
		{Op: "DynamicSlice", Opset: 9, In: o.Values(o.Ramp(tensor.Float32, 5), o.I64(1), o.I64(3)), Want: o.Values(o.F32(o.Dims(2), 1, 2))},
	}
})
