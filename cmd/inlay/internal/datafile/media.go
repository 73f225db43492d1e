package datafile

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/picture"
	"github.com/inlay/inlay/tensor"
)

// Media says how pictures, sound and tables become tensors. The zero value follows the model. It is safe to share.
type Media struct {
	// Picture and Rate override Config where they are not zero.
	Picture picture.Preprocessor
	Rate    int
	// Config may be nil.
	Config *Config
	Table  table.Options
}

// A Config is a model's preprocessor_config.json. It is read once, when a picture or a recording first needs it.
type Config struct {
	picture func() (picture.Preprocessor, error)
	audio   func() (audio.Preprocessor, error)
}

// ConfigIn is that of a folder, which must have one.
func ConfigIn(folder string) *Config { return newConfig(true, folder) }

// ConfigBeside is that of a model's file, if it has one. Hugging Face keeps it above a folder named onnx.
func ConfigBeside(model string) *Config {
	folder := filepath.Dir(model)
	if whole, _ := filepath.Abs(folder); filepath.Base(whole) == "onnx" {
		return newConfig(false, folder, filepath.Join(folder, ".."))
	}
	return newConfig(false, folder)
}

func newConfig(required bool, folders ...string) *Config {
	return &Config{readOnce(picture.ReadPreprocessor, required, folders), readOnce(audio.ReadPreprocessor, required, folders)}
}

func readOnce[P any](read func(folder string) (P, error), required bool, folders []string) func() (P, error) {
	return sync.OnceValues(func() (none P, _ error) {
		for _, folder := range folders {
			p, err := read(folder)
			switch {
			case err == nil:
				return p, nil
			case required || !errors.Is(err, fs.ErrNotExist):
				return none, errors.Errorf("%v; --preprocessor none does without that file", err)
			}
		}
		return none, nil
	})
}

var pictureExtensions = []string{".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"}

// IsPicture reports whether a file's name is that of a picture that [Read] takes.
func IsPicture(name string) bool {
	return slices.Contains(pictureExtensions, strings.ToLower(filepath.Ext(name)))
}

func (m Media) picturePreprocessor() (picture.Preprocessor, error) {
	given := m.Picture
	if m.Config == nil {
		return given, nil
	}
	p, err := m.Config.picture()
	p.Width, p.Height, p.Layout = given.Width, given.Height, given.Layout
	p.Fit, p.CropFraction = given.Fit, given.CropFraction
	p.Filter, p.BGR = cmp.Or(given.Filter, p.Filter), given.BGR || p.BGR
	if given.Mean != nil {
		p.Mean = given.Mean
	}
	if given.Std != nil {
		p.Std = given.Std
	}
	return p, err
}

func (r *reader) picture(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	p, err := r.media.picturePreprocessor()
	if err != nil {
		return nil, err
	}
	m, err := picture.Decode(data)
	if err != nil {
		return nil, err
	}
	in, err := p.Apply(m, info)
	if err != nil {
		return nil, err
	}
	r.notes = append(r.notes, in.Notes...)
	return in.Tensor, nil
}

func (m Media) audioPreprocessor() (p audio.Preprocessor, err error) {
	if m.Config != nil {
		p, err = m.Config.audio()
	}
	p.Rate = cmp.Or(m.Rate, p.Rate)
	return p, err
}

func (r *reader) sound(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	p, err := r.media.audioPreprocessor()
	if err != nil {
		return nil, err
	}
	recording, err := audio.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if p == (audio.Preprocessor{}) {
		r.notef("kept the recording's %d Hz; if the model expects another rate, give --rate", recording.Rate())
	}
	in, err := p.Apply(context.Background(), recording, info)
	if err != nil {
		return nil, err
	}
	r.notes = append(r.notes, in.Notes...)
	return in.Tensor, nil
}
