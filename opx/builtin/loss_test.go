package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const nll, entropy = "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"
	x, weights := o.F32(o.Dims(3, 2), -1, -2, math.Inf(-1), -4, -5, -6), o.F32(o.Dims(2), 1, 3)
	scores, quarter, rest := o.F32(o.Dims(1, 2, 2), 0, 5, math.Log(3), 5), math.Log(0.25), math.Log(0.75)
	return []opxtest.Case{
		{Op: nll, In: o.Values(x, o.I64(0, 1, 1)), Want: o.Values(o.F32(nil, 11.0/3))},
		{Op: nll, Name: "ignored", Attrs: onnx.Attributes{"ignore_index": -100}, In: o.Values(x, o.I64(0, -100, 1), weights), Want: o.Values(o.F32(nil, 19.0/4))},
		{Op: nll, Name: "sum", Attrs: onnx.Attributes{"reduction": "sum"}, In: o.Values(x, tensor.Vector[int32](1, 1, 0), weights), Want: o.Values(o.F32(nil, 23))},
		{Op: nll, Name: "no such class", In: o.Values(x, o.I64(0, 2, 1)), Err: "index 2"},
		{Op: entropy, Attrs: onnx.Attributes{"reduction": "none"}, In: o.Values(scores, o.Shaped[int64](o.Dims(1, 2), 1, 0)),
			Want: o.Values(o.F32(o.Dims(1, 2), -rest, math.Ln2), o.F32(o.Dims(1, 2, 2), quarter, -math.Ln2, rest, -math.Ln2))},
	}
})
