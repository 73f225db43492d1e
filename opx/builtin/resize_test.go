package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const coordinates = "coordinate_transformation_mode"
	v := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(len(values)), values...) }
	line := func(name string, attrs onnx.Attributes, in, want *tensor.Tensor) opxtest.Case {
		return opxtest.Case{Op: "Resize", Name: name, Attrs: attrs, In: o.Values(in, nil, nil, o.I64(int64(want.Len()))), Want: o.Values(want)}
	}
	nearest := func(mode string, want ...float64) opxtest.Case {
		return line(mode, onnx.Attributes{coordinates: "asymmetric", "nearest_mode": mode}, v(1, 2), v(want...))
	}
	linear := func(mode string, want ...float64) opxtest.Case {
		return line(mode, onnx.Attributes{coordinates: mode, "mode": "linear"}, v(0, 12), v(want...))
	}
	x, crop := o.Random(1, tensor.Float32, 2, 9, 6, 11), onnx.Attributes{coordinates: "tf_crop_and_resize", "mode": "linear", "extrapolation_value": float32(-7)}
	at := o.Reader(x)
	// Linear interpolation reproduces a plane.
	plane := func(shape []int, height, width float64) *tensor.Tensor {
		return o.Tabulate(tensor.Float32, shape, func(i []int) float64 { return float64(i[1]) + 3*float64(i[2])*height + float64(i[3])*width })
	}
	policy := func(name string, height, width int) opxtest.Case {
		return opxtest.Case{Op: "Resize", Name: name, Attrs: onnx.Attributes{"keep_aspect_ratio_policy": name, "axes": []int{-1, 0}},
			In:   o.Values(o.F32(o.Dims(1, 2), 1, 2), nil, nil, o.I64(4, 3)),
			Want: o.Values(o.Tabulate(tensor.Float32, o.Dims(height, width), func(i []int) float64 { return float64(1 + 2*i[1]/width) }))}
	}
	return []opxtest.Case{
		nearest("floor", 1, 1, 1, 1, 2, 2, 2, 2), nearest("ceil", 1, 2, 2, 2, 2, 2, 2, 2),
		nearest("round_prefer_floor", 1, 1, 1, 2, 2, 2, 2, 2), nearest("round_prefer_ceil", 1, 1, 2, 2, 2, 2, 2, 2),
		linear("half_pixel", 0, 3, 9, 12), linear("asymmetric", 0, 6, 12, 12), linear("align_corners", 0, 4, 8, 12),
		linear("pytorch_half_pixel", 0), linear("tf_half_pixel_for_nn", 3, 9, 12, 12),
		policy("not_larger", 2, 4), policy("not_smaller", 3, 6),
		line("cubic", onnx.Attributes{"mode": "cubic"}, v(0, 32, 0, 0), v(19, -3)),
		line("cubic, inside only", onnx.Attributes{"mode": "cubic", "exclude_outside": 1}, v(0, 35, 0, 0), v(19, -3)),
		line("antialias", onnx.Attributes{"mode": "linear", "antialias": 1}, v(8, 0, 16, 0), v(6, 6)),
		line("infinity stays put", onnx.Attributes{"mode": "linear", coordinates: "align_corners"}, v(1, math.Inf(1)), v(1, math.Inf(1), math.Inf(1))),
		line("bytes saturate", onnx.Attributes{"mode": "cubic"}, o.Of(tensor.Uint8, o.Dims(4), 255, 255, 0, 0), o.Of(tensor.Uint8, o.Dims(2), 255, 0)),
		line("float16", onnx.Attributes{"mode": "linear"}, o.Of(tensor.Float16, o.Dims(2), 0, 4), o.Of(tensor.Float16, o.Dims(4), 0, 1, 3, 4)),
		line("complex", onnx.Attributes{"mode": "linear"}, tensor.Vector[complex64](4, 4i), tensor.Vector[complex64](4, 3+1i, 1+3i, 4i)),
		line("strings", nil, tensor.Vector("a", "b"), tensor.Vector("a", "a", "b", "b")),
		{Op: "Resize", Name: "corners by a scale", Attrs: onnx.Attributes{"mode": "linear", coordinates: "align_corners"},
			In: o.Values(o.Ramp(tensor.Float32, 7), nil, v(0.5)), Want: o.Values(v(0, 3, 6))},
		{Op: "Resize", Name: "crop by a scale", Attrs: crop, In: o.Values(o.Ramp(tensor.Float32, 7), v(0.5, 1), v(0.5)), Want: o.Values(v(3, 4.5, 6))},
		{Op: "Resize", Name: "crop by no number", Attrs: crop, In: o.Values(v(0, 10), v(math.NaN(), 1), nil, o.I64(2)), Want: o.Values(v(-7, -7))},
		line("large integers", nil, o.I64(1<<62+1, -1<<62-1), o.I64(1<<62+1, 1<<62+1, -1<<62-1, -1<<62-1)),
		line("several stretches", onnx.Attributes{"mode": "linear", coordinates: "align_corners"}, v(0, 4200), o.Ramp(tensor.Float32, 4201)),
		{Op: "Resize", Name: "symmetric", Attrs: onnx.Attributes{"mode": "linear", coordinates: "half_pixel_symmetric"},
			In: o.Values(v(0, 1, 2, 3, 4), nil, v(0.5)), Want: o.Values(v(1, 3))},
		{Op: "Resize", Name: "a scale just under its decimal", Attrs: onnx.Attributes{coordinates: "asymmetric", "nearest_mode": "floor"},
			In: o.Values(o.Ramp(tensor.Float32, 10), nil, v(0.7)), Want: o.Values(v(0, 1, 2, 4, 5, 7, 8))},
		{Op: "Resize", Name: "image", In: o.Values(x, nil, v(1, 1, 3, 2)),
			Want: o.Values(o.Tabulate(tensor.Float32, o.Dims(2, 9, 18, 22), func(i []int) float64 { return at(i[0], i[1], i[2]/3, i[3]/2) }))},
		{Op: "Resize", Name: "plane", Attrs: onnx.Attributes{"mode": "linear", coordinates: "align_corners"},
			In: o.Values(plane(o.Dims(1, 9, 5, 31), 1, 1), nil, nil, o.I64(1, 9, 17, 13)), Want: o.Values(plane(o.Dims(1, 9, 17, 13), 0.25, 2.5))},
		{Op: "Resize", Name: "crop backwards", Attrs: crop, In: o.Values(v(0, 10, 20), v(1.25, -0.25), nil, o.I64(7)), Want: o.Values(v(-7, 20, 15, 10, 5, 0, -7))},
		{Op: "Resize", Name: "crop outside", Attrs: crop, In: o.Values(v(0, 10), v(2, 3), nil, o.I64(2)), Want: o.Values(v(-7, -7))},
		{Op: "Resize", Name: "empty lists", Opset: 11, In: o.Values(v(1, 2), v(), v(), o.I64(4)), Want: o.Values(v(1, 1, 2, 2))},
		{Op: "Resize", Name: "opset 10", Opset: 10, In: o.Values(v(0, 1, 2, 3, 4), v(0.75)), Want: o.Values(v(0, 2, 3))},
		{Op: "Upsample", Opset: 9, Attrs: onnx.Attributes{"mode": "linear"}, In: o.Values(v(0, 2), v(2)), Want: o.Values(v(0, 1, 2, 2))},
		{Op: "Resize", Name: "both", In: o.Values(v(1), nil, v(2), o.I64(2)), Err: "exactly one of scales and sizes"},
		{Op: "Resize", Name: "negative", In: o.Values(v(1), nil, v(-2)), Err: "must be positive"},
		{Op: "Resize", Name: "from nothing", In: o.Values(v(), nil, nil, o.I64(2)), Err: "cannot be resized"},
	}
})
