package builtin

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/pool"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerFormula(growMaxPool)
	registerFormula(growAveragePool)
	registerFormula(growLpPool)
	registerFormula(growMaxUnpool)
	registerFormula(growGlobalPool)
}

// poolAxes resolves a window on an input. It also reports whether the one window
// is the whole image: that is a reduction, which needs no tile to hold a whole channel.
func poolAxes(w ops.Window, shape []int) (axes []pool.Axis, global bool) {
	r := w.Resolve(shape[2:], w.KernelShape)
	axes, global = make([]pool.Axis, len(r.Kernel)), true
	for d := range axes {
		axes[d] = pool.Axis{Kernel: r.Kernel[d], Stride: r.Strides[d], Dilation: r.Dilations[d], PadBefore: r.PadsBefore[d], PadAfter: r.PadsAfter[d], Output: r.Output[d]}
		global = global && r.Kernel[d] == shape[d+2] && r.Dilations[d] == 1 && r.PadsBefore[d]+r.PadsAfter[d] == 0
	}
	return axes, global
}

func (f formula) pooled(kind pool.Kind, whole reduce.Op, x *tile.Tensor, w ops.Window) *tile.Tensor {
	axes, global := poolAxes(w, x.Shape())
	if global {
		return f.over(whole, x, axisRange(2, x.Rank())...)
	}
	return pool.Apply(f.Graph, kind, x, axes)
}

func growMaxPool(f formula, op *ops.MaxPool) {
	if y := maxPoolOfCodes(f.Context, op); y != nil {
		f.yield(0, y)
		return
	}
	x := f.wide(0)
	if !f.HasOut(1) {
		f.yield(0, f.pooled(pool.Max, reduce.Max, x, op.Window))
		return
	}
	axes, _ := poolAxes(op.Window, x.Shape())
	y, indices := pool.MaxWithIndices(f.Graph, x, axes, poolIndexStrides(x.Shape(), op.ColumnMajor))
	f.yield(0, y)
	f.yield(1, indices)
}

// poolIndexStrides says how MaxPool numbers elements. Column-major order applies within an image.
func poolIndexStrides(shape []int, columnMajor bool) []int {
	strides, stride := make([]int, len(shape)), 1
	for i := range shape {
		d := len(shape) - 1 - i
		if columnMajor && d >= 2 {
			d = 2 + i
		}
		strides[d], stride = stride, stride*shape[d]
	}
	return strides
}

func growMaxUnpool(f formula, op *ops.MaxUnpool) {
	x, zero := f.In(0), f.Scalar(f.InType(0), 0)
	shape, _ := op.Indexed(f.InInfo[0].Shape).Ints()
	zeros := zero.Broadcast(intmath.Product(shape))
	y := f.Graph.Reshape(f.Apply(&ops.ScatterElements{Reduction: "none"}, zeros, f.Graph.Reshape(f.In(1), x.Len()), f.Graph.Reshape(x, x.Len())), shape...)
	for d, size := range f.OutShape(0) {
		shape[d] = size - y.Dim(d)
		y = tile.Concat(d, y, zero.Broadcast(shape...))
		shape[d] = size
	}
	f.yield(0, y)
}

func growAveragePool(f formula, op *ops.AveragePool) {
	f.yield(0, f.pooled(meanKind(op), reduce.Mean, f.wide(0), op.Window))
}

func meanKind(op *ops.AveragePool) pool.Kind {
	if op.CountIncludePad {
		return pool.PaddedMean
	}
	return pool.Mean
}

// pNorm takes a norm of order p, given the way to add up its terms.
func (f formula) pNorm(x *tile.Tensor, p int, sum func(terms *tile.Tensor) *tile.Tensor) *tile.Tensor {
	switch p {
	case 1:
		return sum(f.of(pointwise.Abs, x))
	case 2:
		return f.of(pointwise.Sqrt, sum(f.of(pointwise.Mul, x, x)))
	}
	return f.with(pointwise.Pow, sum(f.with(pointwise.Pow, f.of(pointwise.Abs, x), float64(p))), 1/float64(p))
}

func growLpPool(f formula, op *ops.LpPool) {
	f.yield(0, f.pNorm(f.wide(0), op.P, func(terms *tile.Tensor) *tile.Tensor { return f.pooled(pool.Sum, reduce.Sum, terms, op.Window) }))
}

func growGlobalPool(f formula, op *ops.GlobalPool) {
	x := f.wide(0)
	spatial := axisRange(2, x.Rank())
	switch op.Name {
	case "GlobalMaxPool":
		f.yield(0, f.over(reduce.Max, x, spatial...))
	case "GlobalAveragePool":
		f.yield(0, f.over(reduce.Mean, x, spatial...))
	default:
		f.yield(0, f.pNorm(x, op.P, func(terms *tile.Tensor) *tile.Tensor { return f.over(reduce.Sum, terms, spatial...) }))
	}
}
