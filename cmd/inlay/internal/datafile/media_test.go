package datafile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/picture"
	"github.com/inlay/inlay/tensor"
)

func pngFile(picture image.Image) string {
	var file strings.Builder
	return must(&file, png.Encode(&file, picture)).String()
}

// claiming changes the size in a PNG's header.
func claiming(file string, side uint32) string {
	data := []byte(file)
	binary.BigEndian.PutUint32(data[16:], side)
	binary.BigEndian.PutUint32(data[20:], side)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return string(data)
}

func octets(shape string) *ir.Info { return declared(tensor.Uint8, shape) }

var (
	twoPixels = image.Rect(0, 0, 2, 1)
	colour    = pngFile(&image.NRGBA{Pix: []byte{255, 0, 51, 255, 0, 255, 102, 255}, Stride: 8, Rect: twoPixels})
	alpha     = pngFile(&image.NRGBA{Pix: []byte{255, 0, 0, 51, 7, 8, 9, 0}, Stride: 8, Rect: twoPixels})
	grey      = pngFile(&image.Gray{Pix: []byte{51, 153}, Stride: 2, Rect: twoPixels})
	grey16    = pngFile(&image.Gray16{Pix: []byte{0, 1, 255, 255}, Stride: 4, Rect: twoPixels})
	palette   = pngFile(&image.Paletted{Pix: []byte{1, 0}, Stride: 2, Rect: twoPixels,
		Palette: color.Palette{color.RGBA{1, 2, 3, 255}, color.RGBA{4, 5, 6, 255}}})
)

var pictureCases = []readCase{
	{"NCHW", colour, floats("n 3 h w"), shaped([]float32{1, 0, 0, 1, 0.2, 0.4}, 1, 3, 1, 2), ""},
	{"NHWC", colour, octets("n h w 3"), shaped([]uint8{255, 0, 51, 0, 255, 102}, 1, 1, 2, 3), ""},
	{"colour to grey", colour, octets("1 h w"), shaped([]uint8{82, 161}, 1, 1, 2), "to grey"},
	{"grey to colour", grey, octets("h w 3"), shaped([]uint8{51, 51, 51, 153, 153, 153}, 1, 2, 3), ""},
	{"16 bits", grey16, floats("h w"), shaped([]float32{1.0 / 65535, 1}, 1, 2), ""},
	{"palette", palette, octets("h w 3"), shaped([]uint8{4, 5, 6, 1, 2, 3}, 1, 2, 3), ""},
	{"alpha dropped", alpha, octets("h w 3"), shaped([]uint8{51, 0, 0, 0, 0, 0}, 1, 2, 3), "on black"},
	{"alpha kept", alpha, octets("h w 4"), shaped([]uint8{255, 0, 0, 51, 7, 8, 9, 0}, 1, 2, 4), ""},
	{"resized", grey, octets("n 2 1 1"), shaped([]uint8{102, 102}, 1, 2, 1, 1), "resized 2x1 to 1x2"},
	{"batch of grey", grey, octets("n 2 2"), shaped([]uint8{51, 153, 51, 153}, 1, 2, 2), "resized"},
	{"ambiguous", colour, floats("n 3 3 3"), nil, "give the layout"},
	{"vectors", grey, floats("n 784"), nil, "not the shape of a picture"},
	{"fixed batch", colour, floats("8 3 h w"), nil, "batch of 8"},
	{"integers", colour, declared(tensor.Int64, "n 3 h w"), nil, "wants int64"},
	{"too many pixels", claiming(grey, 60000), floats("h w"), nil, "the limit is"},
	{"claims much data", claiming(grey, 4000), floats("h w"), nil, "bytes can hold"},
	{"huge input", grey, floats("1 3 60000 60000"), nil, "the limit is"},
	{"cut short", grey[:50], floats("h w"), nil, "damaged"},
}

func TestPictures(t *testing.T) { checkFiles(t, "a.png", Media{}, pictureCases) }

func TestPictureOptions(t *testing.T) {
	checkFiles(t, "a.png", Media{Picture: picture.Preprocessor{Mean: []float64{0.5, 0, 0.2}, Std: []float64{0.5}}}, []readCase{
		{"normalised", colour, floats("3 h w"), shaped([]float32{1, -1, 0, 2, 0, 0.4}, 3, 1, 2), ""},
		{"too many means", colour, floats("1 h w"), nil, "mean has 3 numbers"},
		{"raw", colour, octets("3 h w"), nil, "mean and std apply to floats"},
	})
	checkFiles(t, "a.png", Media{Picture: picture.Preprocessor{Width: 1, Height: 2, Layout: "nhwc"}}, []readCase{
		{"free shape", grey, octets("a b c d"), shaped([]uint8{102, 102}, 1, 2, 1, 1), "resized"},
		{"fixed shape", grey, octets("n 8 8 1"), nil, "cannot resize to 1x2"},
		{"wrong layout", grey, octets("n 3 8 8"), nil, "has 8 channels"},
	})
}

