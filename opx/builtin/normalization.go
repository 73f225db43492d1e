package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/nn"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tilelib/scan"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerShapeKeeping(growSoftmax)
	registerShapeKeeping(growLogSoftmax)
	registerFormula(growHardmax)
	registerShapeKeeping(growLayerNorm)
	registerShapeKeeping(growRMSNorm)
	registerShapeKeeping(growBatchNorm)
}

// registerShapeKeeping is registerGrow for an op whose first output is laid out like its first input.
//
//go:noinline
func registerShapeKeeping[Op ir.Op](grow func(f formula, op Op)) {
	registerLike(*new(Op), func(op ir.Op) opx.Opx { return shapeKeeping{grow: func(f formula) { grow(f, op.(Op)) }} })
}

type shapeKeeping struct {
	unwindsFirst
	grow func(f formula)
}

func (x shapeKeeping) Grow(c *opx.Context) error {
	x.grow(formula{c})
	return nil
}

func (shapeKeeping) Unwind(_ *opx.Context, output int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	return layout, output == 0
}

// mayOverwrite reports whether x, which is the first input or a conversion of it, may be written over.
func (f formula) mayOverwrite(x *tile.Tensor) bool {
	return x.DType() != f.InType(0) && x.IsWritable() || f.InPlace(0) != nil
}

// rowsInput is wide for the first input, whose rows are the axes [first, end). It leaves 16 bits to a vertex that takes them.
func (f formula) rowsInput(first, end int) *tile.Tensor {
	if x := f.In(0); nn.RowsOf(f.Graph, x, first, end).CanFuse() {
		return x
	}
	return f.wide(0)
}

func growSoftmax(f formula, op *ops.Softmax) {
	axis := nonNegative(op.Axis, f.InInfo[0].Rank())
	x := f.rowsInput(axis, axis+1)
	f.yield(0, f.softmax(x, axis, f.mayOverwrite(x)))
}

func (f formula) softmax(x *tile.Tensor, axis int, overwrite bool) *tile.Tensor {
	if columns := nn.ColumnsOf(f.Graph, x, axis); columns.IsFaster() {
		return columns.Softmax(overwrite)
	}
	if rows := nn.RowsOf(f.Graph, x, axis, axis+1); rows.CanFuse() {
		return rows.Softmax(overwrite)
	}
	powers := f.of(pointwise.Exp, f.of(pointwise.Sub, x, f.over(reduce.Max, x, axis)))
	return f.of(pointwise.Div, powers, f.over(reduce.Sum, powers, axis))
}

func growLogSoftmax(f formula, op *ops.LogSoftmax) {
	axis := nonNegative(op.Axis, f.InInfo[0].Rank())
	x := f.rowsInput(axis, axis+1)
	f.yield(0, f.logSoftmax(x, axis, f.mayOverwrite(x)))
}

func (f formula) logSoftmax(x *tile.Tensor, axis int, overwrite bool) *tile.Tensor {
	if columns := nn.ColumnsOf(f.Graph, x, axis); columns.IsFaster() {
		return columns.LogSoftmax(overwrite)
	}
	if rows := nn.RowsOf(f.Graph, x, axis, axis+1); rows.CanFuse() {
		return rows.LogSoftmax(overwrite)
	}
	shifted := f.of(pointwise.Sub, x, f.over(reduce.Max, x, axis))
	return f.of(pointwise.Sub, shifted, f.over(reduce.LogSumExp, shifted, axis))
}

func growHardmax(f formula, op *ops.Hardmax) {
	x := f.wide(0)
	axis := nonNegative(op.Axis, x.Rank())
	positions := f.alongAxis(f.counting(x.Dim(axis)), axis, x.Rank())
	f.yield(0, f.of(pointwise.Equal, positions, reduce.Arg(f.Graph, reduce.Search{}, x, axis)))
}

// counting returns the int64 numbers from 0 to n-1.
func (f formula) counting(n int) *tile.Tensor { return scan.Counting(f.Graph, n) }

// alongAxis shapes a vector so that it broadcasts along one axis of a tensor of some rank.
func (f formula) alongAxis(vector *tile.Tensor, axis, rank int) *tile.Tensor {
	shape := slices.Repeat([]int{1}, rank)
	shape[axis] = vector.Len()
	return f.Graph.Reshape(vector, shape...)
}

// stashed returns the first input in a type at least as precise as the stash type.
func (f formula) stashed(stash tensor.DType) *tile.Tensor {
	if stash == tensor.Float64 {
		return f.as(stash, f.In(0))
	}
	return f.wide(0)
}

// normalized is stashed for a normalisation of the axes from one on.
func (f formula) normalized(stash tensor.DType, axis int) *tile.Tensor {
	rank := f.InInfo[0].Rank()
	if stash == tensor.Float64 || f.InType(1) != f.InType(0) {
		return f.stashed(stash)
	}
	return f.rowsInput(nonNegative(axis, rank), rank)
}

