package pointwise

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/tensor"
)

// Activations. Max and Min stand for Where if they can, since they are vectorised.
var (
	Celu = activation("Celu", alpha(1), func(x *expr.Expr, op Op) *expr.Expr {
		return exponentialUnit(x, x.Min(zero).Div(number(op.Alpha)), op)
	})
	Elu  = activation("Elu", alpha(1), elu)
	Gelu = activation("Gelu", geluAttributes, func(x *expr.Expr, op Op) *expr.Expr {
		if op.Approximate {
			return x.Apply(expr.GeluTanh)
		}
		return x.Apply(expr.Gelu)
	})
	HardSigmoid = activation("HardSigmoid", alphaAndBeta(0.2, 0.5), func(x *expr.Expr, op Op) *expr.Expr {
		return x.Mul(number(op.Alpha)).Add(number(op.Beta)).Clamp(0, 1)
	})
	HardSwish = activation("HardSwish", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.HardSwish) })
	LeakyRelu = activation("LeakyRelu", alpha(0.01), func(x *expr.Expr, op Op) *expr.Expr {
		leaked := x.Mul(number(op.Alpha))
		if op.Alpha > 0 && op.Alpha <= 1 {
			return x.Max(leaked)
		}
		return expr.Where(x.Less(zero), leaked, x)
	})
	Mish     = activation("Mish", nil, func(x *expr.Expr, op Op) *expr.Expr { return x.Mul(softplus(x, op).Apply(expr.Tanh)) })
	Sigmoid  = activation("Sigmoid", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.Sigmoid) })
	Softplus = activation("Softplus", nil, softplus)
	Softsign = activation("Softsign", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Div(x.Apply(expr.Abs).Add(one)) })
	Swish    = activation("Swish", alpha(1), func(x *expr.Expr, op Op) *expr.Expr {
		if op.Alpha == 1 {
			return x.Apply(expr.SiLU)
		}
		return x.Mul(x.Mul(number(op.Alpha)).Apply(expr.Sigmoid))
	})
	Tanh            = activation("Tanh", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.Tanh) })
	ThresholdedRelu = activation("ThresholdedRelu", alpha(1), func(x *expr.Expr, op Op) *expr.Expr {
		return expr.Where(x.Greater(number(op.Alpha)), x, zero)
	})
)

// Other functions of one input.
var (
	Acos       = define(Function{Name: "Acos", inputs: 1, types: infer.Floats, expr: primitive(expr.Acos)})
	Acosh      = define(Function{Name: "Acosh", inputs: 1, types: infer.Floats, expr: primitive(expr.Acosh)})
	Asin       = define(Function{Name: "Asin", inputs: 1, types: infer.Floats, expr: primitive(expr.Asin)})
	Asinh      = define(Function{Name: "Asinh", inputs: 1, types: infer.Floats, expr: primitive(expr.Asinh)})
	Atan       = define(Function{Name: "Atan", inputs: 1, types: infer.Floats, expr: primitive(expr.Atan)})
	Atanh      = define(Function{Name: "Atanh", inputs: 1, types: infer.Floats, expr: primitive(expr.Atanh)})
	Ceil       = define(Function{Name: "Ceil", inputs: 1, types: infer.Floats, expr: primitive(expr.Ceil)})
	Cos        = define(Function{Name: "Cos", inputs: 1, types: infer.Floats, expr: primitive(expr.Cos)})
	Cosh       = define(Function{Name: "Cosh", inputs: 1, types: infer.Floats, expr: primitive(expr.Cosh)})
	Exp        = define(Function{Name: "Exp", inputs: 1, types: infer.Floats, expr: primitive(expr.Exp)})
	Floor      = define(Function{Name: "Floor", inputs: 1, types: infer.Floats, expr: primitive(expr.Floor)})
	Log        = define(Function{Name: "Log", inputs: 1, types: infer.Floats, expr: primitive(expr.Log)})
	Round      = define(Function{Name: "Round", inputs: 1, types: infer.Floats, expr: primitive(expr.Round)})
	Sin        = define(Function{Name: "Sin", inputs: 1, types: infer.Floats, expr: primitive(expr.Sin)})
	Sinh       = define(Function{Name: "Sinh", inputs: 1, types: infer.Floats, expr: primitive(expr.Sinh)})
	Sqrt       = define(Function{Name: "Sqrt", inputs: 1, types: infer.Floats, expr: primitive(expr.Sqrt)})
	Tan        = define(Function{Name: "Tan", inputs: 1, types: infer.Floats, expr: primitive(expr.Tan)})
	Abs        = define(Function{Name: "Abs", inputs: 1, types: infer.Numbers, expr: primitive(expr.Abs)})
	Sign       = define(Function{Name: "Sign", inputs: 1, types: infer.Numbers, expr: primitive(expr.Sign)})
	Neg        = define(Function{Name: "Neg", inputs: 1, types: infer.Floats | infer.Signed, expr: primitive(expr.Neg)})
	Not        = define(Function{Name: "Not", inputs: 1, types: infer.Bool, expr: primitive(expr.Not)})
	BitwiseNot = define(Function{Name: "BitwiseNot", inputs: 1, types: infer.Integers, expr: primitive(expr.Not)})
	Relu       = define(Function{Name: "Relu", inputs: 1, types: infer.Floats | infer.Signed, expr: relu})
	Reciprocal = define(Function{Name: "Reciprocal", inputs: 1, types: infer.Floats, expr: reciprocal})
	Erf        = define(Function{Name: "Erf", inputs: 1, types: infer.Numbers, expr: erf})
	Selu       = define(Function{Name: "Selu", inputs: 1, types: infer.Floats, attributes: seluAttributes, expr: roundedOnce(selu)})
	Shrink     = define(Function{Name: "Shrink", inputs: 1, types: infer.Numbers, attributes: shrinkAttributes, expr: shrink})
	IsNaN      = define(Function{Name: "IsNaN", inputs: 1, types: infer.Floats | infer.Float8s, predicate: true, expr: isNaN})
	IsInf      = define(Function{Name: "IsInf", inputs: 1, types: infer.Floats | infer.Float8s, predicate: true, attributes: isInfAttributes, expr: isInf})
)

