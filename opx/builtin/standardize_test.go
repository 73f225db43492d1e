package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x, scale, bias := o.Random(1, tensor.Float32, 2, 6, 3, 5), o.Random(2, tensor.Float32, 6), o.Random(3, tensor.Float32, 6)
	scaleAt, biasAt, epsilon := o.Reader(scale), o.Reader(bias), onnx.Attributes{"epsilon": 0.25}
	affine := func(key func(i []int) int) []tensor.Value {
		return o.Values(normalizedBy(x, key, func(v float64, m lineMoments, i []int) float64 {
			return m.standardize(v, 0.25)*scaleAt(i[1]) + biasAt(i[1])
		}))
	}
	pair := func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(2), a, b) }
	return []opxtest.Case{
		{Op: "InstanceNormalization", Attrs: epsilon, In: o.Values(x, scale, bias), Want: affine(func(i []int) int { return i[0]*6 + i[1] })},
		{Op: "GroupNormalization", Attrs: onnx.Attributes{"epsilon": 0.25, "num_groups": 2}, In: o.Values(x, scale, bias), Want: affine(func(i []int) int { return i[0]*2 + i[1]/3 })},
		{Op: "GroupNormalization", Name: "uneven", Attrs: onnx.Attributes{"num_groups": 4}, In: o.Values(x, scale, bias), Err: "6 channels cannot be divided into 4 groups"},
		{Op: "MeanVarianceNormalization", In: o.Values(x),
			Want: o.Values(normalizedBy(x, func(i []int) int { return i[1] }, func(v float64, m lineMoments, _ []int) float64 { return m.standardize(v, 0) }))},
		{Op: "LpNormalization", In: o.Values(o.F32(o.Dims(2, 2), 3, -4, 0, 0)), Want: o.Values(o.F32(o.Dims(2, 2), 0.6, -0.8, 0, 0))},
		{Op: "LpNormalization", Name: "order 1", Attrs: onnx.Attributes{"p": 1, "axis": 0}, In: o.Values(pair(1, -3)), Want: o.Values(pair(0.25, -0.75))},
		{Op: "LRN", Name: "even size looks ahead", Attrs: onnx.Attributes{"size": 2, "alpha": 2.0, "beta": 0.5, "bias": 4.0},
			In: o.Values(o.F32(o.Dims(1, 3, 1, 1), 1, 2, 1)), Want: o.Values(o.F32(o.Dims(1, 3, 1, 1), 1.0/3, 2.0/3, 1/math.Sqrt(5)))},
		{Op: "LRN", Name: "negative base", Attrs: onnx.Attributes{"size": 1, "alpha": 1.0, "beta": 1.0, "bias": -3.0},
			In: o.Values(o.F32(o.Dims(1, 1, 2), 1, 2)), Want: o.Values(o.F32(o.Dims(1, 1, 2), -0.5, 2))},
	}
})
