package datafile

import (
	"bytes"
	"image"
	"image/color"
	_ "image/jpeg"
	_ "image/png"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/image/draw"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// ImageOptions says how a picture becomes a tensor. The zero value follows the model.
type ImageOptions struct {
	// Width and Height are the size to resize to, where the model fixes none.
	// Zero keeps the picture's own.
	Width, Height int
	// Layout is "NCHW" or "NHWC", for a model whose shape does not tell.
	Layout string
	// Mean and Std turn each value v in [0, 1] into (v - mean) / std. Each has
	// one number, or one for each channel.
	Mean, Std []float64
}

const (
	maxPixels = 1 << 26
	maxSide   = 1 << 16
	// maxResized is lower because resizing and the tensor take 32 bytes a pixel.
	maxResized = 1 << 24
)

func (r *reader) picture(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	dtype := info.DType
	switch {
	case dtype == tensor.Undefined:
		dtype = tensor.Float32
	case dtype != tensor.Uint8 && !dtype.IsFloat():
		return nil, errors.Errorf("a picture gives floats or uint8, but the model wants %v", dtype)
	case dtype == tensor.Uint8 && len(r.image.Mean)+len(r.image.Std) > 0:
		return nil, errors.New("mean and std apply to floats, but the model wants uint8")
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, errors.Wrap(err, "not a PNG or JPEG picture that can be read")
	}
	g, err := r.image.geometry(info, config)
	if err != nil {
		return nil, err
	}
	if err := checkSizes(config, g, len(data)); err != nil {
		return nil, err
	}
	mean, std, err := r.image.normalisation(g.channels)
	if err != nil {
		return nil, err
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, errors.Wrap(err, "the picture is damaged")
	}
	values := samples(r.prepare(picture, g), g, func(channel int, v float64) float64 {
		if dtype == tensor.Uint8 {
			return math.Round(255 * v)
		}
		return (v - mean[channel]) / std[channel]
	})
	return toFloats(dtype, values, g.shape(), element)
}

func checkSizes(picture image.Config, g geometry, fileBytes int) error {
	within := func(width, height int, limit int64) bool {
		return min(width, height) > 0 && max(width, height) <= maxSide && int64(width)*int64(height) <= limit
	}
	switch {
	case !within(picture.Width, picture.Height, maxPixels):
		return errors.Errorf("the picture is %dx%d; the limit is %d pixels, and %d on a side", picture.Width, picture.Height, maxPixels, maxSide)
	// Nothing in either format is denser than a PNG of one bit a pixel.
	case !within(picture.Width, picture.Height, 8*deflateRatio*int64(fileBytes)):
		return errors.Errorf("the picture claims to be %dx%d, more than its %d bytes can hold", picture.Width, picture.Height, fileBytes)
	// Resizing changes the width first, and then the height.
	case !within(g.width, g.height, maxResized) || !within(g.width, picture.Height, maxResized):
		return errors.Errorf("cannot make a %dx%d input from a %dx%d picture; sizes must be positive, and the limit is %d pixels",
			g.width, g.height, picture.Width, picture.Height, maxResized)
	}
	return nil
}

func (o ImageOptions) normalisation(channels int) (mean, std []float64, err error) {
	if mean, err = perChannel("mean", o.Mean, 0, channels); err != nil {
		return nil, nil, err
	}
	if slices.Contains(o.Std, 0) {
		return nil, nil, errors.New("std must not be 0")
	}
	std, err = perChannel("std", o.Std, 1, channels)
	return mean, std, err
}

func perChannel(name string, given []float64, otherwise float64, channels int) ([]float64, error) {
	switch len(given) {
	case 0:
		return slices.Repeat([]float64{otherwise}, channels), nil
	case 1:
		return slices.Repeat(given, channels), nil
	case channels:
		return given, nil
	}
	return nil, errors.Errorf("%s has %d numbers, but the input's channel count is %d", name, len(given), channels)
}

func isGrey(model color.Model) bool { return model == color.GrayModel || model == color.Gray16Model }

// prepare resizes a picture, and notes what is lost on the way to g.
func (r *reader) prepare(picture image.Image, g geometry) image.Image {
	if o, ok := picture.(interface{ Opaque() bool }); ok && !o.Opaque() && g.channels != 4 {
		r.notef("put the transparent picture on black")
	}
	if g.channels == 1 && !isGrey(picture.ColorModel()) {
		r.notef("converted the picture to grey")
	}
	from, to := picture.Bounds(), image.Rect(0, 0, g.width, g.height)
	if from == to {
		return picture
	}
	r.notef("resized %dx%d to %dx%d", from.Dx(), from.Dy(), g.width, g.height)
	resized := image.NewRGBA64(to)
	draw.BiLinear.Scale(resized, to, picture, from, draw.Src, nil)
	return resized
}

// samples lays out a picture's values in g's order, passing each through scale.
func samples(picture image.Image, g geometry, scale func(channel int, v float64) float64) []float64 {
	pixelStride, channelStride := 1, g.width*g.height
	if strings.HasSuffix(g.axes, "C") {
		pixelStride, channelStride = g.channels, 1
	}
	values := make([]float64, g.channels*g.height*g.width)
	for i := range g.height * g.width {
		pixel := components(picture.At(i%g.width, i/g.width), g.channels)
		for c, v := range pixel[:g.channels] {
			values[i*pixelStride+c*channelStride] = scale(c, v/0xffff)
		}
	}
	return values
}

// components gives grey, RGB or RGBA, from 0 to 0xffff.
func components(c color.Color, channels int) [4]float64 {
	if channels == 4 {
		// The colour models convert by way of premultiplied alpha, which would round these.
		if n, ok := c.(color.NRGBA); ok {
			return [4]float64{0x101 * float64(n.R), 0x101 * float64(n.G), 0x101 * float64(n.B), 0x101 * float64(n.A)}
		}
		n := color.NRGBA64Model.Convert(c).(color.NRGBA64)
		return [4]float64{float64(n.R), float64(n.G), float64(n.B), float64(n.A)}
	}
	red, green, blue, _ := c.RGBA()
	if channels == 1 {
		// The luma of ITU-R BT.601, as in Pillow and OpenCV.
		return [4]float64{float64(299*red+587*green+114*blue) / 1000}
	}
	return [4]float64{float64(red), float64(green), float64(blue)}
}
