package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() { registerFormula(growOptimizer) }

// optimizerFormulas is one of ONNX's optimizers.
type optimizerFormulas struct {
	// rate and share read R and T in float64. The share is the factor of the gradient in the first moment.
	rate, share *expr.Expr
	// These read the tensor, its gradient, the rate, the share and the moments. next reads the new moments.
	moments []*expr.Expr
	next    *expr.Expr
}

func newOptimizerFormulas(op *ops.Optimizer) optimizerFormulas {
	number := func(x float32) *expr.Expr { return expr.Const(float64(x)) }
	one, alpha, beta, epsilon := expr.Const(1), number(op.Alpha), number(op.Beta), number(op.Epsilon)
	r, t := expr.Arg(0).Cast(tensor.Float64), expr.Arg(1).Cast(tensor.Float64)
	isLater := t.Greater(expr.Const(0))
	x, rate, share, first, second := expr.Arg(0), expr.Arg(2), expr.Arg(3), expr.Arg(4), expr.Arg(5)
	g := x.Mul(number(op.NormCoefficient)).Add(expr.Arg(1))

	f := optimizerFormulas{rate: r, share: one, moments: []*expr.Expr{alpha.Mul(first).Add(share.Mul(g))}}
	switch op.Name {
	case "Adagrad":
		f.rate = r.Div(t.Mul(number(op.DecayFactor)).Add(one))
		f.moments[0] = first.Add(g.Mul(g))
		f.next = x.Sub(rate.Mul(g).Div(first.Apply(expr.Sqrt).Add(epsilon)))
	case "Adam":
		correction := func(decay *expr.Expr) *expr.Expr { return one.Sub(decay.Cast(tensor.Float64).Apply(expr.Pow, t)) }
		f.rate = expr.Where(isLater, r.Mul(correction(beta).Apply(expr.Sqrt)).Div(correction(alpha)), r)
		f.share = expr.Const(1 - float64(op.Alpha))
		f.moments = append(f.moments, beta.Mul(second).Add(g.Mul(g).Mul(expr.Const(1-float64(op.Beta)))))
		moved := x.Sub(rate.Mul(first).Div(second.Apply(expr.Sqrt).Add(epsilon)))
		f.next = moved.Mul(expr.Const(1 - float64(op.NormCoefficientPost)))
	case "Momentum":
		f.share = expr.Where(isLater, beta.Cast(tensor.Float64), one)
		direction := first
		if op.Nesterov {
			direction = g.Add(alpha.Mul(first))
		}
		f.next = x.Sub(rate.Mul(direction))
	}
	return f
}

func growOptimizer(f formula, op *ops.Optimizer) {
	g, formulas := f.Graph, newOptimizerFormulas(op)
	r, t := g.Reshape(f.In(0)), g.Reshape(f.In(1))
	count := (len(f.InInfo) - 2) / (2 + op.Moments())
	for i := range count {
		x := f.In(2 + i)
		rate, share := elementwise.Map(g, formulas.rate.Cast(x.DType()), r, t), elementwise.Map(g, formulas.share.Cast(x.DType()), r, t)
		// A formula has the shape of the operands that it is given, so each moment's is given no other moment.
		common := []*tile.Tensor{x, f.In(2 + count + i), rate, share}
		var moments []*tile.Tensor
		for m, moment := range formulas.moments {
			operands := append(append(common, make([]*tile.Tensor, m)...), f.In(2+(2+m)*count+i))
			moments = append(moments, elementwise.Map(g, moment, operands...))
			f.yield((1+m)*count+i, moments[m])
		}
		f.yield(i, elementwise.Map(g, formulas.next, append(common, moments...)...))
	}
}
