package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/resample"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() { registerGrow(growResize) }

// longestResizedAxis bounds the tables, which are made before the program's memory is counted.
const longestResizedAxis = 1 << 25

// A resizePass is the work on one axis.
type resizePass struct {
	ops.ResizedAxis
	// sources has the coordinates of the outputs that are interpolated. Those before and after are extrapolated.
	sources []float64
	before  int
}

func growResize(c *opx.Context, op *ops.Resize) error {
	f, x := formula{c}, c.In(0)
	axes := op.Resolve(c.InInfo, c.OutShape(0))
	for _, axis := range axes {
		if axis.Out > longestResizedAxis {
			return errors.Errorf("axis %d would be resized to %d, but at most %d is supported", axis.Axis, axis.Out, longestResizedAxis)
		}
	}
	passes := resizePasses(op, axes, x)
	if slices.ContainsFunc(passes, func(p resizePass) bool { return len(p.sources) == 0 }) {
		c.SetOut(0, resizeFill(f, op).Broadcast(c.OutShape(0)...))
		return nil
	}
	if op.Mode == "nearest" {
		for _, p := range passes {
			x = resample.Pick(c.Graph, x, p.Axis, nearestPositions(op.NearestMode, p))
		}
	} else if len(passes) > 0 {
		x = f.interpolable(0)
		for _, p := range passes {
			x = resample.Interpolate(c.Graph, x, p.Axis, p.sources, resizeFilter(op, p))
		}
		x = f.saturated(c.OutType(0), x)
	}
	for _, p := range passes {
		if len(p.sources) < p.Out {
			shape := slices.Clone(x.Shape())
			shape[p.Axis] = p.Out - len(p.sources)
			fill := resizeFill(f, op).Broadcast(shape...)
			x = tile.Concat(p.Axis, fill.Slice(p.Axis, 0, p.before), x, fill.Slice(p.Axis, p.before, shape[p.Axis]))
		}
	}
	c.SetOut(0, x)
	return nil
}

// resizePasses shrinks before it enlarges, and leaves the axes that have short
// runs in memory, which cost the most, for when the tensor is smallest.
func resizePasses(op *ops.Resize, axes []ops.ResizedAxis, x *tile.Tensor) []resizePass {
	var passes []resizePass
	for _, axis := range axes {
		p := resizePass{ResizedAxis: axis, sources: make([]float64, 0, axis.Out)}
		for i := range axis.Out {
			if at := op.Source(&axis, i); !op.Crops() || at >= 0 && at <= float64(axis.In-1) {
				p.sources = append(p.sources, at)
			} else if len(p.sources) == 0 {
				p.before++
			}
		}
		passes = append(passes, p)
	}
	depth := dimorder.Inverse(dimorder.Of(x))
	turn := func(p resizePass) int {
		if p.Out < p.In {
			return depth[p.Axis] - len(depth)
		}
		return len(depth) - depth[p.Axis]
	}
	slices.SortFunc(passes, func(a, b resizePass) int { return cmp.Compare(turn(a), turn(b)) })
	return passes
}

func nearestPositions(mode string, p resizePass) []int32 {
	positions := make([]int32, len(p.sources))
	for i, at := range p.sources {
		switch mode {
		case "round_prefer_floor":
			at = math.Ceil(at - 0.5)
		case "round_prefer_ceil":
			at += 0.5
		case "ceil":
			at = math.Ceil(at)
		}
		positions[i] = int32(min(max(at, 0), float64(p.In-1)))
	}
	return positions
}

func resizeFilter(op *ops.Resize, p resizePass) resample.Filter {
	filter := resample.Linear()
	if op.Mode == "cubic" {
		filter = resample.Cubic(float64(op.CubicA))
	}
	if op.Antialias && p.Numerator < p.Denominator {
		filter = filter.Stretched(p.Denominator / p.Numerator)
	}
	filter.ExcludeOutside = op.ExcludeOutside
	return filter
}

func resizeFill(f formula, op *ops.Resize) *tile.Tensor {
	switch f.OutInfo[0].DType {
	case tensor.String:
		return f.Scalar(f.OutType(0), 0)
	case tensor.Complex64:
		return f.Constant(tensor.Scalar(complex(op.Extrapolation, 0)))
	case tensor.Complex128:
		return f.Constant(tensor.Scalar(complex(float64(op.Extrapolation), 0)))
	}
	return f.saturated(f.OutType(0), f.Scalar(tensor.Float64, float64(op.Extrapolation)))
}

// interpolable returns an input in a type that holds what lies between its values.
func (f formula) interpolable(input int) *tile.Tensor {
	if dtype := f.InType(input); dtype.IsInteger() || dtype == tensor.Bool {
		return f.as(tensor.Float64, f.In(input))
	}
	return f.wide(input)
}

// saturated converts x to the nearest value that a type has.
func (f formula) saturated(dtype tensor.DType, x *tile.Tensor) *tile.Tensor {
	low, end := 0.0, math.Ldexp(1, dtype.Bits())
	switch {
	case dtype == tensor.Bool:
		end = 2
	case !dtype.IsInteger():
		return f.as(dtype, x)
	case dtype.IsSigned():
		low, end = -end/2, end/2
	}
	return elementwise.Map(f.Graph, expr.Arg(0).Apply(expr.Round).Clamp(low, math.Floor(math.Nextafter(end, 0))).Cast(dtype), x)
}
