package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	f32, u8, i8 := tensor.Vector[float32], tensor.Vector[uint8], tensor.Vector[int8]
	scale, zero := tensor.Scalar[float32], tensor.Scalar[uint8]
	row := oneOutputCase
	two, blocked := o.Dims(2, 2), onnx.Attributes{"block_size": 2, "axis": -1}
	codes, reals := o.Of(tensor.Int4, o.Dims(2, 3), 2, 3, -8, 7, 0, 1), o.F32(o.Dims(2, 3), 1, 2, -16, 24, -4, 0)
	scales, zeros := o.F32(two, 1, 2, 4, 8), o.Of(tensor.Int4, two, 1, 0, 1, 1)
	long := o.Tabulate(tensor.Float32, o.Dims(3, 40000), func(i []int) float64 { return float64((i[0]*7+i[1])%256-55) / 2 })
	at := o.Reader(long)
	return []opxtest.Case{
		row("QuantizeLinear", "rounds before the zero point", nil, u8(1, 3, 3, 255, 0), f32(1, 3, 5, 1e30, -9), scale(2), zero(1)),
		row("QuantizeLinear", "no zero point", nil, u8(0, 2), f32(-1, 4), f32(2)),
		row("QuantizeLinear", "per axis", onnx.Attributes{"axis": 0}, o.Shaped[int8](two, 0, 1, -128, 6), o.F32(two, 1, 2, -999, 8), f32(1, 2), i8(-1, 2)),
		row("QuantizeLinear", "blocked", blocked, codes, reals, scales, zeros),
		row("QuantizeLinear", "int2", onnx.Attributes{"output_dtype": int(tensor.Int2)}, o.Of(tensor.Int2, o.Dims(3), -2, 0, 1), f32(-9, 0.5, 9), scale(1)),
		row("QuantizeLinear", "uint16", nil, tensor.Vector[uint16](65535, 302), f32(7e4, 301.5), scale(1), tensor.Scalar[uint16](0)),
		row("QuantizeLinear", "precision", onnx.Attributes{"precision": int(tensor.Float16)}, u8(100), f32(100.51), scale(1)),
		row("QuantizeLinear", "float8", onnx.Attributes{"output_dtype": int(tensor.Float8E5M2), "saturate": 0},
			o.Of(tensor.Float8E5M2, o.Dims(2), 0.25, math.Inf(1)), f32(0.5, 1e6), scale(2)),
		row("com.microsoft.QuantizeLinear", "", nil, u8(5), f32(8), scale(2), zero(1)),
		{Op: "QuantizeLinear", Name: "too few scales", In: o.Values(reals, f32(1, 2)), Err: "the scale has shape"},
		row("DequantizeLinear", "", nil, f32(-2, 508), u8(0, 255), scale(2), zero(1)),
		row("DequantizeLinear", "per axis", nil, o.F32(two, 2, -4, 4, 4), o.Shaped[int8](two, 1, 0, 3, 4), f32(1, 2), i8(-1, 2)),
		row("DequantizeLinear", "blocked", blocked, reals, codes, scales, zeros),
		row("DequantizeLinear", "to float16", onnx.Attributes{"output_dtype": int(tensor.Float16)},
			o.Of(tensor.Float16, o.Dims(1), 25000), tensor.Vector[int32](100000), o.Of(tensor.Float8E8M0, nil, 0.25)),
		row("com.microsoft.DequantizeLinear", "", nil, f32(8), u8(5), scale(2), zero(1)),
		{Op: "DynamicQuantizeLinear", In: o.Values(long), Want: o.Values(
			o.Tabulate(tensor.Uint8, long.Shape(), func(i []int) float64 { return 2*at(i...) + 55 }), scale(0.5), zero(55))},
		{Op: "DynamicQuantizeLinear", Name: "negative", In: o.Values(f32(-510, -2)), Want: o.Values(u8(0, 254), scale(2), zero(255))},
		{Op: "DynamicQuantizeLinear", Name: "zeros", In: o.Values(f32(0, 0)), Want: o.Values(u8(0, 0), scale(1.0/255), zero(0))},
		{Op: "DynamicQuantizeLinear", Name: "empty", In: o.Values(f32()), Want: o.Values(u8(), scale(1.0/255), zero(0))},
	}
})