// Functions of several inputs.
var (
	Add   = define(Function{Name: "Add", inputs: 2, types: infer.Numbers, expr: primitive(expr.Add)})
	Sub   = define(Function{Name: "Sub", inputs: 2, types: infer.Numbers, expr: primitive(expr.Sub)})
	Mul   = define(Function{Name: "Mul", inputs: 2, types: infer.Numbers, expr: primitive(expr.Mul)})
	Div   = define(Function{Name: "Div", inputs: 2, types: infer.Numbers, expr: primitive(expr.Div)})
	Mod   = define(Function{Name: "Mod", inputs: 2, types: infer.Numbers, attributes: modAttributes, rule: modRule, expr: mod})
	Pow   = define(Function{Name: "Pow", inputs: 2, types: infer.Floats | infer.Indexes, rule: powRule, expr: primitive(expr.Pow)})
	PRelu = define(Function{Name: "PRelu", inputs: 2, types: infer.WideNumbers, rule: preluRule, expr: prelu})

	Equal          = define(Function{Name: "Equal", inputs: 2, types: infer.Numbers | infer.Bool | 1<<tensor.String, predicate: true, expr: primitive(expr.Equal)})
	Less           = define(Function{Name: "Less", inputs: 2, types: infer.Numbers, predicate: true, expr: primitive(expr.Less)})
	LessOrEqual    = define(Function{Name: "LessOrEqual", inputs: 2, types: infer.Numbers, predicate: true, expr: primitive(expr.LessOrEqual)})
	Greater        = define(Function{Name: "Greater", inputs: 2, types: infer.Numbers, predicate: true, expr: swapped(expr.Less)})
	GreaterOrEqual = define(Function{Name: "GreaterOrEqual", inputs: 2, types: infer.Numbers, predicate: true, expr: swapped(expr.LessOrEqual)})

	And        = define(Function{Name: "And", inputs: 2, types: infer.Bool, expr: primitive(expr.And)})
	Or         = define(Function{Name: "Or", inputs: 2, types: infer.Bool, expr: primitive(expr.Or)})
	Xor        = define(Function{Name: "Xor", inputs: 2, types: infer.Bool, expr: primitive(expr.Xor)})
	BitwiseAnd = define(Function{Name: "BitwiseAnd", inputs: 2, types: infer.Integers, expr: primitive(expr.And)})
	BitwiseOr  = define(Function{Name: "BitwiseOr", inputs: 2, types: infer.Integers, expr: primitive(expr.Or)})
	BitwiseXor = define(Function{Name: "BitwiseXor", inputs: 2, types: infer.Integers, expr: primitive(expr.Xor)})
	BitShift   = define(Function{Name: "BitShift", inputs: 2, types: infer.Unsigned, attributes: shiftAttributes, expr: shift})

	Sum   = define(Function{Name: "Sum", inputs: opdef.Many, types: infer.Floats, expr: sum})
	Mean  = define(Function{Name: "Mean", inputs: opdef.Many, types: infer.Floats, expr: mean})
	Min   = define(Function{Name: "Min", inputs: opdef.Many, types: infer.Numbers, expr: folded(expr.Min)})
	Max   = define(Function{Name: "Max", inputs: opdef.Many, types: infer.Numbers, expr: folded(expr.Max)})
	Where = define(Function{Name: "Where", inputs: 3, types: infer.AllTypes, rule: whereRule, expr: where})
	Clip  = define(Function{Name: "Clip", inputs: 3, optional: 2, types: infer.Numbers, rule: clipRule, expr: clip})
)

// activation defines a fusable function of one float.
//
//go:noinline
func activation(name string, attributes func(*opdef.Attributes, *Op), of func(x *expr.Expr, op Op) *expr.Expr) *Function {
	return define(Function{Name: name, inputs: 1, types: infer.Floats, attributes: attributes, fusable: true, expr: roundedOnce(of)})
}

func alpha(otherwise float32) func(*opdef.Attributes, *Op) {
	return func(a *opdef.Attributes, op *Op) { op.Alpha = a.Float("alpha", otherwise) }
}

func alphaAndBeta(alpha, beta float32) func(*opdef.Attributes, *Op) {
	return func(a *opdef.Attributes, op *Op) { op.Alpha, op.Beta = a.Float("alpha", alpha), a.Float("beta", beta) }
}

func geluAttributes(a *opdef.Attributes, op *Op) {
	op.Approximate = a.Choice("approximate", "none", "tanh") == "tanh"
}

func seluAttributes(a *opdef.Attributes, op *Op) {
	op.Alpha, op.Gamma = a.Float("alpha", 1.6732631921768188), a.Float("gamma", 1.0507010221481323)
}

func shrinkAttributes(a *opdef.Attributes, op *Op) {
	op.Bias, op.Lambda = a.Float("bias", 0), a.Float("lambd", 0.5)
}

func isInfAttributes(a *opdef.Attributes, op *Op) {
	op.DetectNegative, op.DetectPositive = a.Bool("detect_negative", true), a.Bool("detect_positive", true)
}

func modAttributes(a *opdef.Attributes, op *Op) { op.Fmod = a.Bool("fmod", false) }

func shiftAttributes(a *opdef.Attributes, op *Op) {
	a.Require("direction")
	op.Left = a.Choice("direction", "LEFT", "RIGHT") == "LEFT"
}