func growLayerNorm(f formula, op *ops.LayerNormalization) {
	x := f.normalized(op.StashType, op.Axis)
	y, mean, invStd := f.layerNorm(x, nonNegative(op.Axis, x.Rank()), nn.Norm{
		Scale: f.as(x.DType(), f.In(1)), Bias: f.as(x.DType(), f.In(2)), Epsilon: op.Epsilon,
		Overwrite: f.mayOverwrite(x), Statistics: f.HasOut(1) || f.HasOut(2),
	})
	f.yield(0, y)
	f.yield(1, mean)
	f.yield(2, invStd)
}

func (f formula) layerNorm(x *tile.Tensor, axis int, n nn.Norm) (y, mean, invStd *tile.Tensor) {
	if rows := nn.RowsOf(f.Graph, x, axis, x.Rank()); rows.CanFuse() {
		return rows.LayerNorm(n)
	}
	// The rounding error in the mean of a long row may pass its deviation, so it is measured and taken out.
	axes := axisRange(axis, x.Rank())
	roughMean := f.over(reduce.Mean, x, axes...)
	centered := f.of(pointwise.Sub, x, roughMean)
	residue, variance := f.moments(centered, axes)
	invStd = f.inverseRoot(variance, n.Epsilon)
	y = f.standardized(f.standardized(centered, residue, invStd, nil), nil, n.Scale, n.Bias)
	return y, f.of(pointwise.Add, roughMean, residue), invStd
}

// moments takes the variance of the centered values, which a large mean cannot spoil.
func (f formula) moments(x *tile.Tensor, axes []int) (mean, variance *tile.Tensor) {
	mean = f.over(reduce.Mean, x, axes...)
	return mean, f.meanSquare(f.of(pointwise.Sub, x, mean), axes)
}

// standardized is (x-mean)*factor + bias in one pass. The mean and bias may be nil.
func (f formula) standardized(x, mean, factor, bias *tile.Tensor) *tile.Tensor {
	e := expr.Arg(0)
	if mean != nil {
		e = e.Sub(expr.Arg(1))
	}
	e = e.Mul(expr.Arg(2))
	if bias != nil {
		e = e.Add(expr.Arg(3))
	}
	return elementwise.Map(f.Graph, e, x, mean, factor, bias)
}

func (f formula) meanSquare(x *tile.Tensor, axes []int) *tile.Tensor {
	squares := f.over(reduce.SumSquare, x, axes...)
	return f.with(pointwise.Div, squares, float64(x.Len())/float64(squares.Len()))
}

func (f formula) inverseRoot(variance *tile.Tensor, epsilon float32) *tile.Tensor {
	return f.of(pointwise.Reciprocal, f.of(pointwise.Sqrt, f.with(pointwise.Add, variance, float64(epsilon))))
}

func growRMSNorm(f formula, op *ops.RMSNormalization) {
	x := f.normalized(op.StashType, op.Axis)
	if f.InType(1) == tensor.Float64 {
		x = f.as(tensor.Float64, x)
	}
	f.yield(0, f.rmsNorm(x, nonNegative(op.Axis, x.Rank()), nn.Norm{Scale: f.as(x.DType(), f.In(1)), Epsilon: op.Epsilon, Overwrite: f.mayOverwrite(x)}))
}

func (f formula) rmsNorm(x *tile.Tensor, axis int, n nn.Norm) *tile.Tensor {
	if rows := nn.RowsOf(f.Graph, x, axis, x.Rank()); rows.CanFuse() {
		return rows.RMSNorm(n)
	}
	return f.of(pointwise.Mul, f.of(pointwise.Mul, x, f.inverseRoot(f.meanSquare(x, axisRange(axis, x.Rank())), n.Epsilon)), n.Scale)
}

// perChannel returns an input that has an element for each channel of x, ready to combine with x.
func (f formula) perChannel(input int, x *tile.Tensor) *tile.Tensor {
	return f.alongAxis(f.as(x.DType(), f.In(input)), min(1, x.Rank()-1), x.Rank())
}

func growBatchNorm(f formula, op *ops.BatchNormalization) {
	x := f.wide(0)
	mean, variance := f.perChannel(3, x), f.perChannel(4, x)
	if op.Training {
		running := [...]*tile.Tensor{mean, variance}
		mean, variance = f.moments(x, append(axisRange(2, x.Rank()), 0))
		for i, current := range [...]*tile.Tensor{mean, variance} {
			if momentum := float64(op.Momentum); f.HasOut(i + 1) {
				f.yield(i+1, f.of(pointwise.Add, f.with(pointwise.Mul, running[i], momentum), f.with(pointwise.Mul, current, 1-momentum)))
			}
		}
	}
	factor := f.of(pointwise.Mul, f.perChannel(1, x), f.inverseRoot(variance, op.Epsilon))
	f.yield(0, f.standardized(x, mean, factor, f.perChannel(2, x)))
}
