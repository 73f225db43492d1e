package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(onDeviceAndViaFallback(func(viaFallback bool) []opxtest.Case {
	yes, no := tensor.Scalar(true), tensor.Scalar(false)
	body := bodyMaker(viaFallback)
	branches := func(then, otherwise *tensor.Tensor) map[string]func(*onnx.Builder) {
		gives := func(t *tensor.Tensor) func(*onnx.Builder) {
			return bodyOf(0, viaFallback, func(b *onnx.Builder, _ []string) []string { return []string{b.Initializer("given", t)} })
		}
		return map[string]func(*onnx.Builder){"then_branch": gives(then), "else_branch": gives(otherwise)}
	}
	pair := o.Ramp(tensor.Float32, 3, 2)
	return []opxtest.Case{
		{Op: "If", Name: "then", Bodies: branches(vector(1, 2), vector(3, 4)), In: o.Values(yes), Want: o.Values(vector(1, 2))},
		{Op: "If", Name: "else", Bodies: branches(vector(1, 2), vector(3, 4)), In: o.Values(tensor.Vector(false)), Want: o.Values(vector(3, 4))},
		{Op: "If", Name: "shapes differ", Bodies: branches(pair, vector()), In: o.Values(no), Want: o.Values(vector())},
		{Op: "If", Name: "strings", Bodies: branches(tensor.Vector("a"), tensor.Vector("b")), In: o.Values(no), Want: o.Values(tensor.Vector("b"))},
		{Op: "If", Name: "types differ", Bodies: branches(vector(1), o.I64(1)), In: o.Values(no), Err: "types float32 and int64"},
		{Op: "If", Name: "two conditions", Bodies: branches(pair, pair), In: o.Values(tensor.Vector(true, false)), Err: "must be a scalar"},
		{Op: "ai.graphcore.Call", In: o.Values(vector(5, 7), vector(1, 2)), Want: o.Values(vector(4, 5), vector(1, 2)),
			Bodies: body("callee", 2, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Sub", nil, in...), in[1]} })},
	}
}))
