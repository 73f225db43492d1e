package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x := ramp(5, 6, 7)
	return []opxtest.Case{
		{Op: "Shape", Attrs: onnx.Attributes{"start": 1}, In: o.Values(x), Want: o.Values(o.I64(6, 7))},
		{Op: "Size", In: o.Values(x), Want: o.Values(tensor.Scalar[int64](210))},
		{Op: "ConstantOfShape", Attrs: onnx.Attributes{"value": tensor.Vector[float32](2.5)}, In: o.Values(o.I64(9, 30)),
			Want: picked(o.Dims(9, 30), func([]int) float64 { return 2.5 })},
		{Op: "Range", In: o.Values(o.F32(nil, 0), o.F32(nil, 300), o.F32(nil, 1)), Want: o.Values(ramp(300))},
		{Op: "Range", Name: "down", In: o.Values(tensor.Scalar[int64](500), tensor.Scalar[int64](-1), tensor.Scalar[int64](-2)),
			Want: o.Values(o.Tabulate(tensor.Int64, o.Dims(251), func(i []int) float64 { return float64(500 - 2*i[0]) }))},
	}
})
