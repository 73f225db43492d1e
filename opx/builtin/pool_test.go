package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	type a = onnx.Attributes
	line := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, len(values)), values...) }
	x, image, corner := line(1, -2, 3, -4, 5), o.Ramp(tensor.Float32, 1, 2, 2, 3), o.Dims(1, 2, 1, 2)
	overhanging := func(countPadding int) a {
		return a{"kernel_shape": []int{3}, "strides": []int{2}, "pads": []int{1, 0}, "ceil_mode": 1, "count_include_pad": countPadding}
	}
	perChannel := func(values ...float64) []tensor.Value { return o.Values(o.F32(o.Dims(1, 2, 1, 1), values...)) }
	unpool, positions := a{"kernel_shape": []int{2}, "strides": []int{2}}, o.Shaped[int64](o.Dims(1, 1, 2), 1, 2)
	return []opxtest.Case{
		{Op: "MaxPool", Attrs: a{"kernel_shape": []int{2}, "dilations": []int{2}, "pads": []int{1, 1}}, In: o.Values(x), Want: o.Values(line(-2, 3, -2, 5, -4))},
		{Op: "MaxPool", Name: "NaN", Attrs: a{"kernel_shape": []int{2}}, In: o.Values(line(1, math.NaN(), 2, 3)), Want: o.Values(line(math.NaN(), math.NaN(), 3))},
		{Op: "MaxPool", Name: "int8", Attrs: a{"kernel_shape": []int{2}, "auto_pad": "SAME_LOWER"},
			In: o.Values(o.Of(tensor.Int8, o.Dims(1, 1, 3), -128, -7, -9)), Want: o.Values(o.Of(tensor.Int8, o.Dims(1, 1, 3), -128, -7, -7))},
		{Op: "MaxPool", Name: "indices", Attrs: a{"kernel_shape": []int{2, 2}}, In: o.Values(image),
			Want: o.Values(o.F32(corner, 4, 5, 10, 11), o.Shaped[int64](corner, 4, 5, 10, 11))},
		{Op: "MaxPool", Name: "column-major indices", Attrs: a{"kernel_shape": []int{2, 2}, "storage_order": 1}, In: o.Values(image),
			Want: o.Values(o.F32(corner, 4, 5, 10, 11), o.Shaped[int64](corner, 3, 5, 9, 11))},
		{Op: "AveragePool", Name: "overhang", Attrs: overhanging(0), In: o.Values(x), Want: o.Values(line(-0.5, -1, 0.5))},
		{Op: "AveragePool", Name: "overhang is no padding", Attrs: overhanging(1), In: o.Values(x), Want: o.Values(line(-1.0/3, -1, 0.5))},
		{Op: "AveragePool", Name: "whole image", Attrs: a{"kernel_shape": []int{2, 3}}, In: o.Values(image), Want: perChannel(2.5, 8.5)},
		{Op: "AveragePool", Name: "float16", Attrs: a{"kernel_shape": []int{1, 2}, "strides": []int{2, 1}},
			In: o.Values(o.Ramp(tensor.Float16, 1, 2, 2, 3)), Want: o.Values(o.Of(tensor.Float16, corner, 0.5, 1.5, 6.5, 7.5))},
		{Op: "LpPool", Attrs: a{"kernel_shape": []int{2}, "strides": []int{2}}, In: o.Values(x), Want: o.Values(line(math.Sqrt(5), 5))},
		{Op: "LpPool", Name: "order 3", Attrs: a{"kernel_shape": []int{3}, "strides": []int{2}, "p": 3}, In: o.Values(x), Want: o.Values(line(math.Cbrt(36), 6))},
		{Op: "GlobalAveragePool", In: o.Values(image), Want: perChannel(2.5, 8.5)},
		{Op: "GlobalMaxPool", In: o.Values(image), Want: perChannel(5, 11)},
		{Op: "GlobalLpPool", Attrs: a{"p": 1}, In: o.Values(x), Want: o.Values(line(15))},
		{Op: "MaxUnpool", Attrs: unpool, In: o.Values(line(7, -8), positions), Want: o.Values(line(0, 7, -8, 0))},
		{Op: "MaxUnpool", Name: "shape", Attrs: unpool, In: o.Values(line(7, -8), positions, o.I64(1, 1, 5)), Want: o.Values(line(0, 7, -8, 0, 0))},
		{Op: "MaxUnpool", Name: "small shape", Attrs: unpool, In: o.Values(line(7, -8), positions, o.I64(1, 1, 3)), Err: "must be at least [1 1 4]"},
	}
})
