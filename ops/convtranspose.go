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

func init() {
	opdef.Define(opdef.Standard("ConvTranspose"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &ConvTranspose{Window: parseWindow(a), Group: parseCountOrOne(a, "group"),
			OutputPadding: parseSizeList(a, "output_padding"), OutputShape: parseSizeList(a, "output_shape")}
	})
	opdef.Define(opdef.Standard("Col2Im"), opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Col2Im{parseWindowWithout(a, "auto_pad", "kernel_shape")}
	})
}

// parseCountOrOne reads a positive integer that is 1 by default.
func parseCountOrOne(a *opdef.Attributes, name string) int {
	n := a.Int(name, 1)
	if n < 1 || n > ir.MaxSymbol {
		a.Fail("attribute %q is %d, but must be from 1 to %d", name, n, ir.MaxSymbol)
	}
	return n
}

// parseSizeList returns nil for an empty list.
func parseSizeList(a *opdef.Attributes, name string) []int {
	sizes := a.Ints(name)
	if len(sizes) == 0 {
		return nil
	}
	if slices.Min(sizes) < 0 || slices.Max(sizes) > ir.MaxSymbol {
		a.Fail("attribute %q is %v, but its values must be from 0 to %d", name, sizes, ir.MaxSymbol)
	}
	return sizes
}

func parseWindowWithout(a *opdef.Attributes, names ...string) Window {
	for _, name := range names {
		if a.Has(name) {
			a.Fail("attribute %q is not supported", name)
		}
	}
	return parseWindow(a)
}

func checkDivides(what string, size, parts ir.Dim) error {
	if size.FloorDiv(parts).Mul(parts).Differs(size) {
		return errors.Errorf("%v %s cannot be divided into %v groups", size, what, parts)
	}
	return nil
}

// ConvTranspose is the gradient of a convolution with respect to its input, plus a bias.
type ConvTranspose struct {
	Window
	Group int
	// Either is nil if it is not given. OutputShape may start with the batch and the channels, which have no effect.
	OutputPadding, OutputShape []int
}

func (*ConvTranspose) Type() ir.OpType { return opdef.Standard("ConvTranspose") }

func (op *ConvTranspose) Infer(c *ir.Inference) error {
	x, w := c.In[0].Shape, c.In[1].Shape
	rank := len(x) - 2
	switch {
	case rank < 1 || len(w) != len(x) || x[1].Differs(w[0]):
		return errors.Errorf("the input has shape %v and the weights %v, but they must have the same rank, of 3 or more, and the same input channels", x, w)
	case op.OutputPadding != nil && len(op.OutputPadding) != rank:
		return errors.Errorf("output_padding is %v, but must have %d values", op.OutputPadding, rank)
	case op.OutputShape != nil && len(op.OutputShape) != rank && len(op.OutputShape) != len(x):
		return errors.Errorf("output_shape is %v, but must have %d values", op.OutputShape, rank)
	}
	shape := ir.Shape{x[0], w[1].Mul(ir.Int(op.Group))}
	err := cmp.Or(infer.Floats.CheckOperands(c.In...), op.check(rank, w[2:]),
		checkDivides("input channels", w[0], ir.Int(op.Group)), infer.CheckShape("the bias", c.Input(2), shape[1]))
	if err != nil {
		return err
	}
	for axis := range rank {
		size := op.outputSize(axis, rank, x[2+axis], w[2+axis])
		if size.Less(ir.Int(0)) {
			return errors.Errorf("the output would have size %v on spatial axis %d", size, axis)
		}
		shape = append(shape, size)
	}
	c.SetTensor(0, c.In[0].DType, shape)
	return nil
}

// Gradient implements [ir.Differentiable].
func (op *ConvTranspose) Gradient(b *ir.Backward) error {
	tape{b}.convolution(op, 0, 0)
	return nil
}

// fullSize is the output's size before the padding is cut off.
func (op *ConvTranspose) fullSize(axis int, input, kernel ir.Dim) ir.Dim {
	one := ir.Int(1)
	extent := kernel.Sub(one).Mul(ir.Int(entryOr(op.Dilations, axis, 1))).Add(one)
	return input.Sub(one).Mul(ir.Int(entryOr(op.Strides, axis, 1))).Add(extent).Add(ir.Int(entryOr(op.OutputPadding, axis, 0)))
}

func (op *ConvTranspose) outputSize(axis, rank int, input, kernel ir.Dim) ir.Dim {
	switch {
	case op.OutputShape != nil:
		return ir.Int(op.OutputShape[len(op.OutputShape)-rank+axis])
	case op.padsToSame():
		return input.Mul(ir.Int(entryOr(op.Strides, axis, 1)))
	}
	return op.fullSize(axis, input, kernel).Sub(ir.Int(entryOr(op.Pads, axis, 0) + entryOr(op.Pads, rank+axis, 0)))
}

// Resolve returns the window of the convolution that is transposed, with this op's Output.
// An output that is larger than the windows reach has negative padding, all of it after.
func (op *ConvTranspose) Resolve(input, kernel []int) ResolvedWindow {
	r := ResolvedWindow{Kernel: kernel}
	for axis, size := range input {
		full, _ := op.fullSize(axis, ir.Int(size), ir.Int(kernel[axis])).Int()
		output, _ := op.outputSize(axis, len(input), ir.Int(size), ir.Int(kernel[axis])).Int()
		before, total := entryOr(op.Pads, axis, 0), max(full-output, 0)
		switch {
		case op.AutoPad == "SAME_UPPER":
			before = total / 2
		case op.AutoPad == "SAME_LOWER", op.OutputShape != nil:
			before = total - total/2
		}
		r.Strides, r.Dilations = append(r.Strides, entryOr(op.Strides, axis, 1)), append(r.Dilations, entryOr(op.Dilations, axis, 1))
		r.PadsBefore, r.PadsAfter, r.Output = append(r.PadsBefore, before), append(r.PadsAfter, full-output-before), append(r.Output, output)
	}
	return r
}

// Col2Im adds blocks, each given as a column, into an image.
type Col2Im struct{ Window }

func (*Col2Im) Type() ir.OpType { return opdef.Standard("Col2Im") }

func (op *Col2Im) Infer(c *ir.Inference) error {
	x := c.In[0]
	image, imageKnown, imageErr := needSizes(c, 1, "image_shape")
	block, blockKnown, blockErr := needSizes(c, 2, "block_shape")
	err := cmp.Or(imageErr, blockErr, (imageTypes&^(1<<tensor.String)).Check("the input", x.DType), checkHasRank("the input", x, 3))
	if err != nil || !imageKnown || !blockKnown {
		c.Set(0, infer.Unranked(x.DType))
		return err
	}
	if len(image) != len(block) || len(image) == 0 {
		return errors.Errorf("image_shape is %v and block_shape %v, but they must have the same length, of 1 or more", image, block)
	}
	positions, err := op.outputSizes(image, block)
	if err != nil {
		return err
	}
	channels := x.Shape[1].FloorDiv(block.Len())
	c.SetTensor(0, x.DType, append(ir.Shape{x.Shape[0], channels}, image...))
	return infer.CheckShape("the input", x, x.Shape[0], channels.Mul(block.Len()), positions.Len())
}

func checkHasRank(what string, info *ir.Info, rank int) error {
	if info != nil && info.Rank() != rank {
		return errors.Errorf("%s has shape %v, but must have rank %d", what, info.Shape, rank)
	}
	return nil
}
