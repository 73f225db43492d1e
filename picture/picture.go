// Package picture reads image files upright, and makes them into a model's input as Pillow and transformers do.
package picture

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"os"
	"strings"

	"github.com/pkg/errors"

	decoder "github.com/inlay/inlay/internal/picture"
)

// Open reads a file for [Decode].
func Open(path string) (image.Image, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := Decode(data)
	return m, errors.WithMessage(err, path)
}

// Decode reads a JPEG, PNG, WebP, TIFF, BMP or PNM file of up to 2²⁶ pixels, and turns it as its EXIF or XMP orientation says.
// It keeps transparency and, except from PNM, 16-bit samples. It applies no colour profile.
func Decode(data []byte) (image.Image, error) {
	if err := checkDensity(data); err != nil {
		return nil, err
	}
	p, err := decoder.Decode(data, decoder.Budget{Context: context.Background(), CheckMemory: func(int) error { return nil }})
	if errors.Is(err, decoder.ErrCorrupt) {
		if cause, found := strings.CutSuffix(err.Error(), ": "+decoder.ErrCorrupt.Error()); found {
			return nil, errors.Errorf("the picture is damaged: %s", cause)
		}
		return nil, errors.New("it is not a JPEG, PNG, WebP, TIFF, BMP or PNM picture that can be read")
	}
	if err != nil {
		return nil, err
	}
	return rasterOf(withAllSamples(p, data)).upright(orientation(data)).image(), nil
}

// checkDensity spares the memory for a file that cannot be whole. Nothing in JPEG or PNG is denser than a PNG of one bit a pixel.
func checkDensity(data []byte) error {
	const deflateRatio = 1032
	c, format, _ := image.DecodeConfig(bytes.NewReader(data))
	pixels := int64(c.Width) * int64(c.Height)
	if (format == "png" || format == "jpeg") && pixels <= decoder.MaxPixels && pixels > 8*deflateRatio*int64(len(data)) {
		return errors.Errorf("the picture claims to be %dx%d, more than its %d bytes can hold", c.Width, c.Height, len(data))
	}
	return nil
}

// withAllSamples joins the decoder's colours, which are right for every format, with what its source has besides.
func withAllSamples(p decoder.Picture, file []byte) image.Image {
	bounds := image.Rect(0, 0, p.Width, p.Height)
	switch p.Source.(type) {
	case *image.Gray, *image.Gray16, *image.NRGBA, *image.NRGBA64, *image.RGBA64:
		return p.Source
	case nil:
		if isPixmap := file[1] == '3' || file[1] == '6'; !isPixmap {
			return &image.Gray{Pix: p.Gray(), Stride: p.Width, Rect: bounds}
		}
	}
	m := image.NewNRGBA(bounds)
	for i := range p.Width * p.Height {
		from, to := p.RGB[3*i:][:3], m.Pix[4*i:][:4]
		to[0], to[1], to[2], to[3] = from[0], from[1], from[2], 0xff
	}
	if p.Source != nil && !isOpaque(p.Source) {
		for i := range p.Width * p.Height {
			m.Pix[4*i+3] = color.AlphaModel.Convert(p.Source.At(i%p.Width, i/p.Width)).(color.Alpha).A
		}
	}
	return m
}

func isOpaque(m image.Image) bool {
	o, tells := m.(interface{ Opaque() bool })
	return tells && o.Opaque()
}
