package pointwise

import (
	"math"

	"github.com/inlay/inlay/internal/expr"
)

// A derivative gives the gradient of each input, or nil for one that has none.
// What it reads stays in memory until the backward pass, so it prefers y, which the next layer mostly keeps anyway.
type derivative func(p *point) []*expr.Expr

// A point is where a derivative is taken.
type point struct {
	Op
	// g is the gradient of the output y, and x is the first of the args, which have nil for an omitted input.
	g, y, x *expr.Expr
	args    []*expr.Expr
}

// HasGradient is false for a function whose derivative is zero wherever it exists, and for one of bools or integers.
func (f *Function) HasGradient() bool { return f.gradient != nil }

// Gradients returns those of the arguments, in the shape of the output y, whose gradient is g.
// They use only functions that are rows of the table under their own names.
func (op Op) Gradients(g, y *expr.Expr, args []*expr.Expr) []*expr.Expr {
	return op.Function().gradient(&point{op, g, y, args[0], args})
}

// A unary is the derivative of a function of one input.
type unary func(p *point) *expr.Expr

//go:noinline
func only(gradient unary) derivative {
	return func(p *point) []*expr.Expr { return []*expr.Expr{gradient(p)} }
}

var half = expr.Const(0.5)

//go:noinline
func square(x *expr.Expr) *expr.Expr { return x.Mul(x) }

//go:noinline
func atMost(x, bound *expr.Expr) *expr.Expr { return x.Apply(expr.LessOrEqual, bound) }

//go:noinline
func onlyIf(condition, g *expr.Expr) *expr.Expr { return expr.Where(condition, g, zero) }

//go:noinline
func unless(condition, g *expr.Expr) *expr.Expr { return expr.Where(condition, zero, g) }

func acosGradient(p *point) *expr.Expr  { return asinGradient(p).Apply(expr.Neg) }
func acoshGradient(p *point) *expr.Expr { return p.g.Div(square(p.x).Sub(one).Apply(expr.Sqrt)) }
func asinGradient(p *point) *expr.Expr  { return p.g.Div(one.Sub(square(p.x)).Apply(expr.Sqrt)) }
func asinhGradient(p *point) *expr.Expr { return p.g.Div(square(p.x).Add(one).Apply(expr.Sqrt)) }
func atanGradient(p *point) *expr.Expr  { return p.g.Div(square(p.x).Add(one)) }
func atanhGradient(p *point) *expr.Expr { return p.g.Div(one.Sub(square(p.x))) }
func cosGradient(p *point) *expr.Expr   { return p.g.Mul(p.x.Apply(expr.Sin)).Apply(expr.Neg) }
func coshGradient(p *point) *expr.Expr  { return p.g.Mul(p.x.Apply(expr.Sinh)) }
func expGradient(p *point) *expr.Expr   { return p.g.Mul(p.y) }
func logGradient(p *point) *expr.Expr   { return p.g.Div(p.x) }
func sinGradient(p *point) *expr.Expr   { return p.g.Mul(p.x.Apply(expr.Cos)) }
func sinhGradient(p *point) *expr.Expr  { return p.g.Mul(p.x.Apply(expr.Cosh)) }
func sqrtGradient(p *point) *expr.Expr  { return p.g.Mul(half).Div(p.y) }
func tanGradient(p *point) *expr.Expr   { return p.g.Mul(square(p.y).Add(one)) }
func negGradient(p *point) *expr.Expr   { return p.g.Apply(expr.Neg) }
func reluGradient(p *point) *expr.Expr  { return unless(atMost(p.y, zero), p.g) }

// absGradient chooses, since Sign is not vectorised.
func absGradient(p *point) *expr.Expr {
	return expr.Where(p.x.Less(zero), negGradient(p), unless(p.x.Equal(zero), p.g))
}

func reciprocalGradient(p *point) *expr.Expr { return negGradient(p).Mul(square(p.y)) }

