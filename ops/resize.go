package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var resizeModes = opdef.OneOf("mode", "nearest", "linear", "cubic")
var coordinateModes = opdef.OneOf("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn")
var nearestModes = opdef.OneOf("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
var aspectPolicies = opdef.OneOf("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")

func init() {
	opdef.Define(opdef.Standard("Resize"), opdef.Arity{Required: 1, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		op := &Resize{
			Mode:         resizeModes.Read(a),
			Coordinates:  coordinateModes.Read(a),
			NearestMode:  nearestModes.Read(a),
			AspectPolicy: aspectPolicies.Read(a),
			Axes:         a.Ints("axes"), Antialias: a.Bool("antialias", false), ExcludeOutside: a.Bool("exclude_outside", false),
			CubicA: a.Float("cubic_coeff_a", -0.75), Extrapolation: a.Float("extrapolation_value", 0),
		}
		if len(op.Axes) == 0 {
			op.Axes = nil
		}
		return op
	})
}

const (
	resizeRegion = iota + 1
	resizeScales
	resizeSizes
)

// imageTypes is what the operators that rearrange or sample images take.
const imageTypes = infer.Numbers | infer.Bool | 1<<tensor.String | 1<<tensor.Complex64 | 1<<tensor.Complex128

// Resize interpolates a tensor to other sizes.
type Resize struct {
	Mode, Coordinates, NearestMode, AspectPolicy string
	// Axes is nil for all of them.
	Axes                      []int
	Antialias, ExcludeOutside bool
	CubicA, Extrapolation     float32
}

// ResizedAxis is what a Resize does to one axis.
type ResizedAxis struct {
	Axis, In, Out int
	// The scale is Numerator/Denominator, kept apart so that coordinates that are whole come out so.
	Numerator, Denominator float64
	// Start and End are the region to crop, as shares of the axis.
	Start, End float64
	// isRounded says that the scale is a float32 that may only be near the one meant.
	isRounded bool
}

func (*Resize) Type() ir.OpType { return opdef.Standard("Resize") }

// Crops reports whether the region of interest applies.
func (op *Resize) Crops() bool { return op.Coordinates == "tf_crop_and_resize" }

// listed returns an input, or nil if it is omitted or, as opset 11 has it, empty.
func (*Resize) listed(in []*ir.Info, i int) *ir.Info {
	if i >= len(in) || in[i] == nil || in[i].Shape.Len().Is(0) {
		return nil
	}
	return in[i]
}

func (op *Resize) axes(rank int) ([]int, error) {
	if op.Axes == nil {
		return firstAxes(rank), nil
	}
	return infer.Axes(op.Axes, rank)
}

func (op *Resize) Infer(c *ir.Inference) error {
	if err := cmp.Or(resizeModes.Check(op.Mode), coordinateModes.Check(op.Coordinates), nearestModes.Check(op.NearestMode), aspectPolicies.Check(op.AspectPolicy)); err != nil {
		return err
	}
	x, types := c.In[0], imageTypes
	if op.Mode != "nearest" {
		types &^= 1 << tensor.String
	}
	axes, err := op.axes(x.Rank())
	if err := cmp.Or(err, types.Check("the input", x.DType), op.needRegion(c, len(axes))); err != nil {
		return err
	}
	from := make(ir.Shape, len(axes))
	for i, axis := range axes {
		from[i] = x.Shape[axis]
	}
	to, err := op.outputSizes(c, from)
	if err != nil {
		return err
	}
	shape := slices.Clone(x.Shape)
	for i, axis := range axes {
		if from[i].Is(0) && ir.Int(0).Less(to[i]) || ir.Int(ir.MaxSymbol).Less(to[i]) {
			return errors.Errorf("axis %d cannot be resized from %v to %v", axis, from[i], to[i])
		}
		shape[axis] = to[i]
	}
	c.SetTensor(0, x.DType, shape)
	return nil
}

// Gradient implements [ir.Differentiable]. Scales get none, as sizes do not.
func (op *Resize) Gradient(b *ir.Backward) error {
	if op.Crops() && (tape{b}).wants(resizeRegion) {
		return errors.New("its region has no gradient")
	}
	inputs := []*ir.Value{b.Out[0], nil, b.Input(resizeScales), nil, tape{b}.shapeOf(b.Inputs[0])}
	if op.Crops() {
		inputs[resizeRegion] = b.Input(resizeRegion)
	}
	if op.AspectPolicy != "stretch" {
		inputs[resizeSizes] = b.Input(resizeSizes)
	}
	b.In[0] = b.Apply(&backward.Resize{Of: op}, inputs...)
	return nil
}

func (op *Resize) needRegion(c *ir.Inference, axes int) error {
	region := op.listed(c.In, resizeRegion)
	if !op.Crops() || region == nil {
		return nil
	}
	c.Need(resizeRegion)
	return cmp.Or(infer.Floats.Check("roi", region.DType), infer.CheckShape("roi", region, ir.Int(2*axes)))
}

func (op *Resize) outputSizes(c *ir.Inference, from ir.Shape) (ir.Shape, error) {
	scales, sizes, count := op.listed(c.In, resizeScales), op.listed(c.In, resizeSizes), ir.Int(len(from))
	switch {
	case scales == nil && sizes == nil, scales != nil && sizes != nil && scales.IsConcrete() && sizes.IsConcrete():
		return nil, errors.New("exactly one of scales and sizes must be given")
	case scales != nil && sizes != nil:
		// Either may yet turn out to be empty.
		return ir.UnknownDims(len(from)), nil
	case scales != nil:
		if err := cmp.Or(infer.Floats.Check("scales", scales.DType), infer.CheckShape("scales", scales, count)); err != nil {
			return nil, err
		}
		return scaledSizes(from, c.Need(resizeScales))
	}
	to, known, err := needSizes(c, resizeSizes, "sizes")
	if err := cmp.Or(err, infer.CheckShape("sizes", sizes, count)); err != nil || !known {
		return ir.UnknownDims(len(from)), err
	}
	if op.AspectPolicy == "stretch" {
		return to, nil
	}
	return op.sizesInProportion(from, to), nil
}

// exactScaleUnit is the denominator of the scales that are taken to be exact.
const exactScaleUnit = 1024

func isExactScale(scale float64) bool {
	return scale*exactScaleUnit == math.Floor(scale*exactScaleUnit)
}

func scaledSizes(from ir.Shape, scales *tensor.Tensor) (ir.Shape, error) {
	to := ir.UnknownDims(len(from))
	if scales == nil {
		return to, nil
	}
	for i, scale := range scales.Float64s() {
		size, known := from[i].Int()
		switch {
		case !(scale > 0 && scale*float64(max(size, 1)) <= ir.MaxSymbol):
			return nil, errors.Errorf("scale %v must be positive, and give a size of at most %d", scale, ir.MaxSymbol)
		case known && isExactScale(scale):
			to[i] = truncatedSize(float64(size) * scale)
		case known:
			// The product is a float32, so that 10 times 0.7 is 7.
			to[i] = truncatedSize(float64(float32(float64(size) * scale)))
		case isExactScale(scale) && scale*exactScaleUnit <= ir.MaxSymbol:
			unit := 1.0
			for scale*unit != math.Floor(scale*unit) {
				unit *= 2
			}
			to[i] = from[i].Mul(ir.Int(int(scale * unit))).FloorDiv(ir.Int(int(unit)))
		}
	}
	return to, nil
}

// truncatedSize drops the fraction of a size. One that is too large stays so, without overflowing.
func truncatedSize(size float64) ir.Dim { return ir.Int(int(min(size, ir.MaxSymbol+1, math.MaxInt))) }

// commonScale returns the scale that the policy picks, as a fraction.
func (op *Resize) commonScale(from, to []int) (numerator, denominator int) {
	for i, size := range from {
		smaller := float64(to[i])*float64(denominator) < float64(numerator)*float64(size)
		if size > 0 && (denominator == 0 || smaller == (op.AspectPolicy == "not_larger")) {
			numerator, denominator = to[i], size
		}
	}
	return numerator, max(denominator, 1)
}

func (op *Resize) sizesInProportion(from, to ir.Shape) ir.Shape {
	sizes := ir.UnknownDims(len(from))
	in, inKnown := from.Ints()
	if asked, known := to.Ints(); known && inKnown {
		numerator, denominator := op.commonScale(in, asked)
		for i, size := range in {
			sizes[i] = truncatedSize(float64(size)*float64(numerator)/float64(denominator) + 0.5)
		}
	}
	return sizes
}

// Resolve lists the axes that change, given inputs that Infer had all it needed of, and the output's shape.
func (op *Resize) Resolve(in []*ir.Info, out []int) []ResizedAxis {
	shape, _ := in[0].Shape.Ints()
	axes, _ := op.axes(len(shape))
	from, resized := make([]int, len(axes)), make([]ResizedAxis, len(axes))
	for i, axis := range axes {
		from[i] = shape[axis]
	}
	for i, axis := range axes {
		r := ResizedAxis{Axis: axis, In: from[i], Out: out[axis], Numerator: float64(out[axis]), Denominator: float64(from[i]), End: 1}
		if scales := op.listed(in, resizeScales); scales != nil {
			r.Numerator, r.Denominator = scales.Const.Float64s()[i], 1
			r.isRounded = !isExactScale(r.Numerator)
		} else if op.AspectPolicy != "stretch" {
			asked, _ := constantSizes(in[resizeSizes].Const).Ints()
			numerator, denominator := op.commonScale(from, asked)
			r.Numerator, r.Denominator = float64(numerator), float64(denominator)
		}
		if region := op.listed(in, resizeRegion); region != nil && op.Crops() {
			bounds := region.Const.Float64s()
			r.Start, r.End = bounds[i], bounds[len(axes)+i]
		}
		resized[i] = r
	}
	return slices.DeleteFunc(resized, func(r ResizedAxis) bool { return r.Numerator == r.Denominator && r.Start == 0 && r.End == 1 })
}

func constantSizes(t *tensor.Tensor) ir.Shape {
	sizes := make(ir.Shape, t.Len())
	for i, n := range t.Int64s() {
		sizes[i] = ir.Int(int(n))
	}
	return sizes
}

// Source returns the coordinate in the input that a position in the output stands for.
// It only rises, or only falls, with the position.
func (op *Resize) Source(r *ResizedAxis, position int) float64 {
	x, last := float64(position), float64(r.In-1)
	unscaled := func(x float64) float64 {
		x = x * r.Denominator / r.Numerator
		if r.isRounded && op.Mode == "nearest" {
			return float64(float32(x))
		}
		return x
	}
	switch op.Coordinates {
	case "asymmetric":
		return unscaled(x)
	case "tf_half_pixel_for_nn":
		return unscaled(x + 0.5)
	case "half_pixel_symmetric":
		return float64(r.In)/2 + unscaled(x+0.5-float64(r.Out)/2) - 0.5
	case "align_corners":
		if r.Out == 1 {
			return 0
		}
		return x * last / float64(r.Out-1)
	case "tf_crop_and_resize":
		if r.Out == 1 {
			return (r.Start + r.End) * last / 2
		}
		from, to := r.Start*last, r.End*last
		at := from + x*(r.End-r.Start)*last/float64(r.Out-1)
		// Rounding must not carry the region's end off the image.
		return min(max(at, min(from, to)), max(from, to))
	case "pytorch_half_pixel":
		if r.Out == 1 {
			return 0
		}
	}
	return unscaled(x+0.5) - 0.5
}
