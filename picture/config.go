package picture

import (
	"bytes"
	"encoding/json"
	"image"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/processor"
)

// ReadPreprocessor reads the preprocessor_config.json in a model's folder. If there is none, the error wraps [io/fs.ErrNotExist].
// A class of processor or a setting that it does not know is refused by name.
func ReadPreprocessor(folder string) (Preprocessor, error) {
	settings, err := processor.Read(folder, "image_processor")
	if err != nil {
		return Preprocessor{}, err
	}
	class, err := classOf(settings)
	if err != nil {
		return Preprocessor{}, err
	}
	if err := settings.RefuseOthers(slices.Concat(commonSettings, class.reads)); err != nil {
		return Preprocessor{}, err
	}
	c := commonDefaults
	c.path = settings.Path
	class.defaults(&c)
	if err := settings.Decode(&c); err != nil {
		return Preprocessor{}, err
	}
	c.Size, c.CropSize = c.Size.spelledOut(c.ToSquare, c.MaxSize), c.CropSize.spelledOut(true, 0)
	if err := c.check(); err != nil {
		return Preprocessor{}, errors.WithMessage(err, c.path)
	}
	p := Preprocessor{Filter: filters[c.Resample].name, BGR: c.Flip, config: &c}
	p.Mean, p.Std = c.normalisation()
	return p, nil
}

// A config is the settings of an image processor.
type config struct {
	Resize       bool    `json:"do_resize"`
	Size         size    `json:"size"`
	ToSquare     bool    `json:"default_to_square"`
	MaxSize      int     `json:"max_size"`
	Resample     int     `json:"resample"`
	CropFraction float64 `json:"crop_pct"`
	Crop         bool    `json:"do_center_crop"`
	CropSize     size    `json:"crop_size"`
	Rescale      bool    `json:"do_rescale"`
	Factor       float64 `json:"rescale_factor"`
	Normalize    bool    `json:"do_normalize"`
	Mean         numbers `json:"image_mean"`
	Std          numbers `json:"image_std"`
	Flip         bool    `json:"do_flip_channel_order"`

	path            string
	cropsByFraction bool
}

func (c *config) check() error {
	switch {
	case c.Resample < 0 || c.Resample >= len(filters):
		return errors.Errorf("resample is %d, which is none of Pillow's filters", c.Resample)
	case c.Resize && !c.Size.isValid():
		return errors.New("size must have height and width, max_height and max_width, or shortest_edge and perhaps longest_edge, all positive")
	case c.Resize && c.cropsByFraction && (c.Size != size{Shortest: c.Size.Shortest} || c.CropFraction <= 0):
		return errors.New("size must have only shortest_edge, and crop_pct must be positive")
	case c.Crop && (!c.CropSize.isValid() || c.CropSize.Width == 0):
		return errors.New("crop_size must have a positive height and width")
	case c.Rescale && c.Factor <= 0:
		return errors.New("rescale_factor must be positive")
	case c.Normalize && (len(c.Mean) == 0 || len(c.Std) == 0 || slices.Contains(c.Std, 0)):
		return errors.New("image_mean and image_std must have numbers, and image_std no 0")
	}
	return nil
}

// normalisation restates the settings for values in [0, 1].
func (c *config) normalisation() (mean, std []float64) {
	white := 255.0
	if c.Rescale {
		white *= c.Factor
	}
	switch {
	case c.Normalize:
		return c.Mean.over(white), c.Std.over(white)
	case white != 1:
		return nil, []float64{1 / white}
	}
	return nil, nil
}

func (c *config) place(picture image.Point) placement {
	// From this size on, ConvNeXt is evaluated without a crop.
	const uncroppedSide = 384
	resized, side := picture, image.Pt(c.Size.Shortest, c.Size.Shortest)
	switch {
	case !c.Resize:
	case !c.cropsByFraction:
		resized = c.Size.of(picture)
	case side.X < uncroppedSide:
		return centreCropped(picture, side, c.CropFraction)
	default:
		resized = side
	}
	if c.Crop {
		return cropped(resized, image.Pt(c.CropSize.Width, c.CropSize.Height))
	}
	return cropped(resized, resized)
}

// numbers is one number or a list.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	// The old value is a default that others share.
	*n = nil
	return json.Unmarshal(data, (*[]float64)(n))
}

func (n numbers) over(divisor float64) (quotients []float64) {
	for _, x := range n {
		quotients = append(quotients, x/divisor)
	}
	return quotients
}

// A size is a rule for resizing.
type size struct {
	Height    int `json:"height"`
	Width     int `json:"width"`
	Shortest  int `json:"shortest_edge"`
	Longest   int `json:"longest_edge"`
	MaxHeight int `json:"max_height"`
	MaxWidth  int `json:"max_width"`
	// bare is a number alone, whose meaning depends on the class.
	bare int
}

func square(side int) size { return size{Height: side, Width: side} }

func (s *size) UnmarshalJSON(data []byte) error {
	*s = size{}
	switch data[0] {
	case '{':
		type fields size
		d := json.NewDecoder(bytes.NewReader(data))
		d.DisallowUnknownFields()
		return d.Decode((*fields)(s))
	case '[':
		var sides []int
		if json.Unmarshal(data, &sides) != nil || len(sides) != 2 {
			return errors.New("not a height and a width")
		}
		s.Height, s.Width = sides[0], sides[1]
		return nil
	}
	return json.Unmarshal(data, &s.bare)
}

func (s size) spelledOut(toSquare bool, longest int) size {
	switch {
	case s.bare == 0:
		return s
	case toSquare:
		return square(s.bare)
	}
	return size{Shortest: s.bare, Longest: longest}
}

func (s size) isValid() bool {
	return s == size{Height: s.Height, Width: s.Width} && min(s.Height, s.Width) > 0 ||
		s == size{MaxHeight: s.MaxHeight, MaxWidth: s.MaxWidth} && min(s.MaxHeight, s.MaxWidth) > 0 ||
		s == size{Shortest: s.Shortest, Longest: s.Longest} && s.Shortest > 0 && s.Longest >= 0
}

// of gives a picture's new size, rounded as transformers does it.
func (s size) of(picture image.Point) image.Point {
	width, height := float64(picture.X), float64(picture.Y)
	switch {
	case s.Width > 0:
		return image.Pt(s.Width, s.Height)
	case s.MaxWidth > 0:
		scale := min(float64(s.MaxWidth)/width, float64(s.MaxHeight)/height)
		return image.Pt(floor(width*scale), floor(height*scale))
	}
	short, long, edge := min(width, height), max(width, height), float64(s.Shortest)
	if s.Longest > 0 && long/short*edge > float64(s.Longest) {
		edge = float64(s.Longest) * short / long
	}
	switch rounded := math.RoundToEven(edge); {
	case rounded == short:
		return picture
	case width < height:
		return image.Pt(floor(rounded), floor(edge*long/short))
	default:
		return image.Pt(floor(edge*long/short), floor(rounded))
	}
}
