package builtin

import (
	"cmp"
	"math"
	"slices"
	"sort"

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

// A resizePass is the work on one axis.
type resizePass struct {
	ops.ResizedAxis
	op *ops.Resize
	// The outputs [before, before+count) are interpolated, and the others extrapolated.
	before, count int
}

func newResizePass(op *ops.Resize, axis ops.ResizedAxis) *resizePass {
	p := &resizePass{ResizedAxis: axis, op: op, count: axis.Out}
	if !op.Crops() {
		return p
	}
	entered := func(i int) bool { return op.Source(&axis, i) >= 0 }
	left := func(i int) bool { return !(op.Source(&axis, i) <= float64(axis.In-1)) }
	if axis.End < axis.Start {
		entered = func(i int) bool { return op.Source(&axis, i) <= float64(axis.In-1) }
		left = func(i int) bool { return !(op.Source(&axis, i) >= 0) }
	}
	p.before = sort.Search(axis.Out, entered)
	p.count = max(sort.Search(axis.Out, left)-p.before, 0)
	return p
}

// source returns the coordinate of one of the interpolated outputs.
func (p *resizePass) source(i int) float64 { return p.op.Source(&p.ResizedAxis, p.before+i) }

func growResize(c *opx.Context, op *ops.Resize) error {
	f, x := formula{c}, c.In(0)
	passes := resizePasses(op, op.Resolve(c.InInfo, c.OutShape(0)), x)
	if slices.ContainsFunc(passes, func(p *resizePass) bool { return p.count == 0 }) {
		c.SetOut(0, resizeFill(f, op).Broadcast(c.OutShape(0)...))
		return nil
	}
	if op.Mode == "nearest" {
		for _, p := range passes {
			x = resample.Pick(c.Graph, x, p.Axis, p.count, p.nearest)
		}
	} else if len(passes) > 0 {
		x = f.interpolable(0)
		for _, p := range passes {
			x = resample.Interpolate(c.Graph, x, p.Axis, p.count, p.source, resizeFilter(op, p))
		}
		x = f.saturated(c.OutType(0), x)
	}
	for _, p := range passes {
		if p.count < p.Out {
			shape := slices.Clone(x.Shape())
			shape[p.Axis] = p.Out - p.count
			fill := resizeFill(f, op).Broadcast(shape...)
			x = tile.Concat(p.Axis, fill.Slice(p.Axis, 0, p.before), x, fill.Slice(p.Axis, p.before, shape[p.Axis]))
		}
	}
	c.SetOut(0, x)
	return nil
}

// resizePasses shrinks before it enlarges, and leaves the axes that have short
// runs in memory, which cost the most, for when the tensor is smallest.
func resizePasses(op *ops.Resize, axes []ops.ResizedAxis, x *tile.Tensor) []*resizePass {
	var passes []*resizePass
	for _, axis := range axes {
		passes = append(passes, newResizePass(op, axis))
	}
	depth := dimorder.Inverse(dimorder.Of(x))
	turn := func(p *resizePass) int {
		if p.Out < p.In {
			return depth[p.Axis] - len(depth)
		}
		return len(depth) - depth[p.Axis]
	}
	slices.SortFunc(passes, func(a, b *resizePass) int { return cmp.Compare(turn(a), turn(b)) })
	return passes
}

// nearest returns the position that one of the interpolated outputs copies.
func (p *resizePass) nearest(i int) int {
	at := p.source(i)
	switch p.op.NearestMode {
	case "round_prefer_floor":
		at = math.Ceil(at - 0.5)
	case "round_prefer_ceil":
		at += 0.5
	case "ceil":
		at = math.Ceil(at)
	}
	return int(min(max(at, 0), float64(p.In-1)))
}

func resizeFilter(op *ops.Resize, p *resizePass) resample.Filter {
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
