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
	}, celuGradient)
	Elu  = activation("Elu", alpha(1), elu, eluGradient)
	Gelu = activation("Gelu", geluAttributes, func(x *expr.Expr, op Op) *expr.Expr {
		if op.Approximate {
			return x.Apply(expr.GeluTanh)
		}
		return x.Apply(expr.Gelu)
	}, geluGradient)
	HardSigmoid = activation("HardSigmoid", alphaAndBeta(0.2, 0.5), func(x *expr.Expr, op Op) *expr.Expr {
		return x.Mul(number(op.Alpha)).Add(number(op.Beta)).Clamp(0, 1)
	}, hardSigmoidGradient)
	HardSwish = activation("HardSwish", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.HardSwish) }, hardSwishGradient)
	LeakyRelu = activation("LeakyRelu", alpha(0.01), func(x *expr.Expr, op Op) *expr.Expr {
		leaked := x.Mul(number(op.Alpha))
		if op.Alpha > 0 && op.Alpha <= 1 {
			return x.Max(leaked)
		}
		return expr.Where(x.Less(zero), leaked, x)
	}, leakyReluGradient)
	Mish     = activation("Mish", nil, func(x *expr.Expr, op Op) *expr.Expr { return x.Mul(softplus(x, op).Apply(expr.Tanh)) }, mishGradient)
	Sigmoid  = activation("Sigmoid", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.Sigmoid) }, sigmoidGradient)
	Softplus = activation("Softplus", nil, softplus, softplusGradient)
	Softsign = activation("Softsign", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Div(x.Apply(expr.Abs).Add(one)) }, softsignGradient)
	Swish    = activation("Swish", alpha(1), func(x *expr.Expr, op Op) *expr.Expr {
		if op.Alpha == 1 {
			return x.Apply(expr.SiLU)
		}
		return x.Mul(x.Mul(number(op.Alpha)).Apply(expr.Sigmoid))
	}, swishGradient)
	Tanh            = activation("Tanh", nil, func(x *expr.Expr, _ Op) *expr.Expr { return x.Apply(expr.Tanh) }, tanhGradient)
	ThresholdedRelu = activation("ThresholdedRelu", alpha(1), func(x *expr.Expr, op Op) *expr.Expr {
		return expr.Where(x.Greater(number(op.Alpha)), x, zero)
	}, func(p *point) *expr.Expr { return onlyIf(p.x.Greater(number(p.Alpha)), p.g) })
)

// Other functions of one input.
var (
	Acos       = define(Function{Name: "Acos", inputs: 1, types: infer.Floats, expr: primitive(expr.Acos), gradient: only(acosGradient)})
	Acosh      = define(Function{Name: "Acosh", inputs: 1, types: infer.Floats, expr: primitive(expr.Acosh), gradient: only(acoshGradient)})
	Asin       = define(Function{Name: "Asin", inputs: 1, types: infer.Floats, expr: primitive(expr.Asin), gradient: only(asinGradient)})
	Asinh      = define(Function{Name: "Asinh", inputs: 1, types: infer.Floats, expr: primitive(expr.Asinh), gradient: only(asinhGradient)})
	Atan       = define(Function{Name: "Atan", inputs: 1, types: infer.Floats, expr: primitive(expr.Atan), gradient: only(atanGradient)})
	Atanh      = define(Function{Name: "Atanh", inputs: 1, types: infer.Floats, expr: primitive(expr.Atanh), gradient: only(atanhGradient)})
	Ceil       = define(Function{Name: "Ceil", inputs: 1, types: infer.Floats, expr: primitive(expr.Ceil)})
	Cos        = define(Function{Name: "Cos", inputs: 1, types: infer.Floats, expr: primitive(expr.Cos), gradient: only(cosGradient)})
	Cosh       = define(Function{Name: "Cosh", inputs: 1, types: infer.Floats, expr: primitive(expr.Cosh), gradient: only(coshGradient)})
	Exp        = define(Function{Name: "Exp", inputs: 1, types: infer.Floats, expr: primitive(expr.Exp), gradient: only(expGradient)})
	Floor      = define(Function{Name: "Floor", inputs: 1, types: infer.Floats, expr: primitive(expr.Floor)})
	Log        = define(Function{Name: "Log", inputs: 1, types: infer.Floats, expr: primitive(expr.Log), gradient: only(logGradient)})
	Round      = define(Function{Name: "Round", inputs: 1, types: infer.Floats, expr: primitive(expr.Round)})
	Sin        = define(Function{Name: "Sin", inputs: 1, types: infer.Floats, expr: primitive(expr.Sin), gradient: only(sinGradient)})
	Sinh       = define(Function{Name: "Sinh", inputs: 1, types: infer.Floats, expr: primitive(expr.Sinh), gradient: only(sinhGradient)})
	Sqrt       = define(Function{Name: "Sqrt", inputs: 1, types: infer.Floats, expr: primitive(expr.Sqrt), gradient: only(sqrtGradient)})
	Tan        = define(Function{Name: "Tan", inputs: 1, types: infer.Floats, expr: primitive(expr.Tan), gradient: only(tanGradient)})
	Abs        = define(Function{Name: "Abs", inputs: 1, types: infer.Numbers, expr: primitive(expr.Abs), gradient: only(absGradient)})
	Sign       = define(Function{Name: "Sign", inputs: 1, types: infer.Numbers, expr: primitive(expr.Sign)})
	Neg        = define(Function{Name: "Neg", inputs: 1, types: infer.Floats | infer.Signed, expr: primitive(expr.Neg), gradient: only(negGradient)})
	Not        = define(Function{Name: "Not", inputs: 1, types: infer.Bool, expr: primitive(expr.Not)})
	BitwiseNot = define(Function{Name: "BitwiseNot", inputs: 1, types: infer.Integers, expr: primitive(expr.Not)})
	Relu       = define(Function{Name: "Relu", inputs: 1, types: infer.Floats | infer.Signed, expr: relu, gradient: only(reluGradient)})
	Reciprocal = define(Function{Name: "Reciprocal", inputs: 1, types: infer.Floats, expr: reciprocal, gradient: only(reciprocalGradient)})
	Erf        = define(Function{Name: "Erf", inputs: 1, types: infer.Numbers, expr: erf, gradient: only(erfGradient)})
	Selu       = define(Function{Name: "Selu", inputs: 1, types: infer.Floats, attributes: seluAttributes, expr: roundedOnce(selu), gradient: only(seluGradient)})
	Shrink     = define(Function{Name: "Shrink", inputs: 1, types: infer.Numbers, attributes: shrinkAttributes, expr: shrink, gradient: only(shrinkGradient)})
	IsNaN      = define(Function{Name: "IsNaN", inputs: 1, types: infer.Floats | infer.Float8s, predicate: true, expr: isNaN})
	IsInf      = define(Function{Name: "IsInf", inputs: 1, types: infer.Floats | infer.Float8s, predicate: true, attributes: isInfAttributes, expr: isInf})
)

