// Package picture decodes image files to 8-bit RGB.
package picture

import (
	"bytes"
	"cmp"
	"context"
	"image"
	"image/color"
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"
)

// MaxPixels bounds an image, since a few bytes can claim any size.
const MaxPixels = 1 << 26

// ErrCorrupt says that data is damaged, or is in no known format.
var ErrCorrupt = errors.New("not a valid image")

// Picture is rows of pixels, each of a red, a green and a blue byte.
type Picture struct {
	Height, Width int
	RGB           []byte
	// Source has the transparency and the 16-bit samples that RGB lacks. It is nil for PNM.
	Source image.Image
}

func newPicture(height, width int) Picture {
	return Picture{Height: height, Width: width, RGB: make([]byte, 3*height*width)}
}

// Gray returns each pixel's luma, as ITU-R BT.601 defines it.
func (p Picture) Gray() []byte {
	gray := make([]byte, 0, len(p.RGB)/3)
	for c := range slices.Chunk(p.RGB, 3) {
		luma, _, _ := color.RGBToYCbCr(c[0], c[1], c[2])
		gray = append(gray, luma)
	}
	return gray
}

// A Budget is the time and memory that decoding may take.
type Budget struct {
	Context context.Context
	// CheckMemory fails if so many bytes may not be held.
	CheckMemory func(bytes int) error
}

// resultBytes is what a pixel takes in a Picture and in its Gray.
const resultBytes = 4

// admit checks an image's size, and the memory for it, its file and a decoder's own bytes.
func (b Budget) admit(file []byte, height, width int, decoderBytes int64) error {
	if err := checkSize(height, width); err != nil {
		return err
	}
	total := int64(len(file)) + int64(height*width)*resultBytes + decoderBytes
	return b.CheckMemory(int(min(total, math.MaxInt)))
}

func startsWith(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}

// Decode reads JPEG, PNG, BMP, TIFF, WebP or PNM, and drops any transparency. An image that may
// be valid, but is too large or of a kind that it cannot read, gives another error than [ErrCorrupt].
func Decode(data []byte, budget Budget) (Picture, error) {
	if name := unsupportedKind(data); name != "" {
		return Picture{}, errors.Errorf("%s is not supported", name)
	}
	if startsWith(data, "P1", "P2", "P3", "P4", "P5", "P6") {
		return decodePNM(data, budget)
	}
	for _, f := range formats {
		if startsWith(data, f.prefixes...) {
			return f.read(data, budget)
		}
	}
	return Picture{}, ErrCorrupt
}

func checkSize(height, width int) error {
	if height < 1 || width < 1 {
		return ErrCorrupt
	}
	if height > MaxPixels/width {
		return errors.Errorf("the image has %d by %d pixels, but the limit is %d in all", width, height, MaxPixels)
	}
	return nil
}

func (f format) read(data []byte, budget Budget) (Picture, error) {
	ctx := budget.Context
	config, err := f.config(newReader(ctx, data))
	if err != nil {
		return Picture{}, cmp.Or(ctx.Err(), f.classify(err))
	}
	if err := budget.admit(data, config.Height, config.Width, f.workingBytes(data, config)); err != nil {
		return Picture{}, err
	}
	// The decoder may outlive the call, and data may not.
	file := newReader(ctx, bytes.Clone(data))
	return untilDone(ctx, func() (Picture, error) {
		decoded, err := f.decode(file)
		if err != nil {
			return Picture{}, f.classify(err)
		}
		var p Picture
		switch m := decoded.(type) {
		case *image.YCbCr:
			p = fromYCbCr(ctx, m, f.levels)
		case *image.NYCbCrA:
			p = fromYCbCr(ctx, &m.YCbCr, f.levels)
		default:
			p = fromImage(ctx, decoded)
		}
		p.Source = decoded
		return p, nil
	})
}

// classify turns a decoder's error into [ErrCorrupt] if it shows that the file is damaged.
func (f format) classify(err error) error {
	truncated := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if truncated || f.damaged(err) {
		return errors.WithMessage(ErrCorrupt, err.Error())
	}
	return errors.WithMessage(err, "the image cannot be decoded")
}

// fromImage stops short once the context is done.
func fromImage(ctx context.Context, m image.Image) Picture {
	bounds := m.Bounds()
	p := newPicture(bounds.Dy(), bounds.Dx())
	for i := range p.Height * p.Width {
		if i%p.Width == 0 && ctx.Err() != nil {
			break
		}
		pixel := p.RGB[3*i:]
		switch c := m.At(bounds.Min.X+i%p.Width, bounds.Min.Y+i/p.Width).(type) {
		case color.NRGBA64:
			// A conversion would lose the colour of what is transparent.
			pixel[0], pixel[1], pixel[2] = byte(c.R>>8), byte(c.G>>8), byte(c.B>>8)
		default:
			straight := color.NRGBAModel.Convert(c).(color.NRGBA)
			pixel[0], pixel[1], pixel[2] = straight.R, straight.G, straight.B
		}
	}
	return p
}
