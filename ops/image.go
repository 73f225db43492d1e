package ops

import (
	"cmp"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var pixelFormats = opdef.OneOf("pixel_format", "RGB", "BGR", "Grayscale")

func init() {
	opdef.Define(opdef.Standard("ImageDecoder"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &ImageDecoder{PixelFormat: pixelFormats.Read(a)}
	})
}

// ImageDecoder turns the bytes of an image file into rows of pixels.
type ImageDecoder struct {
	// PixelFormat is "RGB", "BGR" or "Grayscale".
	PixelFormat string
}

func (*ImageDecoder) Type() ir.OpType { return opdef.Standard("ImageDecoder") }

// Channels returns the number of bytes for a pixel.
func (op *ImageDecoder) Channels() int {
	if op.PixelFormat == "Grayscale" {
		return 1
	}
	return 3
}

func (op *ImageDecoder) Infer(c *ir.Inference) error {
	if err := pixelFormats.Check(op.PixelFormat); err != nil {
		return err
	}
	c.SetTensor(0, tensor.Uint8, ir.Shape{ir.Unknown(), ir.Unknown(), ir.Int(op.Channels())})
	return cmp.Or(infer.Types(1<<tensor.Uint8).CheckOperands(c.In[0]), infer.CheckShape("the input", c.In[0], ir.Unknown()))
}
