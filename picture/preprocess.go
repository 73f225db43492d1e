package picture

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A Preprocessor says how a picture becomes a model's input. The zero value stretches it to the model's size, and gives
// floats from 0 to 1, or bytes. It is safe to share.
//
// One from [ReadPreprocessor] resizes and crops as its file says, unless Width, Height or Fit is then set.
type Preprocessor struct {
	// Width and Height are the input's size, where the model fixes none. Zero keeps the picture's own.
	Width, Height int
	// Fit is "stretch", which is the default; "crop", which keeps the middle; or "letterbox", which keeps all between bars of grey 114.
	Fit string
	// CropFraction is how much of the shorter side "crop" keeps, such as 0.875 for 224 of 256 pixels. Zero keeps all.
	CropFraction float64
	// Filter is one of Pillow's: "bilinear", which is the default, "bicubic", "lanczos", "nearest", "box" or "hamming".
	Filter string
	// Layout is "NCHW" or "NHWC", for a model whose shape does not tell.
	Layout string
	// BGR puts blue first and red third.
	BGR bool
	// Mean and Std turn each value v in [0, 1] into (v - mean) / std. Each has one number, or one for each channel of the input.
	Mean, Std []float64

	config *config
}

// An Input is a picture that is ready for a model.
type Input struct {
	Tensor *tensor.Tensor
	// Width and Height are the tensor's.
	Width, Height int
	// Notes tell a user what was done to the picture.
	Notes []string

	bounds    image.Rectangle
	placement placement
}

// Box takes a box in pixels of the tensor, as a detector gives it, to the part of the picture that it covers.
func (in *Input) Box(left, top, right, bottom float64) image.Rectangle {
	size, corner, resized := in.bounds.Size(), in.placement.corner, in.placement.resized
	back := func(at float64, corner, resized, size int) int {
		at = (at - float64(corner)) * float64(size) / float64(resized)
		return int(math.Round(min(max(at, 0), float64(size))))
	}
	x := func(at float64) int { return back(at, corner.X, resized.X, size.X) }
	y := func(at float64) int { return back(at, corner.Y, resized.Y, size.Y) }
	return image.Rect(x(left), y(top), x(right), y(bottom)).Add(in.bounds.Min).Intersect(in.bounds)
}

func (in *Input) notef(format string, args ...any) {
	in.Notes = append(in.Notes, fmt.Sprintf(format, args...))
}

// Apply makes a tensor for an input of floats or uint8, whose type may be nil. It has a batch of one, and grey, RGB or RGBA as the model
// wants. Without a channel for it, transparency is put on black, or with a Preprocessor from a file dropped, as transformers does.
func (p Preprocessor) Apply(m image.Image, input *ir.Info) (*Input, error) {
	if m == nil || m.Bounds().Empty() {
		return nil, errors.New("the picture is empty")
	}
	input = cmp.Or(input, &ir.Info{})
	l, err := p.layout(input)
	if err != nil {
		return nil, err
	}
	at, err := p.place(m.Bounds().Size(), l)
	if err != nil {
		return nil, err
	}
	if err := at.check(m.Bounds().Size()); err != nil {
		return nil, err
	}
	f := slices.IndexFunc(filters, func(f filter) bool { return f.name == cmp.Or(p.Filter, "bilinear") })
	if f < 0 {
		return nil, errors.Errorf("filter %q is not bilinear, bicubic, lanczos, nearest, box or hamming", p.Filter)
	}
	source, dtype := rasterOf(m), cmp.Or(input.DType, tensor.Float32)
	components := p.components(source, l)
	scales, err := p.scales(dtype, len(components))
	if err != nil {
		return nil, err
	}
	in := &Input{Width: at.frame.X, Height: at.frame.Y, bounds: m.Bounds(), placement: at}
	if p.config != nil {
		in.notef("followed %s", p.config.path)
	}
	planes := p.planes(in, source, components, filters[f])
	in.notePlacement()
	in.Tensor, err = tensor.FromFloat64s(dtype, at.fill(planes, scales, source.white(), l), l.shape(len(planes), at.frame)...)
	return in, err
}

// components lists what each channel holds.
func (p Preprocessor) components(source raster, l layout) []int {
	natural := 3
	if source.channels == 1 && p.config == nil {
		natural = 1
	}
	switch channels := l.size('C', natural); {
	case channels == 1:
		return []int{luma}
	case p.BGR:
		return []int{blue, green, red, alpha}[:channels]
	default:
		return []int{red, green, blue, alpha}[:channels]
	}
}

// planes gives the part of each component that is in the frame.
func (p Preprocessor) planes(in *Input, source raster, components []int, f filter) []plane {
	at, keepsAlpha := in.placement, slices.Contains(components, alpha)
	var onBlack bool
	switch {
	case isOpaque(source.image()):
	case keepsAlpha:
		// Colours are mixed by their opacity, so that what is invisible does not bleed.
		onBlack = at.resized != source.size && f.weight != nil
	case p.config != nil:
		in.notef("dropped the transparency")
	default:
		onBlack = true
		in.notef("put the transparent picture on black")
	}
	if components[0] == luma && source.channels != 1 {
		in.notef("converted the picture to grey")
	}
	r := newResampler(f, source.size, at.resized, at.window(), source.white())
	planes := make([]plane, len(components))
	for c, component := range components {
		planes[c] = r.resize(source.plane(component, onBlack))
	}
	if keepsAlpha && onBlack {
		for _, colour := range planes[:alpha] {
			colour.divide(planes[alpha], source.white())
		}
	}
	return planes
}

// divide undoes the weighting by opacity.
func (p plane) divide(opacities plane, white uint32) {
	for i, opacity := range opacities.levels {
		if opacity != 0 {
			p.levels[i] = uint16(min(uint32(p.levels[i])*white/uint32(opacity), white))
		}
	}
}

func (in *Input) notePlacement() {
	size, at := in.bounds.Size(), in.placement
	if at.resized != size {
		in.notef("resized %dx%d to %dx%d", size.X, size.Y, at.resized.X, at.resized.Y)
	}
	if kept := at.window().Size(); kept != at.resized {
		in.notef("kept the middle %dx%d", kept.X, kept.Y)
	}
	if at.window().Size() != at.frame {
		in.notef("padded to %dx%d", at.frame.X, at.frame.Y)
	}
}
