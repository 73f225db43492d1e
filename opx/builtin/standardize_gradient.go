package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// This file has the gradients of the norms that take their statistics from each sample.

// layerNormGradient serves RMSNormalization too, which is not centered.
func (d fusedGradient) layerNormGradient(op *ops.LayerNormalization, centered bool) {
	x := d.stashed(op.StashType)
	if d.InType(1) == tensor.Float64 {
		x = d.as(tensor.Float64, x)
	}
	axis, n := nonNegative(op.Axis, x.Rank()), nn.Norm{Scale: d.as(x.DType(), d.In(1)), Epsilon: op.Epsilon}
	var dx, dscale *tile.Tensor
	if g := d.gradient(0, x.DType()); g != nil {
		dx, dscale = d.normGradient(g, x, axis, n, centered)
		d.giveSum(1, dscale)
		d.giveSum(2, g)
	}
	dmean, dinvStd := d.gradient(1, x.DType()), d.gradient(2, x.DType())
	if x.Len() > 0 && (dmean != nil || dinvStd != nil) {
		dx = d.plus(d.statisticsGradient(dmean, dinvStd, x, axis, op.Epsilon), dx)
	}
	d.give(0, dx)
}

// statisticsGradient takes the gradients of a layer norm's further outputs, either of which may be nil, back to x.
func (f formula) statisticsGradient(dmean, dinvStd, x *tile.Tensor, axis int, epsilon float32) *tile.Tensor {
	mean, variance := f.moments(x, axisRange(axis, x.Rank()))
	sum := dmean
	if dinvStd != nil {
		slope := f.of(pointwise.Mul, dinvStd, f.with(pointwise.Pow, f.inverseRoot(variance, epsilon), 3))
		sum = f.standardized(x, mean, f.of(pointwise.Neg, slope), dmean)
	}
	return f.with(pointwise.Div, sum, float64(x.Len()/mean.Len())).Broadcast(x.Shape()...)
}

// normGradient is [nn.Rows.NormGradient] for rows of any length, type and layout.
func (f formula) normGradient(g, x *tile.Tensor, axis int, n nn.Norm, centered bool) (dx, dscale *tile.Tensor) {
	if rows := nn.RowsOf(f.Graph, x, axis, x.Rank()); rows.CanFuse() {
		return rows.NormGradient(g, n, centered)
	}
	return f.normGradientInSteps(g, x, axisRange(axis, x.Rank()), n, centered)
}

func (f formula) normGradientInSteps(g, x *tile.Tensor, axes []int, n nn.Norm, centered bool) (dx, dscale *tile.Tensor) {
	scaled := f.of(pointwise.Mul, g, n.Scale)
	if centered {
		// The second time takes out the rounding error of the first, as in layerNorm.
		x, scaled = f.centered(f.centered(x, axes), axes), f.centered(scaled, axes)
	}
	invStd := f.inverseRoot(f.meanSquare(x, axes), n.Epsilon)
	standard := f.of(pointwise.Mul, x, invStd)
	along := f.over(reduce.Mean, f.of(pointwise.Mul, scaled, standard), axes...)
	return f.deflated(scaled, standard, along, invStd), f.of(pointwise.Mul, g, standard)
}

func (f formula) centered(x *tile.Tensor, axes []int) *tile.Tensor {
	return f.of(pointwise.Sub, x, f.over(reduce.Mean, x, axes...))
}

// deflated is (g - direction*along)*factor in one pass: a norm passes on no gradient that would only rescale its input.
func (f formula) deflated(g, direction, along, factor *tile.Tensor) *tile.Tensor {
	return elementwise.Map(f.Graph, expr.Arg(0).Sub(expr.Arg(1).Mul(expr.Arg(2))).Mul(expr.Arg(3)), g, direction, along, factor)
}

// groupNormGradient works in steps, which follow any layout: rows would have images transposed, and the scale expanded.
func (d fusedGradient) groupNormGradient(x *tile.Tensor, groups int, epsilon float32) {
	g, scale := d.inGroups(d.gradient(0, x.DType()), groups), d.inGroups(d.perChannel(1, x), groups)
	dx, dscale := d.normGradientInSteps(g, d.inGroups(x, groups), axisRange(2, g.Rank()), nn.Norm{Scale: scale, Epsilon: epsilon}, true)
	d.give(0, dx)
	for i, terms := range [...]*tile.Tensor{dscale, g} {
		if d.wants(1 + i) {
			d.give(1+i, d.sumTo(terms, scale.Shape()))
		}
	}
}

func (d fusedGradient) lpNormGradient(op *ops.LpNormalization) {
	x := d.wide(0)
	g, factor := d.gradient(0, x.DType()), d.of(pointwise.Reciprocal, d.lpDivisor(x, op))
	y := d.of(pointwise.Mul, x, factor)
	along := d.over(reduce.Sum, d.of(pointwise.Mul, g, y), nonNegative(op.Axis, x.Rank()))
	direction := y
	if op.P == 1 {
		direction = d.of(pointwise.Sign, x)
	}
	d.give(0, d.deflated(g, direction, along, factor))
}

func (d fusedGradient) meanVarianceGradient(op *ops.MeanVarianceNormalization) {
	x := d.wide(0)
	axes := standardizedAxes(op, x.Rank())
	x, g := d.centered(x, axes), d.centered(d.gradient(0, x.DType()), axes)
	deviation := d.of(pointwise.Sqrt, d.meanSquare(x, axes))
	factor := d.of(pointwise.Reciprocal, d.with(pointwise.Add, deviation, deviationEpsilon))
	along := d.of(pointwise.Div, d.over(reduce.Mean, d.of(pointwise.Mul, g, x), axes...), deviation)
	along = d.masked(along, d.with(pointwise.Greater, deviation, 0), 0)
	d.give(0, d.deflated(g, d.of(pointwise.Mul, x, factor), along, factor))
}
