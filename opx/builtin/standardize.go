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
	scale, bias := f.inGroups(f.perChannel(1, x), groups), f.inGroups(f.perChannel(2, x), groups)
	x = f.inGroups(x, groups)
	mean, variance := f.moments(x, axisRange(2, x.Rank()))
	y := f.standardized(x, mean, f.of(pointwise.Mul, scale, f.inverseRoot(variance, op.Epsilon)), bias)
	if op.Activation.Name != "" {
		elementwise.MapInto(f.Graph, y, op.Activation.Expr(y.DType(), expr.Arg(0)), y)
	}
	return y
}

// inGroups splits the axis of channels in two.
func (f formula) inGroups(t *tile.Tensor, groups int) *tile.Tensor {
	return f.Graph.Reshape(t, slices.Concat([]int{t.Dim(0), groups, t.Dim(1) / groups}, t.Shape()[2:])...)
}

func growLpNormalization(f formula, op *ops.LpNormalization) {
	x := f.wide(0)
	f.yield(0, f.of(pointwise.Div, x, f.lpDivisor(x, op)))
}

// lpDivisor is the norm, or 1 where that is 0.
func (f formula) lpDivisor(x *tile.Tensor, op *ops.LpNormalization) *tile.Tensor {
	order := reduce.L2
	if op.P == 1 {
		order = reduce.L1
	}
	norm := f.over(order, x, nonNegative(op.Axis, x.Rank()))
	return f.of(pointwise.Where, f.with(pointwise.Equal, norm, 0), f.Scalar(x.DType(), 1), norm)
}

// deviationEpsilon is what MeanVarianceNormalization adds to the standard deviation.
const deviationEpsilon = 1e-9

func growMeanVarianceNormalization(f formula, op *ops.MeanVarianceNormalization) {
	x := f.wide(0)
	mean, variance := f.moments(x, standardizedAxes(op, x.Rank()))
	f.yield(0, f.standardized(x, mean, f.of(pointwise.Reciprocal, f.with(pointwise.Add, f.of(pointwise.Sqrt, variance), deviationEpsilon)), nil))
}

func standardizedAxes(op *ops.MeanVarianceNormalization, rank int) []int {
	if len(op.Axes) == 0 {
		return axisRange(0, rank)
	}
	axes, _ := infer.Axes(op.Axes, rank) // Infer has checked them
	return axes
}

func growLRN(f formula, op *ops.LRN) {
	x := f.wide(0)
	_, power := lrnTerms(op)
	f.yield(0, elementwise.Map(f.Graph, expr.Arg(0).Div(power), x, f.channelSums(f.of(pointwise.Mul, x, x), (op.Size-1)/2, op.Size/2)))
}

// channelSums adds to each channel some before it and some after. It pools them, with the positions of an image in their place.
func (f formula) channelSums(x *tile.Tensor, before, after int) *tile.Tensor {
	batch, channels := x.Dim(0), x.Dim(1)
	lines := f.Graph.Reshape(x, batch, channels, x.Len()/batch/channels).MoveDim(1, 2)
	window := pool.Axis{Kernel: before + 1 + after, Stride: 1, Dilation: 1, PadBefore: before, PadAfter: after, Output: channels}
	return f.Graph.Reshape(pool.Apply(f.Graph, pool.Sum, lines, []pool.Axis{window}).MoveDim(2, 1), x.Shape()...)
}

// lrnTerms returns what an LRN divides by, and the base of that power. Their second argument is the sums of squares.
func lrnTerms(op *ops.LRN) (base, power *expr.Expr) {
	base = expr.Arg(1).Mul(expr.Const(float64(op.Alpha) / float64(op.Size))).Add(expr.Const(float64(op.Bias)))
	if op.Alpha >= 0 && op.Bias > 0 {
		// A positive base can take the vectorised functions.
		return base, base.Apply(expr.Log).Mul(expr.Const(float64(op.Beta))).Apply(expr.Exp)
	}
	return base, base.Apply(expr.Pow, expr.Const(float64(op.Beta)))
}
