package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x := o.Ramp(tensor.Float32, 2, 3)
	twice := func(dtype tensor.DType, reduction string, want ...float64) opxtest.Case {
		return opxtest.Case{
			Op: "ScatterElements", Name: reduction + " " + dtype.String(), Attrs: onnx.Attributes{"axis": 1, "reduction": reduction},
			In:   o.Values(o.Ramp(dtype, 2, 3), o.Shaped[int32](o.Dims(1, 3), 2, -1, 1), o.Of(dtype, o.Dims(1, 3), 5, 3, 0)),
			Want: o.Values(o.Of(dtype, o.Dims(2, 3), append(want, 3, 4, 5)...)),
		}
	}
	return []opxtest.Case{
		twice(tensor.Float32, "none", 0, 0, 3), twice(tensor.Float16, "add", 0, 1, 10), twice(tensor.Int64, "mul", 0, 0, 30),
		twice(tensor.BFloat16, "max", 0, 1, 5), twice(tensor.Uint8, "min", 0, 0, 2), twice(tensor.Bool, "mul", 0, 0, 1),
		{Op: "Scatter", Opset: 10, In: o.Values(x, o.Shaped[int64](o.Dims(1, 2), 1, 0), o.F32(o.Dims(1, 2), 8, 9)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 9, 2, 8, 4, 5))},
		{Op: "ScatterElements", Name: "no indices", In: o.Values(x, o.Shaped[int64](o.Dims(0, 3)), o.F32(o.Dims(0, 3))), Want: o.Values(x)},
		{Op: "ScatterElements", Name: "bad index", In: o.Values(x, o.Shaped[int64](o.Dims(1, 1), 2), o.F32(o.Dims(1, 1), 1)), Err: "index 2 is out of range for an axis of size 2"},
		{Op: "ScatterElements", Name: "no data", In: o.Values(o.I64(), o.I64(0), o.I64(1)), Err: "every index is out of range"},
		{Op: "ScatterND", Name: "rows", Attrs: onnx.Attributes{"reduction": "add"},
			In: o.Values(x, o.Shaped[int64](o.Dims(2, 1), 1, -1), o.Ramp(tensor.Float32, 2, 3)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 1, 2, 6, 9, 12))},
		{Op: "ScatterND", Name: "one point", In: o.Values(x, o.I64(1, 0), o.F32(nil, 9)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 1, 2, 9, 4, 5))},
		{Op: "ScatterND", Name: "strings", In: o.Values(tensor.Vector("a", "b"), o.I64(1), tensor.Scalar("c")), Want: o.Values(tensor.Vector("a", "c"))},
		{Op: "ScatterND", Name: "sum of strings", Attrs: onnx.Attributes{"reduction": "add"}, In: o.Values(tensor.Vector("a"), o.I64(0), tensor.Scalar("c")), Err: "has type string"},
		{Op: "ScatterND", Name: "misshapen updates", In: o.Values(x, o.I64(1), o.F32(o.Dims(2), 8, 9)), Err: "updates has shape"},
	}
})
