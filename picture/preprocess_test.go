package picture_test

import (
	"image"
	"image/color"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/textfile"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/picture"
	"github.com/inlay/inlay/tensor"
)

// pattern is the picture of tools/check_pictures.py.
func pattern(width, height int) *image.NRGBA {
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		for c := range 3 {
			m.Pix[4*i+c] = byte((3*i + c) * (3*i + c) % 251)
		}
		m.Pix[4*i+3] = 255
	}
	return m
}

func read(t *testing.T, config string) (picture.Preprocessor, error) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "preprocessor_config.json"), []byte(config), 0o600))
	return picture.ReadPreprocessor(folder)
}

func TestTensorsAreThoseOfTransformers(t *testing.T) {
	var cases []struct {
		Config                string
		Width, Height, Stride int
		Shape                 []int
		// Values has one in each stride.
		Values []float64
	}
	require.NoError(t, textfile.JSON("testdata/cases.json", &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		in := must(must(read(t, c.Config)).Apply(pattern(c.Width, c.Height), nil))
		require.Equal(t, c.Shape, in.Tensor.Shape(), c.Config)
		var picked []float64
		for stride := range slices.Chunk(in.Tensor.Float64s(), c.Stride) {
			picked = append(picked, stride[0])
		}
		require.InDeltaSlice(t, c.Values, picked, 1e-4, c.Config)
	}
}

func TestSettingsAreRefusedByName(t *testing.T) {
	for config, want := range map[string]string{
		`{"image_processor_type": "DPTImageProcessor"}`: "DPTImageProcessor",
		`{"crop_pct": 0.9}`:                             `"crop_pct" is not supported`,
		`{"pad_size": {"height": 8, "width": 8}}`:       `"pad_size" is not supported`,
		`{"size": {"min_pixels": 8}}`:                   `size cannot be {"min_pixels": 8}`,
		`{"size": {"longest_edge": 8}}`:                 "size must have",
		`{"size": -1}`:                                  "size must have",
		`{"resample": 6}`:                               "resample is 6",
		`{"resample": "bicubic"}`:                       `resample cannot be "bicubic"`,
		`{"image_std": [1, 0, 1]}`:                      "image_std",
		`{"size": `:                                     "not JSON",
	} {
		_, err := read(t, config)
		assert.ErrorContains(t, err, want)
	}
	_, err := picture.ReadPreprocessor(t.TempDir())
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestFits(t *testing.T) {
	// A part of a larger image keeps its coordinates.
	whole := image.NewGray(image.Rect(0, 0, 20, 20))
	for i := range whole.Pix {
		whole.Pix[i] = byte(i % 20)
	}
	part := whole.SubImage(image.Rect(10, 10, 18, 14))
	for _, c := range []struct {
		fit    string
		levels []uint8
		// box is where the tensor's second column lies.
		box image.Rectangle
	}{
		{"stretch", slices.Repeat([]uint8{11, 13, 15, 17}, 4), image.Rect(12, 10, 14, 14)},
		{"crop", slices.Repeat([]uint8{12, 13, 14, 15}, 4), image.Rect(13, 10, 14, 14)},
		{"letterbox", []uint8{114, 114, 114, 114, 11, 13, 15, 17, 11, 13, 15, 17, 114, 114, 114, 114}, image.Rect(12, 10, 14, 14)},
	} {
		p := picture.Preprocessor{Width: 4, Height: 4, Fit: c.fit, Filter: "nearest"}
		in := must(p.Apply(part, ir.TensorInfo(tensor.Uint8, ir.UnknownDims(2))))
		assert.Equal(t, c.levels, in.Tensor.Bytes(), c.fit)
		assert.Equal(t, c.box, in.Box(1, 0, 2, 4), c.fit)
	}
	in := must(picture.Preprocessor{Width: 4, Height: 4, Fit: "letterbox", Layout: "NCHW"}.Apply(part, nil))
	assert.Equal(t, image.Rect(10, 12, 18, 14), in.Box(-5, 2, 9, 3))
	assert.True(t, in.Box(0, 0, 4, 1).Empty())
}

func TestWhatIsInvisibleDoesNotBleed(t *testing.T) {
	m := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	m.Set(0, 0, color.NRGBA{255, 0, 0, 255})
	m.Set(1, 0, color.NRGBA{0, 255, 0, 0})
	in := must(picture.Preprocessor{BGR: true, Layout: "NHWC"}.Apply(m, ir.TensorInfo(tensor.Uint8, ir.Shape{ir.Int(1), ir.Int(1), ir.Int(4)})))
	assert.Equal(t, []byte{0, 0, 255, 128}, in.Tensor.Bytes())
}

func TestBadFieldsAreRefused(t *testing.T) {
	for want, p := range map[string]picture.Preprocessor{
		`fit "fill"`:       {Fit: "fill"},
		`filter "cubic"`:   {Filter: "cubic"},
		"crop fraction":    {CropFraction: 0.5},
		"must be positive": {Width: -1},
		"the limit is":     {Fit: "crop", CropFraction: 1e-300},
		"does not fit":     {Std: []float64{1e-300}},
	} {
		p.Layout = "NCHW"
		_, err := p.Apply(pattern(3, 2), nil)
		assert.ErrorContains(t, err, want)
	}
}
