package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x, lower := o.F32(o.Dims(2, 3), 1, 2, 3, math.NaN(), 5, 6), onnx.Attributes{"upper": 0}
	return []opxtest.Case{
		{Op: "Trilu", In: o.Values(x), Want: o.Values(o.F32(o.Dims(2, 3), 1, 2, 3, 0, 5, 6))},
		{Op: "Trilu", Name: "batch", Attrs: lower, In: o.Values(o.Ramp(tensor.Int64, 2, 2, 2), tensor.Scalar[int64](-1)), Want: o.Values(o.Shaped[int64](o.Dims(2, 2, 2), 0, 0, 2, 0, 0, 0, 6, 0))},
		{Op: "Trilu", Name: "far diagonal", Attrs: lower, In: o.Values(x, tensor.Scalar[int64](math.MaxInt64)), Want: o.Values(x)},
		{Op: "Trilu", Name: "complex", In: o.Values(o.Shaped[complex128](o.Dims(2, 1), 1i, 2i)), Want: o.Values(o.Shaped[complex128](o.Dims(2, 1), 1i, 0))},
		{Op: "EyeLike", In: o.Values(x), Want: o.Values(o.F32(o.Dims(2, 3), 1, 0, 0, 0, 1, 0))},
		{Op: "EyeLike", Name: "type and diagonal", Attrs: onnx.Attributes{"k": -1, "dtype": int(tensor.Bool)}, In: o.Values(x), Want: o.Values(o.Of(tensor.Bool, o.Dims(2, 3), 0, 0, 0, 1, 0, 0))},
		{Op: "OneHot", In: o.Values(o.I64(0, -1, 3, -4), o.I64(3), o.F32(o.Dims(2), 2, 5)), Want: o.Values(o.F32(o.Dims(4, 3), 5, 2, 2, 2, 2, 5, 2, 2, 2, 2, 2, 2))},
		{Op: "OneHot", Name: "floats on the first axis", Attrs: onnx.Attributes{"axis": 0},
			In: o.Values(o.F32(o.Dims(3), 1.7, 0, -1), o.F32(nil, 2.5), tensor.Vector("off", "on")), Want: o.Values(o.Shaped(o.Dims(2, 3), "off", "on", "off", "on", "off", "on"))},
		{Op: "OneHot", Name: "negative depth", In: o.Values(o.I64(0), o.I64(-1), o.F32(o.Dims(2), 0, 1)), Err: "depth is -1"},
	}
})

var _ = addFamily(func() []opxtest.Case {
	return []opxtest.Case{{Op: "OneHot", Name: "negative index in opset 9", Opset: 9,
		In: o.Values(o.I64(-1, 1), o.I64(2), o.I64(0, 1)), Want: o.Values(o.Shaped[int64](o.Dims(2, 2), 0, 0, 0, 1))}}
})
