package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x, first, last := o.F32(o.Dims(2, 3), 1, 2, 3, 4, 5, 6), tensor.Scalar[int32](0), tensor.Scalar[int64](-1)
	backwards, least := onnx.Attributes{"exclusive": 1, "reverse": 1}, onnx.Attributes{"largest": 0, "axis": 0}
	odd := o.F32(o.Dims(6), 0, math.NaN(), math.Copysign(0, -1), math.Inf(1), -2, 0)
	return []opxtest.Case{
		{Op: "CumSum", In: o.Values(x, first), Want: o.Values(o.F32(o.Dims(2, 3), 1, 2, 3, 5, 7, 9))},
		{Op: "CumSum", Name: "exclusive and reversed", Attrs: backwards, In: o.Values(x, last), Want: o.Values(o.F32(o.Dims(2, 3), 5, 3, 0, 11, 6, 0))},
		{Op: "CumSum", Name: "float16 sums in float32", In: o.Values(o.Of(tensor.Float16, o.Dims(3), 2048, 1, 1), first), Want: o.Values(o.Of(tensor.Float16, o.Dims(3), 2048, 2048, 2050))},
		{Op: "CumSum", Name: "bad axis", In: o.Values(x, tensor.Scalar[int64](2)), Err: "axis 2 is out of range"},
		{Op: "CumProd", In: o.Values(o.I64(2, -3, 4), last), Want: o.Values(o.I64(2, -6, -24))},
		{Op: "CumProd", Name: "exclusive and reversed", Attrs: backwards, In: o.Values(x, last), Want: o.Values(o.F32(o.Dims(2, 3), 6, 3, 1, 30, 6, 1))},
		{Op: "TopK", In: o.Values(x, o.I64(2)), Want: o.Values(o.F32(o.Dims(2, 2), 3, 2, 6, 5), o.Shaped[int64](o.Dims(2, 2), 2, 1, 2, 1))},
		{Op: "TopK", Name: "NaN and zeros", In: o.Values(odd, o.I64(5)), Want: o.Values(o.F32(o.Dims(5), math.NaN(), math.Inf(1), 0, 0, 0), o.I64(1, 3, 0, 2, 5))},
		{Op: "TopK", Name: "least", Attrs: least, In: o.Values(o.Shaped[int8](o.Dims(3, 2), 5, -1, -7, -1, 0, -1), o.I64(2)),
			Want: o.Values(o.Shaped[int8](o.Dims(2, 2), -7, -1, 0, -1), o.Shaped[int64](o.Dims(2, 2), 1, 0, 2, 1))},
		{Op: "TopK", Name: "uint64", In: o.Values(tensor.Vector[uint64](1, math.MaxUint64), o.I64(1)), Want: o.Values(tensor.Vector[uint64](math.MaxUint64), o.I64(1))},
		{Op: "TopK", Name: "opset 1", Opset: 1, Attrs: onnx.Attributes{"k": 1}, In: o.Values(o.Of(tensor.Float16, o.Dims(2), -3, -2)), Want: o.Values(o.Of(tensor.Float16, o.Dims(1), -2), o.I64(1))},
		{Op: "TopK", Name: "none", In: o.Values(x, o.I64(0)), Want: o.Values(o.F32(o.Dims(2, 0)), o.Shaped[int64](o.Dims(2, 0)))},
		{Op: "TopK", Name: "too many", In: o.Values(x, o.I64(4)), Want: o.Values(nil, nil), Err: "k is 4, but axis 1 has size 3"},
	}
})
