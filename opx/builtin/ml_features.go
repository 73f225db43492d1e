package builtin

import (
	"math"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(func(c *opx.Context, _ *ops.ArrayFeatureExtractor) error {
		formula{c}.yield(0, c.Apply(&ops.Gather{Axis: -1}, c.In(0), c.In(1)))
		return nil
	})
	registerGrow(growFeatureVectorizer)
	registerShapeKeeping(growBinarizer)
	registerShapeKeeping(growImputer)
	registerShapeKeeping(growNormalizer)
	registerShapeKeeping(growScaler)
}

func growBinarizer(f formula, op *ops.Binarizer) {
	x, threshold := f.In(0), float64(op.Threshold)
	if x.DType() == tensor.Int64 && threshold >= math.MinInt64 && threshold < 1<<63 {
		// Float64 would round a large element, perhaps onto the threshold.
		threshold = math.Floor(threshold)
	} else {
		x = f.real(x)
	}
	f.yield(0, f.with(pointwise.Greater, x, threshold))
}

func growScaler(f formula, op *ops.Scaler) {
	x := f.In(0)
	var low *tile.Tensor
	if x.DType() == tensor.Int64 {
		// Float64 holds all but the last 11 bits. They are added once the offset has cancelled what it will.
		low = f.with(pointwise.BitwiseAnd, x, 1<<11-1)
		x = f.of(pointwise.Sub, x, low)
	}
	centred := f.plus(f.perFeature(pointwise.Sub, f.real(x), op.Offset), f.real(low))
	f.yield(0, f.perFeature(pointwise.Mul, centred, op.Scale))
}

// real converts integers to float64. x may be nil.
func (f formula) real(x *tile.Tensor) *tile.Tensor {
	if x != nil && x.DType().IsInteger() {
		return f.as(tensor.Float64, x)
	}
	return x
}

// featureRows returns an input as a matrix. A vector is one row.
func (f formula) featureRows(input int, dtype tensor.DType) *tile.Tensor {
	x := f.as(dtype, f.In(input))
	if x.Rank() == 1 {
		return x.Unsqueeze(0)
	}
	return x
}

// perFeature applies a binary operator to x and a number for each column, or one for all. Without any it returns x.
func (f formula) perFeature(function *pointwise.Function, x *tile.Tensor, numbers []float32) *tile.Tensor {
	switch len(numbers) {
	case 0:
		return x
	case 1:
		return f.with(function, x, float64(numbers[0]))
	}
	return f.of(function, x, f.as(x.DType(), f.Constant(tensor.Vector(numbers...))))
}

func growFeatureVectorizer(c *opx.Context, op *ops.FeatureVectorizer) error {
	var columns []*tile.Tensor
	for i := range c.InInfo {
		x := formula{c}.featureRows(i, tensor.Float32)
		if op.Widths == nil {
			columns = append(columns, x)
			continue
		}
		kept := min(x.Dim(1), op.Widths[i])
		columns = append(columns, x.Slice(1, 0, kept), c.Scalar(tensor.Float32, 0).Broadcast(x.Dim(0), op.Widths[i]-kept))
	}
	c.SetOut(0, tile.Concat(1, columns...))
	return nil
}

func growImputer(f formula, op *ops.Imputer) {
	x := f.In(0)
	var missing *tile.Tensor
	switch replaced := f.Constant(op.Replaced); {
	case x.DType().IsInteger():
		missing = f.of(pointwise.Equal, f.as(tensor.Int64, x), replaced)
	case math.IsNaN(op.Replaced.Float64s()[0]):
		missing = f.of(pointwise.IsNaN, x)
	default:
		missing = f.of(pointwise.Equal, x, f.as(x.DType(), replaced))
	}
	f.yield(0, f.of(pointwise.Where, missing, f.as(x.DType(), f.Constant(op.Imputed)), x))
}

var featureNorms = map[string]reduce.Op{"MAX": reduce.Max, "L1": reduce.L1, "L2": reduce.L2}

func growNormalizer(f formula, op *ops.Normalizer) {
	x := f.real(f.In(0))
	norm := f.over(featureNorms[op.Norm], x, x.Rank()-1)
	f.yield(0, f.of(pointwise.Div, x, f.of(pointwise.Where, f.with(pointwise.Equal, norm, 0), f.Scalar(x.DType(), 1), norm)))
}
