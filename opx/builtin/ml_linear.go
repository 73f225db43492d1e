package builtin

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/internal/tilelib/scores"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(func(c *opx.Context, op *ops.LinearRegressor) error {
		f := formula{c}
		f.yieldScores(0, op.PostTransform, f.affine(f.linearFeatures(), op.Affine))
		return nil
	})
	registerGrow(func(c *opx.Context, op *ops.LinearClassifier) error {
		formula{c}.classifyLinearly(op.Affine, op.PostTransform)
		return nil
	})
	registerGrow(growSVMRegressor)
	registerGrow(growSVMClassifier)
}

func (f formula) yieldScores(output int, transform string, x *tile.Tensor) {
	if t := scoreTransform(transform); t != scores.None && f.HasOut(output) {
		x = t.Apply(f.Graph, f.as(tensor.Float64, x))
	}
	f.yield(output, x)
}

// yieldLabels sets the first output to the label of the first greatest merit in each row.
func (f formula) yieldLabels(merits *tile.Tensor) {
	if f.HasOut(0) {
		f.yield(0, f.Apply(&ops.Gather{}, f.In(1), reduce.Arg(f.Graph, reduce.Search{}, merits, 1)))
	}
}

// linearFeatures returns the input as a matrix of floats.
func (f formula) linearFeatures() *tile.Tensor {
	if f.InType(0) == tensor.Float32 {
		return f.featureRows(0, tensor.Float32)
	}
	return f.featureRows(0, tensor.Float64)
}

// rowProducts multiplies each row of x by each row of w.
func (f formula) rowProducts(x, w *tile.Tensor) *tile.Tensor {
	return f.Apply(&ops.Gemm{Alpha: 1, TransB: true}, x, f.as(x.DType(), w))
}

func (f formula) affine(x *tile.Tensor, m ops.Affine) *tile.Tensor {
	return f.perFeature(pointwise.Add, f.rowProducts(x, f.Constant(m.Weights)), m.Intercepts)
}

// bothSides puts a column's negative before it.
func (f formula) bothSides(margin *tile.Tensor) *tile.Tensor {
	return tile.Concat(1, f.of(pointwise.Neg, margin), margin)
}

func (f formula) classifyLinearly(m ops.Affine, transform string) {
	raw := f.affine(f.linearFeatures(), m)
	if raw.Dim(1) < f.InShape(1)[0] {
		raw = f.bothSides(raw)
	}
	f.yieldLabels(raw)
	f.yieldScores(1, transform, raw)
}

// svmKernels returns the kernel of each row of the input with each support vector. It works
// in float64, since margins come from sums that nearly cancel.
func (f formula) svmKernels(s ops.SupportVectors) *tile.Tensor {
	x, vectors := f.featureRows(0, tensor.Float64), f.as(tensor.Float64, f.Constant(s.Vectors))
	if s.Kernel == "RBF" {
		distances := scores.SquaredDistances(f.Graph, x, vectors)
		return f.of(pointwise.Exp, f.with(pointwise.Mul, distances, -float64(s.Gamma)))
	}
	products := f.rowProducts(x, vectors)
	if s.Kernel == "LINEAR" {
		return products
	}
	shifted := f.with(pointwise.Add, f.with(pointwise.Mul, products, float64(s.Gamma)), float64(s.Coef0))
	if s.Kernel == "POLY" {
		return f.with(pointwise.Pow, shifted, float64(s.Degree))
	}
	return f.of(pointwise.Tanh, shifted)
}

func growSVMRegressor(c *opx.Context, op *ops.SVMRegressor) error {
	f := formula{c}
	var y *tile.Tensor
	if op.Vectors == nil {
		y = f.affine(f.linearFeatures(), op.Affine)
	} else {
		y = f.affine(f.svmKernels(op.SupportVectors), op.Affine)
	}
	if op.OneClass {
		y = f.of(pointwise.Where, f.with(pointwise.Greater, y, 0), f.Scalar(y.DType(), 1), f.Scalar(y.DType(), -1))
	}
	f.yieldScores(0, op.PostTransform, y)
	return nil
}

func growSVMClassifier(c *opx.Context, op *ops.SVMClassifier) error {
	f := formula{c}
	if op.Vectors == nil {
		f.classifyLinearly(op.Affine, op.PostTransform)
		return nil
	}
	kernels, weights := f.svmKernels(op.SupportVectors), c.Constant(op.Weights)
	shares, first := make([]*tile.Tensor, len(op.VectorsPerClass)), 0
	const stepsPerProduct = 1 << 12
	for class, count := range op.VectorsPerClass {
		c.Graph.Tick(stepsPerProduct)
		shares[class] = f.rowProducts(kernels.Slice(1, first, first+count), weights.Slice(1, first, first+count)).Unsqueeze(1)
		first += count
	}
	result, wins := scores.Contest(c.Graph, tile.Concat(1, shares...), f.as(tensor.Float64, c.Constant(tensor.Vector(op.Intercepts...))))
	f.yieldLabels(wins)
	switch {
	case !c.HasOut(1):
	case len(op.ProbA) > 0:
		result = scores.Couple(c.Graph, f.perFeature(pointwise.Add, f.perFeature(pointwise.Mul, result, op.ProbA), op.ProbB), len(shares))
	case result.Dim(1) == 1:
		result = f.bothSides(result)
	}
	f.yieldScores(1, op.PostTransform, result)
	return nil
}

func scoreTransform(name string) scores.Transform {
	switch name {
	case "NONE":
		return scores.None
	case "SOFTMAX":
		return scores.Softmax
	case "LOGISTIC":
		return scores.Logistic
	case "SOFTMAX_ZERO":
		return scores.SoftmaxZero
	case "PROBIT":
		return scores.Probit
	}
	panic(errors.Errorf("there is no post-transform %q", name))
}
