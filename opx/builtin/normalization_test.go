package builtin_test

import (
	"math"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// lineMoments describes a group of elements for the naive normalisations.
type lineMoments struct{ mean, variance, meanSquare, sumExp float64 }

// normalizedBy maps each element of x, given the moments of the elements that share its key.
func normalizedBy(x *tensor.Tensor, key func(i []int) int, f func(v float64, m lineMoments, i []int) float64) *tensor.Tensor {
	at, groups, moments := o.Reader(x), map[int][]float64{}, map[int]lineMoments{}
	o.Tabulate(tensor.Bool, x.Shape(), func(i []int) float64 {
		groups[key(i)] = append(groups[key(i)], at(i...))
		return 0
	})
	for k, group := range groups {
		m, n := lineMoments{}, float64(len(group))
		for _, v := range group {
			m.mean, m.meanSquare, m.sumExp = m.mean+v/n, m.meanSquare+v*v/n, m.sumExp+math.Exp(v)
		}
		m.variance = m.meanSquare - m.mean*m.mean
		moments[k] = m
	}
	return o.Tabulate(x.DType(), x.Shape(), func(i []int) float64 { return f(at(i...), moments[key(i)], i) })
}

func (m lineMoments) standardize(v, epsilon float64) float64 {
	return (v - m.mean) / math.Sqrt(m.variance+epsilon)
}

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

func channelCases() []opxtest.Case {
	x, scale, bias := o.Random(1, tensor.Float32, 2, 6, 3, 5), o.Random(2, tensor.Float32, 6), o.Random(3, tensor.Float32, 6)
	scaleAt, biasAt, epsilon := o.Reader(scale), o.Reader(bias), onnx.Attributes{"epsilon": 0.25}
	affine := func(key func(i []int) int) []tensor.Value {
		return o.Values(normalizedBy(x, key, func(v float64, m lineMoments, i []int) float64 {
			return m.standardize(v, 0.25)*scaleAt(i[1]) + biasAt(i[1])
		}))
	}
	pair := func(a, b float64) *tensor.Tensor { return o.F32(o.Dims(2), a, b) }
	batch := o.Values(o.F32(o.Dims(2, 2), 1, 10, 3, 14), pair(2, 1), pair(0, 1), pair(0, 10), pair(4, 16))
	return []opxtest.Case{
		{Op: "InstanceNormalization", Attrs: epsilon, In: o.Values(x, scale, bias), Want: affine(func(i []int) int { return i[0]*6 + i[1] })},
		{Op: "GroupNormalization", Attrs: onnx.Attributes{"epsilon": 0.25, "num_groups": 2}, In: o.Values(x, scale, bias), Want: affine(func(i []int) int { return i[0]*2 + i[1]/3 })},
		{Op: "GroupNormalization", Name: "uneven", Attrs: onnx.Attributes{"num_groups": 4}, In: o.Values(x, scale, bias), Err: "6 channels cannot be divided into 4 groups"},
		{Op: "MeanVarianceNormalization", In: o.Values(x),
			Want: o.Values(normalizedBy(x, func(i []int) int { return i[1] }, func(v float64, m lineMoments, _ []int) float64 { return m.standardize(v, 0) }))},
		{Op: "BatchNormalization", Attrs: onnx.Attributes{"epsilon": 0.0}, In: batch, Want: o.Values(o.F32(o.Dims(2, 2), 1, 1, 3, 2))},
		{Op: "BatchNormalization", Name: "training", Attrs: onnx.Attributes{"epsilon": 0.0, "training_mode": 1, "momentum": 0.75}, In: batch,
			Want: o.Values(o.F32(o.Dims(2, 2), -2, 0, 2, 2), pair(0.5, 10.5), pair(3.25, 13))},
		{Op: "LpNormalization", In: o.Values(o.F32(o.Dims(2, 2), 3, -4, 0, 0)), Want: o.Values(o.F32(o.Dims(2, 2), 0.6, -0.8, 0, 0))},
		{Op: "LpNormalization", Name: "order 1", Attrs: onnx.Attributes{"p": 1, "axis": 0}, In: o.Values(pair(1, -3)), Want: o.Values(pair(0.25, -0.75))},
		{Op: "LRN", Name: "even size looks ahead", Attrs: onnx.Attributes{"size": 2, "alpha": 2.0, "beta": 0.5, "bias": 4.0},
			In: o.Values(o.F32(o.Dims(1, 3, 1, 1), 1, 2, 1)), Want: o.Values(o.F32(o.Dims(1, 3, 1, 1), 1.0/3, 2.0/3, 1/math.Sqrt(5)))},
		{Op: "LRN", Name: "negative base", Attrs: onnx.Attributes{"size": 1, "alpha": 1.0, "beta": 1.0, "bias": -3.0},
			In: o.Values(o.F32(o.Dims(1, 1, 2), 1, 2)), Want: o.Values(o.F32(o.Dims(1, 1, 2), -0.5, 2))},
	}
}

var _ = addFamily(func() []opxtest.Case {
	inf, nan, square := math.Inf(1), math.NaN(), o.Dims(2, 2)
	return slices.Concat(rowCases("", tensor.Float32, 9, 21, 3), rowCases("float64", tensor.Float64, 2, 5, 3), rowCases("long rows", tensor.Float32, 2, 12_000, 1), channelCases(), []opxtest.Case{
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
