package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// An operator may read one tensor twice.
var _ = addGradientFamily(func() (cases []opxtest.Case) {
	for op, attrs := range map[string]onnx.Attributes{
		"Mul": nil, "Sub": nil, "Max": nil, "MatMul": nil, "PRelu": nil, "RMSNormalization": nil,
		"Gemm": {"transA": 1}, "Concat": {"axis": -1}, "Einsum": {"equation": "ij,ji->i"},
	} {
		cases = append(cases, calling(op, "of one tensor twice", "", func(b *onnx.Builder, in []string) string {
			return b.Node(op, attrs, in[0], in[0])
		}, floats(1, 3, 3)))
	}
	return append(cases, calling("Attention", "of one tensor thrice", "", func(b *onnx.Builder, in []string) string {
		return b.Node("Attention", onnx.Attributes{"is_causal": 1}, in[0], in[0], in[0])
	}, floats(1, 2, 2, 3, 4)))
})

// Positions and conditions carry no gradient, and need none. Codes stand for floats, and would.
var _ = addGradientFamily(func() []opxtest.Case {
	x, toFloats := floats(1, 4, 3), onnx.Attributes{"to": int(tensor.Float32)}
	greatest := func(b *onnx.Builder, x string) string { return b.Node("ArgMax", onnx.Attributes{"axis": 1}, x) }
	return []opxtest.Case{
		calling("GatherElements", "at an ArgMax", "", func(b *onnx.Builder, in []string) string {
			return b.Node("GatherElements", onnx.Attributes{"axis": 1}, in[0], greatest(b, in[0]))
		}, x),
		calling("Where", "on a Hardmax", "", func(b *onnx.Builder, in []string) string {
			return b.Node("Where", nil, b.Node("Less", nil, in[0], b.Node("Hardmax", nil, in[0])), in[0], b.Node("Sin", nil, in[0]))
		}, x),
		calling("Cast", "of an ArgMax alone", "(ArgMax): it has no gradient", func(b *onnx.Builder, in []string) string {
			return b.Node("Mul", nil, b.Node("Cast", toFloats, greatest(b, in[0])), in[1])
		}, x, floats(2, 3)),
		calling("Add", "of a quantised branch", "(QuantizeLinear): it has no gradient", func(b *onnx.Builder, in []string) string {
			scale := b.Initializer("scale", tensor.Scalar[float32](0.01))
			return b.Node("Add", nil, in[0], b.Node("DequantizeLinear", nil, b.Node("QuantizeLinear", nil, in[0], scale), scale))
		}, x),
	}
})

// PyTorch exports its attention with a guard for the queries that see no key. A CastLike keeps it from being recognised as a whole.
var _ = addGradientFamily(func() (cases []opxtest.Case) {
	inf := math.Inf(1)
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		guarded := func(b *onnx.Builder, in []string) string {
			mask, zero := b.Initializer("mask", o.Of(dtype, o.Dims(2, 3), 0, -inf, 0, -inf, -inf, -inf)), b.Initializer("zero", o.Of(dtype, nil, 0))
			weights := b.Node("Softmax", nil, b.Node("Add", nil, b.Node("MatMul", nil, in[0], in[1]), b.Node("CastLike", nil, mask, in[0])))
			return b.Node("MatMul", nil, b.Node("Where", nil, b.Node("IsNaN", nil, weights), b.Node("CastLike", nil, zero, in[0]), weights), in[2])
		}
		cases = append(cases, calling("Softmax", "of a hidden row of "+dtype.String(), "", guarded, o.Random(1, dtype, 2, 2, 4), o.Random(2, dtype, 4, 3), o.Random(3, dtype, 3, 5)))
	}
	recognised := func(b *onnx.Builder, in []string) string {
		mask := b.Initializer("mask", o.F32(o.Dims(2, 3), 0, -inf, 0, -inf, -inf, -inf))
		weights := b.Node("Softmax", nil, b.Node("Add", nil, b.Node("MatMul", nil, in[0], in[1]), mask))
		return b.Node("MatMul", nil, b.Node("Where", nil, b.Node("IsNaN", nil, weights), b.Initializer("zero", tensor.Scalar[float32](0)), weights), in[2])
	}
	return append(cases, calling("Softmax", "of a hidden row in an attention", "", recognised, floats(1, 2, 2, 4), floats(2, 4, 3), floats(3, 3, 5)))
})
