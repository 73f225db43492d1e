package picture

import (
	"cmp"
	"image"
	"math"

	"github.com/pkg/errors"

	decoder "github.com/inlay/inlay/internal/picture"
)

const (
	maxSide = 1 << 16
	// maxFramePixels is lower than the limit for a file, because a tensor is made by way of float64.
	maxFramePixels = 1 << 24
	// letterboxGrey is what YOLO models are trained with, out of 255.
	letterboxGrey = 114
)

// A placement is the size that a picture is resized to, and that of the tensor's frame, in whose middle it goes.
type placement struct {
	resized, frame image.Point
	// corner is where the resized picture starts in the frame.
	corner image.Point
	// padding is the level around it, out of 255.
	padding uint32
}

// cropped leaves an odd pixel as transformers does: one more is cut from the end, or added at the start.
func cropped(resized, frame image.Point) placement {
	spare := resized.Sub(frame)
	return placement{resized: resized, frame: frame, corner: image.Pt(-(spare.X >> 1), -(spare.Y >> 1))}
}

func letterboxed(size, frame image.Point) placement {
	scale := min(float64(frame.X)/float64(size.X), float64(frame.Y)/float64(size.Y))
	scaled := func(n int) int { return max(int(math.RoundToEven(float64(n)*scale)), 1) }
	resized := image.Pt(scaled(size.X), scaled(size.Y))
	return placement{resized, frame, frame.Sub(resized).Div(2), letterboxGrey}
}

// covering is the least size in a picture's proportions that covers another, rounded down.
func covering(size, least image.Point) image.Point {
	if float64(size.X)*float64(least.Y) <= float64(size.Y)*float64(least.X) {
		return image.Pt(least.X, floor(float64(least.X)*float64(size.Y)/float64(size.X)))
	}
	return image.Pt(floor(float64(least.Y)*float64(size.X)/float64(size.Y)), least.Y)
}

// floor stops at a size that no check lets through.
func floor(x float64) int { return int(min(x, math.MaxInt32)) }

func centreCropped(size, frame image.Point, fraction float64) placement {
	least := image.Pt(floor(float64(frame.X)/fraction), floor(float64(frame.Y)/fraction))
	return cropped(covering(size, least), frame)
}

// place takes each side of the frame from the model if it is fixed there, or else from the fields, the config or the picture.
func (p Preprocessor) place(size image.Point, l layout) (placement, error) {
	natural := cropped(size, size)
	if p.config != nil {
		natural = p.config.place(size)
	}
	frame := l.frame(image.Pt(cmp.Or(p.Width, natural.frame.X), cmp.Or(p.Height, natural.frame.Y)))
	switch {
	case cmp.Or(p.Width, frame.X) != frame.X || cmp.Or(p.Height, frame.Y) != frame.Y:
		return placement{}, errors.Errorf("cannot resize to %dx%d, as the model wants %v", p.Width, p.Height, l.declared)
	case !(p.CropFraction >= 0 && p.CropFraction <= 1) || p.CropFraction != 0 && p.Fit != "crop":
		return placement{}, errors.Errorf("a crop fraction must be from 0 to 1, and needs the fit \"crop\"; these are %v and %q", p.CropFraction, p.Fit)
	case p.config != nil && p.Fit == "" && p.Width == 0 && p.Height == 0:
		if frame != natural.frame {
			return placement{}, errors.Errorf("%s makes the picture %dx%d, but the model wants %v; give a fit: stretch, crop or letterbox",
				p.config.path, natural.frame.X, natural.frame.Y, l.declared)
		}
		return natural, nil
	case p.Fit == "" || p.Fit == "stretch":
		return cropped(frame, frame), nil
	case p.Fit == "crop":
		return centreCropped(size, frame, cmp.Or(p.CropFraction, 1)), nil
	case p.Fit == "letterbox":
		return letterboxed(size, frame), nil
	}
	return placement{}, errors.Errorf("fit %q is not stretch, crop or letterbox", p.Fit)
}

// window is the part of the resized picture that is in the frame.
func (p placement) window() image.Rectangle {
	return image.Rectangle{Max: p.frame}.Sub(p.corner).Intersect(image.Rectangle{Max: p.resized})
}

func (p placement) check(size image.Point) error {
	within := func(size image.Point, side int, pixels int64) bool {
		return min(size.X, size.Y) > 0 && max(size.X, size.Y) <= side && int64(size.X)*int64(size.Y) <= pixels
	}
	// Resizing changes the width first, and then the height.
	halfway := image.Pt(p.frame.X, size.Y)
	if within(p.frame, maxSide, maxFramePixels) && within(halfway, maxSide, decoder.MaxPixels) && within(p.resized, decoder.MaxPixels, math.MaxInt64) {
		return nil
	}
	return errors.Errorf("cannot make a %dx%d input from a %dx%d picture; sizes must be positive, and the limit is %d pixels, and %d on a side",
		p.frame.X, p.frame.Y, size.X, size.Y, maxFramePixels, maxSide)
}
