package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var samplingModes = opdef.OneOf("mode", "linear", "nearest", "cubic")
var paddingModes = opdef.OneOf("padding_mode", "zeros", "border", "reflection")

func init() {
	binary := opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}
	opdef.Define(opdef.Standard("GridSample"), binary, func(a *opdef.Attributes) ir.Op {
		return &GridSample{Mode: samplingModes.Read(a),
			Padding: paddingModes.Read(a), AlignCorners: a.Bool("align_corners", false)}
	})
	opdef.Define(opdef.Standard("AffineGrid"), binary, func(a *opdef.Attributes) ir.Op { return &AffineGrid{a.Bool("align_corners", false)} })
	opdef.Define(opdef.Standard("DeformConv"), opdef.Arity{Required: 3, Inputs: 5, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &DeformConv{Window: parseWindowWithout(a, "auto_pad"), Group: parseCountOrOne(a, "group"), OffsetGroup: parseCountOrOne(a, "offset_group")}
	})
}

// GridSample interpolates images at the points of a grid, whose coordinates run from -1 to 1.
type GridSample struct {
	Mode, Padding string
	AlignCorners  bool
}

func (*GridSample) Type() ir.OpType { return opdef.Standard("GridSample") }

func (op *GridSample) Infer(c *ir.Inference) error {
	if err := cmp.Or(samplingModes.Check(op.Mode), paddingModes.Check(op.Padding)); err != nil {
		return err
	}
	x, grid, types := c.In[0], c.In[1], infer.Numbers|infer.Bool
	if op.Mode == "nearest" {
		types |= 1 << tensor.String
	}
	err := cmp.Or(types.Check("the input", x.DType), infer.Floats.Check("the grid", grid.DType),
		infer.CheckLeastRank("the input", x, 3), checkHasRank("the grid", grid, x.Rank()))
	if err != nil {
		return err
	}
	points := grid.Shape[1 : x.Rank()-1]
	c.SetTensor(0, x.DType, slices.Concat(x.Shape[:2], points))
	return infer.CheckShape("the grid", grid, slices.Concat(x.Shape[:1], points, ir.Dims(len(points)))...)
}

// AffineGrid transforms the coordinates of an image's pixels, as [GridSample] counts them.
type AffineGrid struct{ AlignCorners bool }

func (*AffineGrid) Type() ir.OpType { return opdef.Standard("AffineGrid") }

func (*AffineGrid) Infer(c *ir.Inference) error {
	theta := c.In[0]
	size, known, err := needSizes(c, 1, "the size")
	if err := cmp.Or(err, infer.Floats.CheckOperands(theta)); err != nil || !known {
		c.Set(0, infer.Unranked(theta.DType))
		return err
	}
	if len(size) != 4 && len(size) != 5 {
		return errors.Errorf("the size is %v, but must have 4 or 5 values", size)
	}
	rank := len(size) - 2
	if err := infer.CheckShape("theta", theta, size[0], ir.Int(rank), ir.Int(rank+1)); err != nil {
		return err
	}
	c.SetTensor(0, theta.DType, slices.Concat(theta.Shape[:1], size[2:], ir.Dims(rank)))
	return nil
}

// DeformConv is a convolution whose taps are each moved by an offset, and scaled by a mask.
type DeformConv struct {
	Window
	Group, OffsetGroup int
}

func (*DeformConv) Type() ir.OpType { return opdef.Standard("DeformConv") }

func (op *DeformConv) Infer(c *ir.Inference) error {
	x, w := c.In[0].Shape, c.In[1].Shape
	shape, err := (&Conv{Window: op.Window, Group: op.Group}).OutputShape(x, w)
	if err != nil {
		return err
	}
	c.SetTensor(0, c.In[0].DType, shape)
	taps := w[2:].Len().Mul(ir.Int(op.OffsetGroup))
	return cmp.Or(infer.Floats.CheckOperands(c.In...), checkDivides("input channels", x[1], ir.Int(op.OffsetGroup)),
		infer.CheckShape("the offset", c.In[2], infer.WithSize(shape, 1, taps.Mul(ir.Int(len(x)-2)))...),
		infer.CheckShape("the bias", c.Input(3), shape[1]), infer.CheckShape("the mask", c.Input(4), infer.WithSize(shape, 1, taps)...))
}