func TestConfig(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "preprocessor_config.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"size": 1, "image_mean": 0.5, "image_std": 0.25}`), 0o600))
	config := ConfigBeside(filepath.Join(folder, "onnx", "model.onnx"))
	checkFiles(t, "a.PNG", Media{Config: config}, []readCase{
		{"followed", grey, floats("n 1 h w"), shaped([]float32{-0.4}, 1, 1, 1, 1), "followed " + path},
		{"open shape", grey, floats("n c h w"), shaped([]float32{-0.4, -0.4, -0.4}, 1, 3, 1, 1), "resized 2x1 to 1x1"},
		{"another size", grey, floats("n 1 1 2"), nil, "give a fit"},
	})
	require.NoError(t, os.Remove(path))
	checkFiles(t, "a.png", Media{Config: config, Picture: picture.Preprocessor{Fit: "stretch", Mean: []float64{0}}}, []readCase{
		{"read once, and overridden", grey, floats("n 1 h 2"), shaped([]float32{0.8, 2.4}, 1, 1, 1, 2), "followed"},
	})
	checkFiles(t, "a.png", Media{Config: ConfigIn(folder)}, []readCase{{"required", grey, floats("h w"), nil, "preprocessor_config.json"}})
	checkFiles(t, "a.png", Media{Config: ConfigBeside(path)}, []readCase{{"optional", grey, floats("h w"), shaped([]float32{0.2, 0.6}, 1, 2), ""}})
}

func TestAConfigThatCannotBeFollowed(t *testing.T) {
	const (
		unknown     = `{"image_processor_type": "DonutImageProcessor", "do_normalize": true}`
		anotherSize = `{"size": 7}`
		ignored     = "did without the config"
	)
	var none picture.Preprocessor
	levels, doubled := shaped([]float32{0.2, 0.6}, 1, 1, 1, 2), shaped([]float32{0.4, 1.2}, 1, 1, 1, 2)
	fixed, halfStd := floats("n 1 1 2"), picture.Preprocessor{Std: []float64{0.5}}
	for _, c := range []struct {
		config string
		flags  picture.Preprocessor
		readCase
	}{
		{unknown, none, readCase{"unknown", grey, fixed, nil, "--preprocessor none"}},
		{unknown, halfStd, readCase{"unknown, with a std", grey, fixed, doubled, ignored}},
		{unknown, picture.Preprocessor{Mean: []float64{0}}, readCase{"unknown, with a mean", grey, fixed, levels, ignored}},
		{unknown, picture.Preprocessor{Width: 2, Height: 1}, readCase{"unknown, with a size", grey, floats("n 1 h w"), levels, ignored}},
		{anotherSize, halfStd, readCase{"another size, with a std", grey, fixed, doubled, ignored}},
		{anotherSize, none, readCase{"bytes", grey, octets("n 1 h w"), shaped([]uint8{51, 153}, 1, 1, 1, 2), ignored}},
		{`{"size": 7, "do_normalize": false}`, none, readCase{"not normalised", grey, fixed, levels, ignored}},
		{`{"pad_size": 8, "do_rescale": true}`, none, readCase{"only rescaled", grey, fixed, levels, ignored}},
		{`{"size": 7, "do_normalize": false, "do_rescale": false}`, none, readCase{"not rescaled", grey, fixed, nil, "give a fit"}},
	} {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "preprocessor_config.json"), []byte(c.config), 0o600))
		checkFiles(t, "a.png", Media{Picture: c.flags, Config: ConfigBeside(filepath.Join(folder, "model.onnx"))}, []readCase{c.readCase})
		_, _, err := Decode("a.png", []byte(c.data), Want{"x", c.info}, Media{Picture: c.flags, Config: ConfigIn(folder)})
		require.Error(t, err, "%s, when named", c.name)
	}
}

func TestSound(t *testing.T) {
	const wav = "RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x02\x00\x00\x00\xc0\x60"
	checkFiles(t, "a.wav", Media{}, []readCase{{"own rate", wav, floats("n t"), shaped([]float32{0.5, -0.25}, 1, 2), "kept the recording's 8000 Hz"}})
	checkFiles(t, "a.wav", Media{Rate: 16000}, []readCase{{"resampled", wav, floats("3"), nil, "4 samples at 16000 Hz"}})
}

func orangeJPEG() []byte {
	var file bytes.Buffer
	picture := &image.RGBA{Pix: bytes.Repeat([]byte{240, 120, 20, 255}, 4), Stride: 8, Rect: image.Rect(0, 0, 2, 2)}
	return must(&file, jpeg.Encode(&file, picture, &jpeg.Options{Quality: 100})).Bytes()
}

func TestJPEG(t *testing.T) {
	v, _, err := Decode("a.jpg", orangeJPEG(), Want{"x", octets("n 3 2 2")}, Media{})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{240, 240, 240, 240, 120, 120, 120, 120, 20, 20, 20, 20}, v.(*tensor.Tensor).Float64s(), 2)
}

func FuzzPicture(f *testing.F) {
	f.Add(orangeJPEG())
	fuzz(f, "a.png", pictureCases)
}