func erfGradient(p *point) *expr.Expr {
	return p.g.Mul(square(p.x).Apply(expr.Neg).Apply(expr.Exp).Mul(expr.Const(2 / math.SqrtPi)))
}

func shrinkGradient(p *point) *expr.Expr {
	return onlyIf(p.x.Apply(expr.Abs).Greater(number(p.Lambda)), p.g)
}

// eluGradient reads x, since y + alpha cancels where the unit saturates, and alpha may be negative.
func eluGradient(p *point) *expr.Expr {
	return expr.Where(p.x.Greater(zero), p.g, p.g.Mul(p.x.Apply(expr.Exp).Mul(number(p.Alpha))))
}

func seluGradient(p *point) *expr.Expr { return eluGradient(p).Mul(number(p.Gamma)) }

func celuGradient(p *point) *expr.Expr {
	return p.g.Mul(p.x.Min(zero).Div(number(p.Alpha)).Apply(expr.Exp))
}

func geluGradient(p *point) *expr.Expr {
	if p.Approximate {
		// The function is x * sigmoid(linear*x + cubic*x³).
		const linear = 2 * math.Sqrt2 / math.SqrtPi
		const cubic = 0.044715 * linear
		squared := square(p.x)
		odd := func(cubic float64) *expr.Expr { return squared.Mul(expr.Const(cubic)).Add(expr.Const(linear)).Mul(p.x) }
		return gatedGradient(p, odd(cubic), odd(3*cubic))
	}
	below := p.x.Mul(expr.Const(1 / math.Sqrt2)).Apply(expr.Erf).Mul(half).Add(half)
	density := square(p.x).Mul(expr.Const(-0.5)).Apply(expr.Exp).Mul(expr.Const(1 / (math.Sqrt2 * math.SqrtPi)))
	return p.g.Mul(below.Add(p.x.Mul(density)))
}

// gatedGradient is that of x * sigmoid(u), given u and x times its derivative.
func gatedGradient(p *point, u, growth *expr.Expr) *expr.Expr {
	gate := u.Apply(expr.Sigmoid)
	return p.g.Mul(gate.Mul(one.Sub(gate).Mul(growth).Add(one)))
}

func swishGradient(p *point) *expr.Expr {
	u := p.x
	if p.Alpha != 1 {
		u = u.Mul(number(p.Alpha))
	}
	return gatedGradient(p, u, u)
}

func hardSigmoidGradient(p *point) *expr.Expr {
	return onlyIf(p.y.Greater(zero).Apply(expr.And, p.y.Less(one)), p.g.Mul(number(p.Alpha)))
}

func hardSwishGradient(p *point) *expr.Expr {
	bent := p.g.Mul(p.x.Mul(expr.Const(1.0 / 3)).Add(half))
	return unless(atMost(p.x, expr.Const(-3)), expr.Where(p.x.Less(expr.Const(3)), bent, p.g))
}

func leakyReluGradient(p *point) *expr.Expr {
	signed := p.y
	if p.Alpha < 0 {
		signed = p.x
	}
	return expr.Where(signed.Greater(zero), p.g, p.g.Mul(number(p.Alpha)))
}

func mishGradient(p *point) *expr.Expr {
	gate := softplus(p.x, p.Op).Apply(expr.Tanh)
	return p.g.Mul(gate.Add(one.Sub(square(gate)).Mul(p.x).Mul(p.x.Apply(expr.Sigmoid))))
}

func sigmoidGradient(p *point) *expr.Expr  { return p.g.Mul(one.Sub(p.y).Mul(p.y)) }
func softplusGradient(p *point) *expr.Expr { return p.g.Mul(p.x.Apply(expr.Sigmoid)) }
func softsignGradient(p *point) *expr.Expr { return p.g.Div(square(p.x.Apply(expr.Abs).Add(one))) }
func tanhGradient(p *point) *expr.Expr     { return p.g.Mul(one.Sub(square(p.y))) }

