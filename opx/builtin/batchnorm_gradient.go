package builtin

import (
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/tile"
)

func growBatchNormGradient(f formula, op *backward.BatchNorm) {
	gradient, x := f.wide(backward.NormBias), f.wide(backward.NormX)
	axes := besideChannels(gradient.Rank())
	mean, variance := f.perChannel(backward.NormMean, gradient), f.perChannel(backward.NormVariance, gradient)
	if op.Training {
		mean, variance = f.moments(x, axes)
	}
	invStd := f.inverseRoot(variance, op.Epsilon)
	factor := f.of(pointwise.Mul, f.perChannel(backward.NormScale, gradient), invStd)
	ofBias := f.over(reduce.Sum, gradient, axes...)
	f.yield(backward.NormBias, ofBias)
	ofMean := f.of(pointwise.Neg, f.of(pointwise.Mul, ofBias, factor))
	var ofVariance *tile.Tensor
	if x != nil {
		ofScale := f.of(pointwise.Mul, f.over(reduce.Sum, f.standardized(x, mean, gradient, nil), axes...), invStd)
		f.yield(backward.NormScale, ofScale)
		ofVariance = elementwise.Map(f.Graph, expr.Arg(0).Mul(expr.Arg(1)).Mul(expr.Arg(2)).Mul(expr.Const(-0.5)), ofScale, factor, invStd)
	}
	if !op.Training {
		f.yield(backward.NormMean, ofMean)
		f.yield(backward.NormVariance, ofVariance)
		if f.HasOut(backward.NormX) {
			f.yield(backward.NormX, f.of(pointwise.Mul, gradient, factor))
		}
		return
	}

	// A running statistic is a mix of the stored one and the batch's, and the batch's lead on to x.
	ofBatch := [...]*tile.Tensor{ofMean, ofVariance}
	for i := range ofBatch {
		if input := backward.NormInputs + i; f.HasIn(input) {
			running := f.perChannel(input, gradient)
			f.yield(backward.NormMean+i, f.with(pointwise.Mul, running, float64(op.Momentum)))
			ofBatch[i] = f.plus(ofBatch[i], f.with(pointwise.Mul, running, 1-float64(op.Momentum)))
		}
	}
	if f.HasOut(backward.NormX) {
		count := float64(x.Len() / mean.Len())
		shift, slope := f.with(pointwise.Div, ofBatch[0], count), f.with(pointwise.Div, ofBatch[1], count/2)
		sum := expr.Arg(0).Mul(expr.Arg(1)).Add(expr.Arg(2).Sub(expr.Arg(3)).Mul(expr.Arg(4))).Add(expr.Arg(5))
		f.yield(backward.NormX, elementwise.Map(f.Graph, sum, gradient, factor, x, mean, slope, shift))
	}
}
