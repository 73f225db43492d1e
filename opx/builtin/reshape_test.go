package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	x := ramp(5, 6, 7)
	at := o.Reader(x)
	return []opxtest.Case{
		{Op: "Identity", In: o.Values(x), Want: o.Values(x)},
		{Op: "Identity", Name: "sequence", In: o.Values(tensor.Sequence{x, ramp(2)}), Want: o.Values(tensor.Sequence{x, ramp(2)})},
		{Op: "Reshape", In: o.Values(x, o.I64(7, -1, 3)), Want: o.Values(ramp(7, 10, 3))},
		{Op: "Reshape", Name: "zero keeps", In: o.Values(x, o.I64(0, 42)), Want: o.Values(ramp(5, 42))},
		{Op: "Reshape", Name: "empty", Attrs: onnx.Attributes{"allowzero": 1}, In: o.Values(ramp(0, 3), o.I64(5, 0)), Want: o.Values(ramp(5, 0))},
		{Op: "Reshape", Name: "wrong count", In: o.Values(x, o.I64(11, 3)), Err: "Reshape"},
		{Op: "Flatten", Attrs: onnx.Attributes{"axis": -1}, In: o.Values(x), Want: o.Values(ramp(30, 7))},
		{Op: "Squeeze", In: o.Values(ramp(1, 4, 1)), Want: o.Values(ramp(4))},
		{Op: "Squeeze", Name: "opset 11", Opset: 11, Attrs: onnx.Attributes{"axes": []int{2}}, In: o.Values(ramp(1, 4, 1)), Want: o.Values(ramp(1, 4))},
		{Op: "Squeeze", Name: "empty list of axes", In: o.Values(ramp(1, 4, 1), o.I64()), Want: o.Values(ramp(4))},
		{Op: "Unsqueeze", In: o.Values(x, o.I64(-1, 1)), Want: o.Values(ramp(5, 1, 6, 7, 1))},
		{Op: "Transpose", Attrs: onnx.Attributes{"perm": []int{2, 0, 1}}, In: o.Values(x),
			Want: picked(o.Dims(7, 5, 6), func(i []int) float64 { return at(i[1], i[2], i[0]) })},
		{Op: "Transpose", Name: "strings", In: o.Values(o.Shaped(o.Dims(2, 2), "a", "", "c", "a")), Want: o.Values(o.Shaped(o.Dims(2, 2), "a", "c", "", "a"))},
		{Op: "Expand", In: o.Values(ramp(3, 1), o.I64(2, 1, 40)), Want: picked(o.Dims(2, 3, 40), func(i []int) float64 { return float64(i[1]) })},
	}
})
