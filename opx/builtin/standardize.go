package builtin

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tilelib/pool"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerShapeKeeping(func(f formula, op *ops.InstanceNormalization) {
		f.yield(0, f.groupNorm(f.wide(0), &forms.GroupNorm{Epsilon: op.Epsilon}))
	})
	registerShapeKeeping(func(f formula, op *ops.GroupNormalization) {
		f.yield(0, f.groupNorm(f.stashed(op.StashType), &forms.GroupNorm{Groups: op.Groups, Epsilon: op.Epsilon}))
	})
	registerShapeKeeping(func(f formula, op *forms.GroupNorm) { f.yield(0, f.groupNorm(f.wide(0), op)) })
	registerShapeKeeping(growLpNormalization)
	registerShapeKeeping(growMeanVarianceNormalization)
	registerShapeKeeping(growLRN)
}

// groupNorm takes its scale and bias from the node's second and third inputs.
func (f formula) groupNorm(x *tile.Tensor, op *forms.GroupNorm) *tile.Tensor {
	groups := cmp.Or(op.Groups, x.Dim(1))
	if images := nn.ImagesOf(f.Graph, x); images.CanFuse() {
		return images.GroupNorm(groups, op.Activation, nn.Norm{
			Scale: f.as(x.DType(), f.In(1)), Bias: f.as(x.DType(), f.In(2)), Epsilon: op.Epsilon, Overwrite: f.mayOverwrite(x),
		})
	}
	grouped := func(t *tile.Tensor) *tile.Tensor {
		return f.Graph.Reshape(t, slices.Concat([]int{t.Dim(0), groups, t.Dim(1) / groups}, t.Shape()[2:])...)
	}
	scale, bias := grouped(f.perChannel(1, x)), grouped(f.perChannel(2, x))
	x = grouped(x)
	mean, variance := f.moments(x, axisRange(2, x.Rank()))
	y := f.standardized(x, mean, f.of(pointwise.Mul, scale, f.inverseRoot(variance, op.Epsilon)), bias)
	if op.Activation.Name != "" {
		elementwise.MapInto(f.Graph, y, op.Activation.Expr(y.DType(), expr.Arg(0)), y)
	}
	return y
}

func growLpNormalization(f formula, op *ops.LpNormalization) {
	x, order := f.wide(0), reduce.L2
	if op.P == 1 {
		order = reduce.L1
	}
	norm := f.over(order, x, nonNegative(op.Axis, x.Rank()))
	f.yield(0, f.of(pointwise.Div, x, f.of(pointwise.Where, f.with(pointwise.Equal, norm, 0), f.Scalar(x.DType(), 1), norm)))
}

func growMeanVarianceNormalization(f formula, op *ops.MeanVarianceNormalization) {
	const epsilon = 1e-9
	x := f.wide(0)
	axes, _ := infer.Axes(op.Axes, x.Rank()) // Infer has checked them
	if len(axes) == 0 {
		axes = axisRange(0, x.Rank())
	}
	mean, variance := f.moments(x, axes)
	f.yield(0, f.standardized(x, mean, f.of(pointwise.Reciprocal, f.with(pointwise.Add, f.of(pointwise.Sqrt, variance), epsilon)), nil))
}

// growLRN pools along the channels, with the positions of an image in their place.
func growLRN(f formula, op *ops.LRN) {
	x := f.wide(0)
	batch, channels := x.Dim(0), x.Dim(1)
	squares := f.Graph.Reshape(f.of(pointwise.Mul, x, x), batch, channels, x.Len()/batch/channels).MoveDim(1, 2)
	window := pool.Axis{Kernel: op.Size, Stride: 1, Dilation: 1, PadBefore: (op.Size - 1) / 2, PadAfter: op.Size / 2, Output: channels}
	sums := f.Graph.Reshape(pool.Apply(f.Graph, pool.Sum, squares, []pool.Axis{window}).MoveDim(2, 1), x.Shape()...)

	base := expr.Arg(1).Mul(expr.Const(float64(op.Alpha) / float64(op.Size))).Add(expr.Const(float64(op.Bias)))
	power := base.Apply(expr.Pow, expr.Const(float64(op.Beta)))
	if op.Alpha >= 0 && op.Bias > 0 {
		// A positive base can take the vectorised functions.
		power = base.Apply(expr.Log).Mul(expr.Const(float64(op.Beta))).Apply(expr.Exp)
	}
	f.yield(0, elementwise.Map(f.Graph, expr.Arg(0).Div(power), x, sums))
}
