package builtin

import (
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/tile"
)

func init() { backward.Opxs = gradientOpxs{} }

type gradientOpxs struct{}

func (gradientOpxs) RegisterGradients() {
	registerFormula(growSumTo)
	registerFormula(growBatchNormGradient)
	registerFormula(growFusedGradient)
	registerFormula(growPoolGradient)
	registerFormula(growResizeGradient)
	registerGrow(growConvInputGradient)
	registerGrow(growConvWeightsGradient)
	registerFormula(growConvBiasGradient)
	registerGatherGradients()
	registerRecurrentGradients()
}

func growSumTo(f formula, _ *backward.SumTo) {
	x, to := f.In(0), f.OutShape(0)
	if x.Len() != intmath.Product(to) {
		x = f.wide(0)
	}
	f.yield(0, f.sumTo(x, to))
}

// sumTo undoes the broadcast of a shape, and leaves x its rank.
func (f formula) sumTo(x *tile.Tensor, to []int) *tile.Tensor {
	from := x.Shape()
	var axes []int
	for axis, size := range from {
		if kept := axis - (len(from) - len(to)); size != 1 && (kept < 0 || to[kept] == 1) {
			axes = append(axes, axis)
		}
	}
	if len(axes) == 0 {
		return x
	}
	return f.over(reduce.Sum, x, axes...)
}