func sumGradients(p *point) []*expr.Expr { return forEach(p, p.g) }

func meanGradients(p *point) []*expr.Expr {
	return forEach(p, p.g.Div(expr.Const(float64(len(p.args)))))
}

func forEach(p *point, gradient *expr.Expr) []*expr.Expr {
	gradients := make([]*expr.Expr, len(p.args))
	for i := range gradients {
		gradients[i] = gradient
	}
	return gradients
}

func subGradients(p *point) []*expr.Expr { return []*expr.Expr{p.g, negGradient(p)} }
func mulGradients(p *point) []*expr.Expr { return []*expr.Expr{p.g.Mul(p.args[1]), p.g.Mul(p.x)} }

func divGradients(p *point) []*expr.Expr {
	return []*expr.Expr{p.g.Div(p.args[1]), negGradient(p).Mul(p.y.Div(p.args[1]))}
}

func modGradients(p *point) []*expr.Expr {
	return []*expr.Expr{p.g, p.g.Mul(p.y.Sub(p.x).Div(p.args[1]).Apply(expr.Round))}
}

// powGradients are 0, and not NaN, for the base of x⁰ and for the exponent of 0 to a power that is not negative.
func powGradients(p *point) []*expr.Expr {
	exponent := p.args[1]
	lowered := unless(exponent.Equal(zero), exponent.Sub(one))
	isFlat := p.x.Equal(zero).Apply(expr.And, atMost(zero, exponent))
	return []*expr.Expr{p.g.Mul(p.x.Apply(expr.Pow, lowered).Mul(exponent)), p.g.Mul(unless(isFlat, p.y.Mul(p.x.Apply(expr.Log))))}
}

func preluGradients(p *point) []*expr.Expr {
	return []*expr.Expr{expr.Where(p.x.Greater(zero), p.g, p.g.Mul(p.args[1])), p.g.Mul(p.x.Min(zero))}
}

func maxGradients(p *point) []*expr.Expr { return extremeGradients(p, expr.Max) }
func minGradients(p *point) []*expr.Expr { return extremeGradients(p, expr.Min) }

// extremeGradients shares the gradient evenly among the inputs that tie.
// It does not read y, which inputs that are computed again may miss by a rounding.
func extremeGradients(p *point, choose expr.Func) []*expr.Expr {
	extreme := p.x
	for _, x := range p.args[1:] {
		extreme = extreme.Apply(choose, x)
	}
	gradients, ties := make([]*expr.Expr, len(p.args)), zero
	for _, x := range p.args {
		ties = ties.Add(onlyIf(x.Equal(extreme), one))
	}
	share := p.g.Div(ties)
	for i, x := range p.args {
		gradients[i] = onlyIf(x.Equal(extreme), share)
	}
	return gradients
}

func whereGradients(p *point) []*expr.Expr {
	return []*expr.Expr{nil, onlyIf(p.x, p.g), unless(p.x, p.g)}
}

// clipGradients follow PyTorch's clamp, which passes the gradient on at a bound. With both bounds they
// follow its ReLU6 and Hardtanh, which do not, and so need only y.
func clipGradients(p *point) []*expr.Expr {
	args := append(p.args[:len(p.args):len(p.args)], nil, nil)
	low, high := args[1], args[2]
	switch {
	case low != nil && high != nil:
		isLow, isHigh := atMost(p.y, low), atMost(high, p.y)
		below := unless(isHigh, p.g)
		return []*expr.Expr{unless(isLow, below), onlyIf(isLow, below), onlyIf(isHigh, p.g)}
	case low != nil:
		return []*expr.Expr{unless(p.x.Less(low), p.g), onlyIf(p.x.Less(low), p.g)}
	case high != nil:
		return []*expr.Expr{unless(high.Less(p.x), p.g), nil, onlyIf(high.Less(p.x), p.g)}
	}
	return []*expr.Expr{p.g}
}
