package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	type a = onnx.Attributes
	const m = microsoftDomain
	pair := func(x, y float64) *tensor.Tensor { return o.F32(o.Dims(2), x, y) }
	token := func(x, y float64) *tensor.Tensor { return o.F32(o.Dims(1, 1, 2), x, y) }
	matrix := func(values ...float64) *tensor.Tensor { return o.F32(o.Dims(2, 2), values...) }
	ids := func(values ...int32) *tensor.Tensor { return o.Shaped(o.Dims(1, 2), values...) }
	gelu, exact := o.Values(pair(0.8413447, -0.0455003)), a{"epsilon": 0.0}
	half := func(shape []int, values ...float64) *tensor.Tensor { return o.Of(tensor.Float16, shape, values...) }
	large, codes := half(o.Dims(1, 1, 2), 6e4, -6e4), o.Shaped[uint8](o.Dims(1, 2, 1), 10, 12)
	plainCodes := o.Values(codes, o.Shaped[uint8](o.Dims(1, 3), 0, 0, 2), o.F32(o.Dims(3), 0, 0, 0), tensor.Scalar[float32](1), tensor.Scalar[float32](1))
	return []opxtest.Case{
		{Op: microsoftDomain + "Attention", Attrs: onnx.Attributes{"num_heads": 1, "unidirectional": 1},
			In:   o.Values(o.F32(o.Dims(1, 2, 1), 1, 2), o.F32(o.Dims(1, 3), 0, 5, 2), o.F32(o.Dims(3), 0, 1, 1), nil, o.F32(o.Dims(2, 1, 1, 1, 1), 4, 7)),
			Want: o.Values(o.F32(o.Dims(1, 2, 1), 5, 5), o.F32(o.Dims(2, 1, 1, 3, 1), 4, 6, 11, 7, 3, 5))},
		{Op: m + "QAttention", Name: "scales by column and a past", Attrs: a{"num_heads": 1, "unidirectional": 1},
			In: o.Values(codes, o.Shaped[int8](o.Dims(1, 3), 1, 7, -1), o.F32(o.Dims(3), 0, 1, 1), tensor.Scalar[float32](0.5), o.F32(o.Dims(3), 3, 1, -1), nil,
				tensor.Scalar[uint8](8), tensor.Vector[int8](1, 2, 1), o.F32(o.Dims(2, 1, 1, 1, 1), 4, 7)),
			Want: o.Values(o.F32(o.Dims(1, 2, 1), 5, 5), o.F32(o.Dims(2, 1, 1, 3, 1), 4, 6, 11, 7, 3, 5))},
		{Op: m + "QAttention", Name: "masked", Attrs: a{"num_heads": 1}, In: append(plainCodes, tensor.Vector[int32](1)), Want: o.Values(o.F32(o.Dims(1, 2, 1), 20, 20))},
		{Op: m + "QAttention", Name: "rotary", Attrs: a{"num_heads": 1, "do_rotary": 1}, In: plainCodes, Err: "do_rotary"},
		{Op: m + "FusedMatMul", Name: "beyond float16 until scaled", Attrs: a{"alpha": 0x1p-26}, In: o.Values(half(o.Dims(1, 1), 0x1p14), half(o.Dims(1, 1), 0x1p13)), Want: o.Values(half(o.Dims(1, 1), 2))},
		{Op: m + "SkipLayerNormalization", Name: "sum beyond float16", In: o.Values(large, large, half(o.Dims(2), 2, 3)), Want: o.Values(half(o.Dims(1, 1, 2), 2, -3))},
		{Op: m + "SkipSimplifiedLayerNormalization", Name: "sum beyond float16", In: o.Values(large, large, half(o.Dims(2), 2, 3)),
			Want: o.Values(half(o.Dims(1, 1, 2), 2, -3), nil, nil, half(o.Dims(1, 1, 2), math.Inf(1), math.Inf(-1)))},
		{Op: m + "Gelu", In: o.Values(pair(1, -2)), Want: gelu},
		{Op: m + "BiasGelu", In: o.Values(pair(0, 1), pair(1, -3)), Want: gelu},
		{Op: m + "FastGelu", In: o.Values(pair(0, 1), pair(1, -3)), Want: o.Values(pair(0.841192, -0.0454023))},
		{Op: m + "QuickGelu", In: o.Values(pair(1, 0)), Want: o.Values(pair(1/(1+math.Exp(-1.702)), 0))},
		{Op: "SimplifiedLayerNormalization", Attrs: exact, In: o.Values(token(1, -7), pair(5, 10)), Want: o.Values(token(1, -14))},
		{Op: "SimplifiedLayerNormalization", Name: "statistics", In: o.Values(token(1, -7), pair(5, 10)), Want: o.Values(nil, nil), Err: "statistics are not supported"},
		{Op: m + "SkipLayerNormalization", In: o.Values(token(1, 2), token(0, 4), pair(2, 3), pair(10, 20), pair(1, 1)), Want: o.Values(token(8, 23), nil, nil, token(2, 7))},
		{Op: m + "SkipSimplifiedLayerNormalization", In: o.Values(token(1, 2), token(-1, 4), pair(5, 10), pair(1, 1)), Want: o.Values(token(1, 14), nil, nil, token(1, 7))},
		{Op: m + "EmbedLayerNormalization", In: o.Values(ids(1, 0), ids(0, 1), matrix(1, 2, 3, 4), matrix(10, 0, 0, 10), matrix(0, 0, 100, 100), pair(1, 2), pair(0, 1), ids(1, 0)),
			Want: o.Values(o.F32(o.Dims(1, 2, 2), 1, -1, -1, 3), tensor.Vector[int32](1), o.F32(o.Dims(1, 2, 2), 13, 4, 101, 112))},
		{Op: m + "FusedMatMul", Attrs: a{"alpha": 2.0, "transB": 1}, In: o.Values(matrix(1, 2, 3, 4), matrix(1, 1, 0, 1)), Want: o.Values(matrix(6, 4, 14, 8))},
		{Op: m + "FusedMatMul", Name: "batch second", Attrs: a{"transBatchA": 1}, In: o.Values(o.Ramp(tensor.Float32, 2, 3, 1), o.F32(o.Dims(1, 1), 1)),
			Want: o.Values(o.F32(o.Dims(3, 2, 1), 0, 3, 1, 4, 2, 5))},
		{Op: m + "FusedGemm", Attrs: a{"activation": "LeakyRelu", "activation_alpha": 0.5}, In: o.Values(matrix(1, 2, 3, 4), matrix(1, 0, 0, 1), pair(-2, 0)), Want: o.Values(matrix(-0.5, 2, 1, 4))},
		{Op: m + "FusedGemm", Name: "unknown activation", Attrs: a{"activation": "Sin"}, In: o.Values(matrix(1, 2, 3, 4), matrix(1, 0, 0, 1)), Err: `activation "Sin" is not supported`},
		{Op: m + "FusedConv", Attrs: a{"activation": "Clip", "activation_params": []float32{0, 6}},
			In: o.Values(token(1, 2), o.F32(o.Dims(1, 1, 1), 2), o.F32(o.Dims(1), 1), token(1, 3)), Want: o.Values(token(4, 6))},
	}
})
