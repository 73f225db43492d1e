package datafile

import (
	"io/fs"
	"math"
	"path/filepath"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/internal/processor"
	"github.com/inlay/inlay/picture"
)

// A Config is a model's preprocessor_config.json. It is read once, when a picture or a recording first needs it.
type Config struct {
	picture func() (picture.Preprocessor, error)
	audio   func() (audio.Preprocessor, error)
	// keepsColours reports whether the file gives RGB from 0 to 1, as doing without it does.
	keepsColours func() (bool, error)
	// required is set for a file that the user named.
	required bool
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
	return &Config{
		picture:      readOnce(picture.ReadPreprocessor, required, folders),
		audio:        readOnce(audio.ReadPreprocessor, required, folders),
		keepsColours: readOnce(keepsColours, required, folders),
		required:     required,
	}
}

func readOnce[P any](read func(folder string) (P, error), required bool, folders []string) func() (P, error) {
	return sync.OnceValues(func() (none P, _ error) {
		for _, folder := range folders {
			if p, err := read(folder); required || !errors.Is(err, fs.ErrNotExist) {
				return p, err
			}
		}
		return none, nil
	})
}

// keepsColours needs no knowledge of the processor's class, and so takes only a file that is explicit.
func keepsColours(folder string) (bool, error) {
	settings, err := processor.Read(folder, "image_processor")
	if err != nil {
		return false, err
	}
	c := struct {
		Normalize *bool   `json:"do_normalize"`
		Mean      any     `json:"image_mean"`
		Rescale   *bool   `json:"do_rescale"`
		Factor    float64 `json:"rescale_factor"`
		Flip      bool    `json:"do_flip_channel_order"`
	}{Factor: 1.0 / 255}
	if err := settings.Decode(&c); err != nil {
		return false, err
	}
	// A class that cannot normalise saves do_rescale, and neither do_normalize nor a mean.
	normalizes := c.Rescale == nil || c.Mean != nil
	if c.Normalize != nil {
		normalizes = *c.Normalize
	}
	rescales := (c.Rescale == nil || *c.Rescale) && math.Abs(255*c.Factor-1) < 1e-6
	return rescales && !normalizes && !c.Flip, nil
}

func adviseNoConfig(err error) error {
	return errors.Errorf("%v; --preprocessor none does without that file", err)
}