// Functions of several inputs.
var (
	Add   = define(Function{Name: "Add", inputs: 2, types: infer.Numbers, expr: primitive(expr.Add), gradient: sumGradients})
	Sub   = define(Function{Name: "Sub", inputs: 2, types: infer.Numbers, expr: primitive(expr.Sub), gradient: subGradients})
	Mul   = define(Function{Name: "Mul", inputs: 2, types: infer.Numbers, expr: primitive(expr.Mul), gradient: mulGradients})
	Div   = define(Function{Name: "Div", inputs: 2, types: infer.Numbers, expr: primitive(expr.Div), gradient: divGradients})
	Mod   = define(Function{Name: "Mod", inputs: 2, types: infer.Numbers, attributes: modAttributes, rule: modRule, expr: mod, gradient: modGradients})
	Pow   = define(Function{Name: "Pow", inputs: 2, types: infer.Floats | infer.Indexes, rule: powRule, expr: primitive(expr.Pow), gradient: powGradients})
	PRelu = define(Function{Name: "PRelu", inputs: 2, types: infer.WideNumbers, rule: preluRule, expr: prelu, gradient: preluGradients})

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

	Sum   = define(Function{Name: "Sum", inputs: opdef.Many, types: infer.Floats, expr: sum, gradient: sumGradients})
	Mean  = define(Function{Name: "Mean", inputs: opdef.Many, types: infer.Floats, expr: mean, gradient: meanGradients})
	Min   = define(Function{Name: "Min", inputs: opdef.Many, types: infer.Numbers, expr: folded(expr.Min), gradient: minGradients})
	Max   = define(Function{Name: "Max", inputs: opdef.Many, types: infer.Numbers, expr: folded(expr.Max), gradient: maxGradients})
	Where = define(Function{Name: "Where", inputs: 3, types: infer.AllTypes, rule: whereRule, expr: where, gradient: whereGradients})
	Clip  = define(Function{Name: "Clip", inputs: 3, optional: 2, types: infer.Numbers, rule: clipRule, expr: clip, gradient: clipGradients})
)

// activation defines a fusable function of one float.
//
//go:noinline
func activation(name string, attributes func(*opdef.Attributes, *Op), of func(x *expr.Expr, op Op) *expr.Expr, gradient unary) *Function {
	return define(Function{Name: name, inputs: 1, types: infer.Floats, attributes: attributes, fusable: true, expr: roundedOnce(of), gradient: only(gradient)})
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
