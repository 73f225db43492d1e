package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	ramp := func(shape ...int) *tensor.Tensor { return o.Ramp(tensor.Float32, shape...) }
	x := ramp(5, 6, 7)
	at := o.Reader(x)
	picked := func(shape []int, pick func(i []int) float64) []tensor.Value {
		return o.Values(o.Tabulate(tensor.Float32, shape, pick))
	}
	return []opxtest.Case{
		{Op: "Identity", In: o.Values(x), Want: o.Values(x)},
		{Op: "Identity", Name: "sequence", In: o.Values(tensor.Sequence{x, ramp(2)}), Want: o.Values(tensor.Sequence{x, ramp(2)})},
		{Op: "Reshape", In: o.Values(x, o.I64(7, -1, 3)), Want: o.Values(ramp(7, 10, 3))},
		{Op: "Reshape", Name: "zero keeps", In: o.Values(x, o.I64(0, 42)), Want: o.Values(ramp(5, 42))},
		{Op: "Reshape", Name: "empty", Attrs: onnx.Attributes{"allowzero": 1}, In: o.Values(ramp(0, 3), o.I64(5, 0)), Want: o.Values(ramp(5, 0))},
		{Op: "Reshape", Name: "wrong count", In: o.Values(x, o.I64(11, 3)), Err: "Reshape"},
		{Op: "Flatten", Attrs: onnx.Attributes{"axis": -1}, In: o.Values(x), Want: o.Values(ramp(30, 7))},
		{Op: "Squeeze", In: o.Values(ramp(1, 4, 1)), Want: o.Values(ramp(4))},
		{Op: "Squeeze", Name: "opset 11", Opset: 11, Attrs: onnx.Attributes{"axes": []int{2}}, In: o.Values(ramp(1, 4, 1)), Want: o.Values(ramp(1, 4))},
		{Op: "Unsqueeze", In: o.Values(x, o.I64(-1, 1)), Want: o.Values(ramp(5, 1, 6, 7, 1))},
		{Op: "Transpose", Attrs: onnx.Attributes{"perm": []int{2, 0, 1}}, In: o.Values(x),
			Want: picked(o.Dims(7, 5, 6), func(i []int) float64 { return at(i[1], i[2], i[0]) })},
		{Op: "Transpose", Name: "strings", In: o.Values(o.Shaped(o.Dims(2, 2), "a", "", "c", "a")), Want: o.Values(o.Shaped(o.Dims(2, 2), "a", "c", "", "a"))},
		{Op: "Slice", In: o.Values(x, o.I64(1, -5), o.I64(math.MaxInt64, -1), o.I64(0, 2), o.I64(1, 3)),
			Want: picked(o.Dims(4, 6, 2), func(i []int) float64 { return at(1+i[0], i[1], 2+3*i[2]) })},
		{Op: "Slice", Name: "backwards", In: o.Values(x, o.I64(-1, 5), o.I64(math.MinInt64, 0), o.I64(0, 1), o.I64(-1, -2)),
			Want: picked(o.Dims(5, 3, 7), func(i []int) float64 { return at(4-i[0], 5-2*i[1], i[2]) })},
		{Op: "Slice", Name: "a long line backwards", In: o.Values(ramp(2500), o.I64(-1), o.I64(-9999), nil, o.I64(-1)),
			Want: picked(o.Dims(2500), func(i []int) float64 { return float64(2499 - i[0]) })},
		{Op: "Slice", Name: "nothing", In: o.Values(x, o.I64(3), o.I64(2)), Want: o.Values(ramp(0, 6, 7))},
		{Op: "Split", Attrs: onnx.Attributes{"num_outputs": 2}, In: o.Values(ramp(5)), Want: o.Values(ramp(3), o.F32(o.Dims(2), 3, 4))},
		{Op: "Split", Name: "sizes", Attrs: onnx.Attributes{"axis": -1}, In: o.Values(ramp(2, 3), o.I64(1, 0, 2)),
			Want: o.Values(o.F32(o.Dims(2, 1), 0, 3), ramp(2, 0), o.F32(o.Dims(2, 2), 1, 2, 4, 5))},
		{Op: "Concat", Attrs: onnx.Attributes{"axis": 1}, In: o.Values(ramp(2, 1), ramp(2, 0), ramp(2, 2)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 0, 1, 1, 2, 3))},
		{Op: "Expand", In: o.Values(ramp(3, 1), o.I64(2, 1, 40)), Want: picked(o.Dims(2, 3, 40), func(i []int) float64 { return float64(i[1]) })},
		{Op: "Shape", Attrs: onnx.Attributes{"start": 1}, In: o.Values(x), Want: o.Values(o.I64(6, 7))},
		{Op: "Size", In: o.Values(x), Want: o.Values(tensor.Scalar[int64](210))},
		{Op: "ConstantOfShape", Attrs: onnx.Attributes{"value": tensor.Vector[float32](2.5)}, In: o.Values(o.I64(9, 30)),
			Want: picked(o.Dims(9, 30), func([]int) float64 { return 2.5 })},
		{Op: "Range", In: o.Values(o.F32(nil, 0), o.F32(nil, 300), o.F32(nil, 1)), Want: o.Values(ramp(300))},
		{Op: "Range", Name: "down", In: o.Values(tensor.Scalar[int64](500), tensor.Scalar[int64](-1), tensor.Scalar[int64](-2)),
			Want: o.Values(o.Tabulate(tensor.Int64, o.Dims(251), func(i []int) float64 { return float64(500 - 2*i[0]) }))},
	}
})
