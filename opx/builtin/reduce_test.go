package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	inf, nan, flat := math.Inf(1), math.NaN(), onnx.Attributes{"keepdims": 0}
	x, ints := o.F32(o.Dims(2, 2), 3, -4, 5, 12), o.Of(tensor.Int32, o.Dims(2, 2), 3, -4, 5, 12)
	rows := func(op, name string, in *tensor.Tensor, want ...float64) opxtest.Case {
		return opxtest.Case{Op: op, Name: name, Attrs: flat, In: o.Values(in, o.I64(-1)), Want: o.Values(o.Of(in.DType(), o.Dims(len(want)), want...))}
	}
	columns := func(op, name string, in *tensor.Tensor, want ...float64) opxtest.Case {
		return opxtest.Case{Op: op, Name: name, In: o.Values(in, o.I64(0)), Want: o.Values(o.Of(in.DType(), o.Dims(1, len(want)), want...))}
	}
	extremes := o.F32(o.Dims(4, 4), 1000, -inf, inf, nan, -inf, -inf, 0, 0, 1000, -inf, inf, 0, -inf, -inf, 1, 0)
	empty, truths := o.F32(o.Dims(2, 0)), o.Of(tensor.Bool, o.Dims(3, 2), 0, 0, 0, 1, 1, 1)
	ties := o.F32(o.Dims(3, 4), 1, 5, 5, 1, 2, nan, 9, nan, -inf, -inf, -inf, -inf)
	return []opxtest.Case{
		rows("ReduceSum", "", x, -1, 17), rows("ReduceProd", "", x, -12, 60), rows("ReduceMean", "", x, -0.5, 8.5),
		rows("ReduceMax", "", x, 3, 12), rows("ReduceMin", "", x, -4, 5), rows("ReduceL1", "", x, 7, 17),
		rows("ReduceL2", "", x, 5, 13), rows("ReduceSumSquare", "", x, 25, 169), columns("ReduceLogSum", "", x, math.Log(8), math.Log(8)),
		rows("ReduceMean", "integers truncate", ints, 0, 8), rows("ReduceL2", "integers", ints, 5, 13), columns("ReduceL1", "integers", ints, 8, 16),
		rows("ReduceMean", "sum beyond int32", o.Of(tensor.Int32, o.Dims(1, 2), 2e9, 1e9), 1.5e9),
		rows("ReduceMax", "bool", truths, 0, 1, 1), rows("ReduceMin", "bool", truths, 0, 0, 1),
		rows("ReduceSum", "float16 sums in float32", o.Of(tensor.Float16, o.Dims(1, 3), 2048, 1, 1), 2050),
		columns("ReduceLogSumExp", "extreme columns", extremes, 1000+math.Ln2, -inf, inf, nan),
		rows("ReduceLogSumExp", "extreme rows", o.F32(o.Dims(3, 2), -1000, -1000, -inf, -inf, inf, 1), math.Ln2-1000, -inf, inf),
		columns("ReduceMax", "NaN", extremes, 1000, -inf, inf, nan), rows("ReduceMin", "NaN", extremes, nan, -inf, -inf, -inf),
		rows("ReduceSum", "empty", empty, 0, 0), rows("ReduceProd", "empty", empty, 1, 1), rows("ReduceMean", "empty", empty, nan, nan),
		rows("ReduceMin", "empty", empty, inf, inf), rows("ReduceLogSumExp", "empty", empty, -inf, -inf), rows("ReduceLogSum", "empty", empty, -inf, -inf),
		rows("ReduceMin", "no bools", o.Of(tensor.Bool, o.Dims(1, 0)), 1), rows("ReduceMax", "no bytes", o.Of(tensor.Int8, o.Dims(1, 0)), -128),
		rows("ReduceMean", "no integers", o.Of(tensor.Int64, o.Dims(1, 0)), 0),
		{Op: "ReduceSum", Name: "all axes", In: o.Values(x), Want: o.Values(o.F32(o.Dims(1, 1), 16))},
		{Op: "ReduceMax", Name: "scalar", In: o.Values(o.F32(nil, 3)), Want: o.Values(o.F32(nil, 3))},
		{Op: "ReduceSumSquare", Name: "no axes", Attrs: onnx.Attributes{"noop_with_empty_axes": 1}, In: o.Values(x), Want: o.Values(o.F32(o.Dims(2, 2), 9, 16, 25, 144))},
		{Op: "ReduceSum", Name: "axes apart", Attrs: flat, In: o.Values(o.Ramp(tensor.Int64, 2, 2, 2), o.I64(2, 0)), Want: o.Values(o.I64(10, 18))},
		{Op: "ArgMax", Attrs: onnx.Attributes{"axis": 1, "keepdims": 0}, In: o.Values(ties), Want: o.Values(o.I64(1, 1, 0))},
		{Op: "ArgMin", Attrs: onnx.Attributes{"axis": -1, "keepdims": 0, "select_last_index": 1}, In: o.Values(ties), Want: o.Values(o.I64(3, 3, 3))},
		{Op: "ArgMin", Name: "columns", In: o.Values(o.Of(tensor.BFloat16, o.Dims(2, 2), 1, 4, 2, 3)), Want: o.Values(o.Shaped[int64](o.Dims(1, 2), 0, 1))},
	}
})
