package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	row := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, len(values)), values...) }
	points := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(1, len(values), 1), values...) }
	padded := func(mode string, want ...float64) opxtest.Case {
		return opxtest.Case{Op: "GridSample", Name: mode, Attrs: onnx.Attributes{"padding_mode": mode},
			In: o.Values(row(2, 4), points(0, -1, 2, 3.5, math.NaN())), Want: o.Values(row(want...))}
	}
	corners := onnx.Attributes{"align_corners": 1}
	return []opxtest.Case{
		padded("zeros", 3, 1, 0, 0, 0), padded("border", 3, 2, 4, 4, 0), padded("reflection", 3, 2, 3, 2, 0),
		{Op: "GridSample", Name: "cubic", Attrs: onnx.Attributes{"mode": "cubic"}, In: o.Values(row(0, 32, 0, 0), points(0, 0.5)), Want: o.Values(row(19, -3))},
		{Op: "GridSample", Name: "ties go to even", Attrs: onnx.Attributes{"mode": "nearest"},
			In: o.Values(o.Shaped(o.Dims(1, 1, 4), "a", "b", "c", "d"), points(-0.5, 0, 0.5, 2)), Want: o.Values(o.Shaped(o.Dims(1, 1, 4), "a", "c", "c", ""))},
		{Op: "GridSample", Name: "volume", Attrs: corners, In: o.Values(o.Ramp(tensor.Int32, 2, 2, 2, 2, 2), o.F32(o.Dims(2, 1, 1, 1, 3), 1, 0, -1, 0, 0, 0)),
			Want: o.Values(o.Of(tensor.Int32, o.Dims(2, 2, 1, 1, 1), 2, 10, 19, 27))},
		{Op: "GridSample", Name: "int64", Attrs: onnx.Attributes{"mode": "nearest"},
			In: o.Values(o.Shaped[int64](o.Dims(1, 1, 2), 1<<62+1, math.MinInt64+1), points(0.5, -0.5, 9)), Want: o.Values(o.Shaped[int64](o.Dims(1, 1, 3), math.MinInt64+1, 1<<62+1, 0))},
		{Op: "GridSample", Name: "uint64", Attrs: onnx.Attributes{"mode": "nearest"},
			In: o.Values(o.Shaped[uint64](o.Dims(1, 1, 1), math.MaxUint64-1), points(0)), Want: o.Values(o.Shaped[uint64](o.Dims(1, 1, 1), math.MaxUint64-1))},
		{Op: "GridSample", Name: "far outside", In: o.Values(row(2, 4), points(1<<32, -1<<32)), Want: o.Values(row(0, 0))},
		{Op: "GridSample", Name: "many images", Attrs: corners, In: o.Values(o.Ramp(tensor.Float32, 50, 1, 2), o.Tabulate(tensor.Float32, o.Dims(50, 1, 1), func(i []int) float64 { return float64(i[0] % 2) })),
			Want: o.Values(o.Tabulate(tensor.Float32, o.Dims(50, 1, 1), func(i []int) float64 { return float64(2*i[0]) + float64(1+i[0]%2)/2 }))},
		{Op: "GridSample", Name: "empty image", In: o.Values(row(), points(0)), Want: o.Values(row(0))},
		{Op: "GridSample", Name: "wrong grid", In: o.Values(row(1), row(0, 0)), Err: "the grid has shape"},
		{Op: "AffineGrid", In: o.Values(o.F32(o.Dims(1, 2, 3), 2, 0, 1, 4, 8, 0), o.I64(1, 3, 2, 2)), Want: o.Values(o.F32(o.Dims(1, 2, 2, 2), 0, -6, 2, -2, 0, 2, 2, 6))},
		{Op: "AffineGrid", Name: "volume", Attrs: corners, In: o.Values(o.Ramp(tensor.Float64, 1, 3, 4), o.I64(1, 1, 2, 1, 1)),
			Want: o.Values(o.Of(tensor.Float64, o.Dims(1, 2, 1, 1, 3), 1, 1, 1, 5, 13, 21))},
	}
})

var _ = addFamily(func() []opxtest.Case {
	row := func(dtype tensor.DType, values ...float64) *tensor.Tensor {
		return o.Of(dtype, o.Dims(1, 1, len(values)), values...)
	}
	image, square := o.Ramp(tensor.Float32, 1, 1, 2, 3), o.F32(o.Dims(1, 1, 1, 2), 1, 10)
	return []opxtest.Case{
		{Op: "DeformConv", Attrs: onnx.Attributes{"strides": []int{1, 2}},
			In:   o.Values(image, square, o.F32(o.Dims(1, 4, 2, 1), 0.5, 0.5, 0, 0, 0, -1, 0.5, 9), o.F32(o.Dims(1), 100), o.F32(o.Dims(1, 2, 2, 1), 1, 2, 1, 1)),
			Want: o.Values(o.F32(o.Dims(1, 1, 2, 1), 116.5, 103))},
		{Op: "DeformConv", Name: "offset groups", Attrs: onnx.Attributes{"offset_group": 2},
			In:   o.Values(o.F32(o.Dims(1, 2, 2), 1, 2, 3, 4), o.F32(o.Dims(1, 2, 1), 1, 10), o.F32(o.Dims(1, 2, 2), 1, 0, 0, -1)),
			Want: o.Values(row(tensor.Float32, 32, 32))},
		{Op: "DeformConv", Name: "wrong offsets", In: o.Values(image, square, image), Err: "the offset has shape"},
	}
})
