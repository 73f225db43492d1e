package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
)

var _ = addFamily(func() []opxtest.Case {
	x := ramp(5, 6, 7)
	at := o.Reader(x)
	return []opxtest.Case{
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
	}
})
