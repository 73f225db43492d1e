package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/pool"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tile"
)

func growPoolGradient(f formula, op *backward.Pool) {
	gradient, x, shape := f.wide(0), f.wide(1), f.OutShape(0)
	switch of := op.Of.(type) {
	case *ops.MaxPool:
		f.yield(0, f.unpooled(pool.Max, gradient, x, of.Window))
	case *ops.AveragePool:
		f.yield(0, f.unpooled(meanKind(of), gradient, nil, of.Window))
	case *ops.LpPool:
		f.yield(0, f.pNormGradient(gradient, x, of.P, of.Window))
	case *ops.LRN:
		f.yield(0, f.lrnGradient(gradient, x, of))
	case *ops.GlobalPool:
		whole := ops.Window{KernelShape: shape[2:]}
		switch of.Name {
		case "GlobalMaxPool":
			f.yield(0, f.unpooled(pool.Max, gradient, x, whole))
		case "GlobalAveragePool":
			f.yield(0, f.unpooled(pool.Mean, gradient, nil, whole))
		default:
			f.yield(0, f.pNormGradient(gradient, x, of.P, whole))
		}
	}
}

// unpooled is the gradient of [formula.pooled]. Only a maximum needs x.
func (f formula) unpooled(kind pool.Kind, gradient, x *tile.Tensor, w ops.Window) *tile.Tensor {
	shape := f.OutShape(0)
	axes, global := poolAxes(w, shape)
	if !global {
		return pool.Gradient(f.Graph, kind, gradient, x, shape, axes)
	}
	pixels := intmath.Product(shape[2:])
	switch kind {
	case pool.Sum:
		return gradient.Broadcast(shape...)
	case pool.Max:
		first := reduce.Arg(f.Graph, reduce.Search{}, f.Graph.Reshape(x, shape[0], shape[1], pixels), 2)
		positions := f.Graph.Reshape(f.counting(pixels), slices.Concat([]int{1, 1}, shape[2:])...)
		chosen := expr.Where(expr.Arg(0).Equal(expr.Arg(1)), expr.Arg(2), expr.Const(0))
		return elementwise.Map(f.Graph, chosen, positions, f.Graph.Reshape(first, gradient.Shape()...), gradient)
	}
	return f.with(pointwise.Div, gradient, float64(pixels)).Broadcast(shape...)
}

// pNormGradient gives nothing to a window of zeros, as PyTorch does.
func (f formula) pNormGradient(gradient, x *tile.Tensor, p int, w ops.Window) *tile.Tensor {
	slope := f.of(pointwise.Sign, x)
	if p > 1 {
		norm := f.pNorm(x, p, func(terms *tile.Tensor) *tile.Tensor { return f.pooled(pool.Sum, reduce.Sum, terms, w) })
		zero, exponent := expr.Const(0), expr.Const(float64(p-1))
		gradient = elementwise.Map(f.Graph, expr.Where(expr.Arg(1).Equal(zero), zero, expr.Arg(0).Div(expr.Arg(1).Apply(expr.Pow, exponent))), gradient, norm)
		slope = elementwise.Map(f.Graph, expr.Arg(0).Mul(expr.Arg(1).Apply(expr.Abs).Apply(expr.Pow, exponent)), slope, x)
	}
	return f.of(pointwise.Mul, slope, f.unpooled(pool.Sum, gradient, nil, w))
}

// lrnGradient sums over the windows that hold each channel, which reach as far before it as its own does after.
func (f formula) lrnGradient(gradient, x *tile.Tensor, op *ops.LRN) *tile.Tensor {
	sums := f.channelSums(f.of(pointwise.Mul, x, x), (op.Size-1)/2, op.Size/2)
	base, power := lrnTerms(op)
	direct := elementwise.Map(f.Graph, expr.Arg(0).Div(power), gradient, sums)
	throughSums := f.channelSums(elementwise.Map(f.Graph, expr.Arg(0).Mul(expr.Arg(2)).Div(base), direct, sums, x), op.Size/2, (op.Size-1)/2)
	factor := expr.Const(2 * float64(op.Alpha) * float64(op.Beta) / float64(op.Size))
	return elementwise.Map(f.Graph, expr.Arg(0).Sub(expr.Arg(1).Mul(expr.Arg(2)).Mul(factor)), direct, x, throughSums)
}
