package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	row := gradientCase
	fractions, positive, signed := vector(-0.9, -0.4, 0.1, 0.6), vector(1.1, 1.7, 4, 30), vector(-3.5, -1.2, -0.3, 0.2, 0.9, 2.5, 6)
	for op, x := range map[string]*tensor.Tensor{
		"Acos": fractions, "Asin": fractions, "Atanh": fractions, "Acosh": positive, "Log": positive, "Sqrt": positive, "Exp": signed, "Sinh": signed, "Cosh": signed,
	} {
		cases = append(cases, row(op, "within its domain", nil, x))
	}
	for _, op := range []string{"Celu", "Elu", "Selu", "LeakyRelu", "Swish", "ThresholdedRelu", "HardSigmoid"} {
		cases = append(cases, row(op, "alpha", onnx.Attributes{"alpha": 0.7}, signed), row(op, "negative alpha", onnx.Attributes{"alpha": -1.5}, signed))
	}
	bases, scalar := o.F32(o.Dims(2, 1), 0.5, 3), tensor.Scalar[float32]
	return append(cases,
		row("Gelu", "tanh form", onnx.Attributes{"approximate": "tanh"}, signed),
		row("Where", "broadcast", nil, o.Random(1, tensor.Bool, 3, 1, 4), floats(2, 5, 1), floats(3, 4)),
		row("Pow", "broadcast", nil, bases, signed),
		row("Pow", "exponent of another type", nil, positive, tensor.Scalar(-0.5)),
		row("Pow", "whole exponents", nil, signed, o.I64(0, 1, 2, 3, -1, -2, 1)),
		row("Mod", "broadcast", onnx.Attributes{"fmod": 1}, signed, o.F32(o.Dims(2, 1), 0.8, -1.7)),
		row("Max", "three", nil, floats(1, 4, 3), floats(2, 3), floats(3, 4, 1)),
		row("PRelu", "channels", nil, floats(1, 2, 3, 4), floats(2, 3, 1)),
		row("Clip", "both bounds", nil, signed, scalar(-1), scalar(2)),
		row("Clip", "only min", nil, signed, scalar(0.5)),
		row("Clip", "no bounds", nil, signed),
		row("Cast", "wider", onnx.Attributes{"to": int(tensor.Float64)}, signed),
		row("Cast", "from float16", onnx.Attributes{"to": int(tensor.Float32)}, o.Random(1, tensor.Float16, 5)),
		row("CastLike", "wider", nil, signed, tensor.Scalar(1.0)),
	)
})
