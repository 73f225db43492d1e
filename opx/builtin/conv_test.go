package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	row := func(name string, dtype tensor.DType, in, weights, strides, dilations, pads []int) opxtest.Case {
		x, w, bias := o.Random(1, dtype, in...), o.Random(2, dtype, weights...), o.Random(3, dtype, weights[0])
		return opxtest.Case{
			Op: "Conv", Name: name, In: o.Values(x, w, bias), Want: o.Values(convByDefinition(x, w, bias, strides, dilations, pads)),
			Attrs:     onnx.Attributes{"strides": strides, "dilations": dilations, "pads": pads, "group": in[1] / weights[1]},
			Tolerance: map[tensor.DType]float64{tensor.Float16: 1e-3, tensor.BFloat16: 1e-2, tensor.Float64: 1e-12}[dtype],
		}
	}
	f32, ones, none, same := tensor.Float32, o.Dims(1, 1), o.Dims(0, 0, 0, 0), o.Dims(1, 1, 1, 1)
	line, taps := o.F32(o.Dims(1, 1, 4), 1, 2, 3, 4), o.F32(o.Dims(1, 1, 2), 1, 10)
	return []opxtest.Case{
		row("padded", f32, o.Dims(2, 5, 7, 6), o.Dims(20, 5, 3, 3), ones, ones, same),
		row("narrow last panel", f32, o.Dims(1, 30, 3, 3), o.Dims(35, 30, 3, 3), ones, ones, none),
		row("pointwise", f32, o.Dims(2, 9, 4, 5), o.Dims(32, 9, 1, 1), ones, ones, none),
		row("strided and dilated", f32, o.Dims(1, 3, 11, 9), o.Dims(4, 3, 2, 3), o.Dims(3, 2), o.Dims(2, 1), o.Dims(0, 2, 1, 0)),
		row("groups", f32, o.Dims(1, 6, 5, 5), o.Dims(9, 2, 3, 3), ones, ones, same),
		row("depthwise", f32, o.Dims(2, 19, 6, 6), o.Dims(19, 1, 3, 3), o.Dims(2, 2), ones, same),
		row("channel multiplier", f32, o.Dims(1, 3, 4, 4), o.Dims(6, 1, 2, 2), ones, ones, none),
		row("one axis", f32, o.Dims(1, 4, 17), o.Dims(3, 4, 5), o.Dims(2), o.Dims(1), o.Dims(6, 0)),
		row("three axes", f32, o.Dims(1, 2, 4, 5, 3), o.Dims(3, 2, 2, 3, 2), o.Dims(1, 2, 1), o.Dims(1, 1, 2), o.Dims(1, 0, 0, 0, 1, 1)),
		row("float16", tensor.Float16, o.Dims(1, 4, 5, 5), o.Dims(6, 4, 3, 3), ones, ones, same),
		row("float16 in panels", tensor.Float16, o.Dims(1, 30, 4, 4), o.Dims(35, 30, 3, 3), ones, ones, same),
		row("narrow groups", f32, o.Dims(1, 12, 6, 7), o.Dims(12, 4, 3, 3), o.Dims(2, 1), ones, same),
		row("bfloat16", tensor.BFloat16, o.Dims(1, 4, 5, 5), o.Dims(4, 1, 3, 3), ones, ones, same),
		row("float64", tensor.Float64, o.Dims(1, 4, 5, 5), o.Dims(6, 2, 3, 3), ones, ones, same),
		{Op: "Conv", Name: "same upper", Attrs: onnx.Attributes{"auto_pad": "SAME_UPPER"}, In: o.Values(line, taps), Want: o.Values(o.F32(o.Dims(1, 1, 4), 21, 32, 43, 4))},
		{Op: "Conv", Name: "same lower", Attrs: onnx.Attributes{"auto_pad": "SAME_LOWER"}, In: o.Values(line, taps), Want: o.Values(o.F32(o.Dims(1, 1, 4), 10, 21, 32, 43))},
		{Op: "Conv", Name: "no input channels", In: o.Values(o.Ramp(f32, 1, 0, 3), o.Ramp(f32, 2, 0, 2), o.F32(o.Dims(2), 5, 7)), Want: o.Values(o.F32(o.Dims(1, 2, 2), 5, 5, 7, 7))},
		{Op: "Conv", Name: "empty batch", In: o.Values(o.Ramp(f32, 0, 1, 4), taps), Want: o.Values(o.Ramp(f32, 0, 1, 3))},
		{Op: "Conv", Name: "infinity stays in its group", Attrs: onnx.Attributes{"group": 2},
			In: o.Values(o.F32(o.Dims(1, 4, 1), math.Inf(1), 1, 2, 3), o.F32(o.Dims(2, 2, 1), 1, 1, 1, 1)), Want: o.Values(o.F32(o.Dims(1, 2, 1), math.Inf(1), 5))},
		{Op: "Conv", Name: "four axes", In: o.Values(o.Ramp(f32, 1, 1, 2, 2, 2, 2), o.Ramp(f32, 1, 1, 2, 2, 2, 2)), Err: "at most 3 spatial dimensions"},
	}
})
