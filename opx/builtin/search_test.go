package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x, repeats := o.Ramp(tensor.Float32, 3, 2), o.F32(o.Dims(2, 3), 2, 1, 1, -3, 4, -3)
	columns, minusZero := onnx.Attributes{"axis": -1}, math.Copysign(0, -1)
	return []opxtest.Case{
		{Op: "NonZero", In: o.Values(o.F32(o.Dims(2, 3), 0, 7, minusZero, math.NaN(), 0, -1)), Want: o.Values(o.Shaped[int64](o.Dims(2, 3), 0, 1, 1, 1, 0, 2))},
		{Op: "NonZero", Name: "none", In: o.Values(tensor.Vector(false, false)), Want: o.Values(o.Shaped[int64](o.Dims(1, 0)))},
		{Op: "NonZero", Name: "empty", In: o.Values(o.F32(o.Dims(2, 0))), Want: o.Values(o.Shaped[int64](o.Dims(2, 0)))},
		{Op: "NonZero", Name: "scalar", In: o.Values(tensor.Scalar[int8](-128)), Want: o.Values(o.Shaped[int64](o.Dims(0, 1)))},
		{Op: "NonZero", Name: "strings", In: o.Values(tensor.Vector("", "a")), Want: o.Values(o.Shaped[int64](o.Dims(1, 1), 1))},
		{Op: "NonZero", Name: "complex", In: o.Values(tensor.Vector(complex(minusZero, 0), 1i)), Want: o.Values(o.Shaped[int64](o.Dims(1, 1), 1))},
		{Op: "NonZero", Name: "attribute", Attrs: columns, In: o.Values(x), Err: `attribute "axis" is not supported`},
		{Op: "Compress", Attrs: columns, In: o.Values(x, tensor.Vector(false, true)), Want: o.Values(o.F32(o.Dims(3, 1), 1, 3, 5))},
		{Op: "Compress", Name: "flat and short", In: o.Values(x, tensor.Vector(true, false, true, true)), Want: o.Values(o.F32(o.Dims(3), 0, 2, 3))},
		{Op: "Compress", Name: "none", Attrs: columns, In: o.Values(x, tensor.Vector(false)), Want: o.Values(o.F32(o.Dims(3, 0)))},
		{Op: "Compress", Name: "past the end", Attrs: columns, In: o.Values(x, tensor.Vector(false, false, true)), Err: "index 2 is out of range"},
		{Op: "Compress", Name: "numbers", In: o.Values(x, o.I64(1)), Err: "the condition has type int64"},
		{Op: "Unique", In: o.Values(repeats), Want: o.Values(o.F32(o.Dims(4), -3, 1, 2, 4), o.I64(3, 1, 0, 4), o.I64(2, 1, 1, 0, 3, 0), o.I64(2, 2, 1, 1))},
		{Op: "Unique", Name: "not sorted", Attrs: onnx.Attributes{"sorted": 0}, In: o.Values(repeats),
			Want: o.Values(o.F32(o.Dims(4), 2, 1, -3, 4), o.I64(0, 1, 3, 4), o.I64(0, 1, 1, 2, 3, 2), o.I64(1, 2, 2, 1))},
		{Op: "Unique", Name: "columns", Attrs: columns, In: o.Values(o.Shaped[int16](o.Dims(2, 3), 1, 1, 1, 5, -5, 5)),
			Want: o.Values(o.Shaped[int16](o.Dims(2, 2), 1, 1, -5, 5), nil, nil, o.I64(1, 2))},
		{Op: "Unique", Name: "strings", In: o.Values(tensor.Vector("b", "a", "b")), Want: o.Values(tensor.Vector("a", "b"), o.I64(1, 0))},
		{Op: "Unique", Name: "one element", In: o.Values(o.I64(7)), Want: o.Values(o.I64(7), o.I64(0), o.I64(0), o.I64(1))},
		{Op: "Unique", Name: "empty", In: o.Values(o.I64()), Want: o.Values(o.I64(), o.I64(), o.I64(), o.I64())},
	}
})
