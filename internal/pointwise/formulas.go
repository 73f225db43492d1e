package pointwise

import (
	"math"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/tensor"
)

var zero, one = expr.Const(0), expr.Const(1)

func number(x float32) *expr.Expr { return expr.Const(float64(x)) }

//go:noinline
func primitive(fn expr.Func) formula {
	return func(c call) *expr.Expr { return c.args[0].Apply(fn, c.args[1:]...) }
}

func swapped(fn expr.Func) formula {
	return func(c call) *expr.Expr { return c.args[1].Apply(fn, c.args[0]) }
}

func folded(fn expr.Func) formula {
	return func(c call) *expr.Expr {
		e := c.args[0]
		for _, arg := range c.args[1:] {
			e = e.Apply(fn, arg)
		}
		return e
	}
}

// roundedOnce computes a function of one float in float32 or wider.
func roundedOnce(of func(x *expr.Expr, op Op) *expr.Expr) formula {
	return func(c call) *expr.Expr {
		x := c.args[0].Cast(expr.WorkingType(c.dtype))
		return of(x, c.Op).Cast(c.dtype)
	}
}

func relu(c call) *expr.Expr       { return c.args[0].Max(zero) }
func reciprocal(c call) *expr.Expr { return one.Div(c.args[0]) }
func isNaN(c call) *expr.Expr      { return c.args[0].Apply(expr.NotEqual, c.args[0]) }
func where(c call) *expr.Expr      { return expr.Where(c.args[0], c.args[1], c.args[2]) }
func sum(c call) *expr.Expr        { return wideSum(c).Cast(c.dtype) }

func mean(c call) *expr.Expr {
	return wideSum(c).Div(expr.Const(float64(len(c.args)))).Cast(c.dtype)
}

// wideSum adds in float32 or wider, so that a partial sum of float16 cannot overflow.
func wideSum(c call) *expr.Expr {
	wide := make([]*expr.Expr, len(c.args))
	for i, arg := range c.args {
		wide[i] = arg.Cast(expr.WorkingType(c.dtype))
	}
	return folded(expr.Add)(call{args: wide})
}

func prelu(c call) *expr.Expr {
	x, slope := c.args[0], c.args[1]
	return expr.Where(x.Less(zero), x.Mul(slope), x)
}

// erf also takes integers, as the operator did before opset 13.
func erf(c call) *expr.Expr {
	if c.dtype.IsInteger() {
		return c.args[0].Cast(tensor.Float64).Apply(expr.Erf).Cast(c.dtype)
	}
	return c.args[0].Apply(expr.Erf)
}

func mod(c call) *expr.Expr {
	if c.Fmod {
		return primitive(expr.Rem)(c)
	}
	return primitive(expr.Mod)(c)
}

func shift(c call) *expr.Expr {
	if c.Left {
		return primitive(expr.ShiftLeft)(c)
	}
	return primitive(expr.ShiftRight)(c)
}

func clip(c call) *expr.Expr {
	x := c.args[0]
	if len(c.args) > 1 && c.args[1] != nil {
		x = x.Max(c.args[1])
	}
	if len(c.args) > 2 && c.args[2] != nil {
		x = x.Min(c.args[2])
	}
	return x
}

func isInf(c call) *expr.Expr {
	x, e := c.args[0], zero.Cast(tensor.Bool)
	if c.DetectPositive {
		e = x.Equal(expr.Const(math.Inf(1)))
	}
	if c.DetectNegative {
		e = e.Apply(expr.Or, x.Equal(expr.Const(math.Inf(-1))))
	}
	return e
}

// shrink keeps integers exact unless the bias has a fraction.
func shrink(c call) *expr.Expr {
	x, compared, bias := c.args[0], c.args[0], number(c.Bias)
	if c.dtype.IsInteger() {
		compared = x.Cast(tensor.Float64)
	}
	if float64(c.Bias) != math.Trunc(float64(c.Bias)) {
		x = compared
	}
	above := expr.Where(compared.Greater(number(c.Lambda)), x.Sub(bias), zero)
	return expr.Where(compared.Less(number(-c.Lambda)), x.Add(bias), above).Cast(c.dtype)
}

func elu(x *expr.Expr, op Op) *expr.Expr { return exponentialUnit(x, x.Min(zero), op) }

func selu(x *expr.Expr, op Op) *expr.Expr { return elu(x, op).Mul(number(op.Gamma)) }

// exponentialUnit is max(x, 0) + alpha*(exp(negative) - 1).
func exponentialUnit(x, negative *expr.Expr, op Op) *expr.Expr {
	below := negative.Apply(expr.Exp).Sub(one).Mul(number(op.Alpha))
	return x.Max(zero).Add(below)
}

// softplus is max(x, 0) + log(1+u), where u = exp(-|x|) cannot overflow.
func softplus(x *expr.Expr, _ Op) *expr.Expr {
	u := x.Min(x.Apply(expr.Neg)).Apply(expr.Exp)
	sum := u.Add(one)
	// This puts back what is lost of a small u in adding 1.
	correction := u.Sub(sum.Sub(one)).Div(sum)
	return x.Max(zero).Add(sum.Apply(expr.Log).Add(correction))
}
