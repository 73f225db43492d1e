package builtin

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/picture"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() { registerFallback(runImageDecoder) }

func runImageDecoder(call *opx.HostCall, op *ops.ImageDecoder) error {
	p, err := picture.Decode(call.In[0].(*tensor.Tensor).Bytes(), picture.Budget{Context: call.Context, CheckMemory: call.CheckMemory})
	// The specification asks for an empty image in place of a corrupt one.
	if err != nil && !errors.Is(err, picture.ErrCorrupt) {
		return err
	}
	pixels := p.RGB
	switch op.PixelFormat {
	case "Grayscale":
		pixels = p.Gray()
	case "BGR":
		for pixel := range slices.Chunk(pixels, 3) {
			slices.Reverse(pixel)
		}
	}
	call.Out[0], err = tensor.New(pixels, p.Height, p.Width, op.Channels())
	return err
}
