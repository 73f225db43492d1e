package datafile

import (
	"bytes"
	"cmp"
	"context"
	"image"
	"path/filepath"
	"slices"
	"strings"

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

var pictureExtensions = []string{".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"}

// IsPicture reports whether a file's name is that of a picture that [Read] takes.
func IsPicture(name string) bool {
	return slices.Contains(pictureExtensions, strings.ToLower(filepath.Ext(name)))
}

func (r *reader) picture(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	m, err := picture.Decode(data)
	if err != nil {
		return nil, err
	}
	in, err := r.media.prepare(m, info)
	if err != nil {
		return nil, err
	}
	r.notes = append(r.notes, in.Notes...)
	return in.Tensor, nil
}

func (m Media) prepare(photograph image.Image, info *ir.Info) (*picture.Input, error) {
	if m.Config == nil {
		return m.Picture.Apply(photograph, info)
	}
	p, configErr := m.Config.picture()
	if configErr == nil {
		in, err := overridden(p, m.Picture).Apply(photograph, info)
		if err == nil || !m.mayIgnoreConfig(info) {
			return in, err
		}
		configErr = err
	} else if !m.mayIgnoreConfig(info) {
		return nil, adviseNoConfig(configErr)
	}
	in, err := m.Picture.Apply(photograph, info)
	if err != nil {
		return nil, err
	}
	in.Notes = slices.Insert(in.Notes, 0, "did without the config, which cannot be followed: "+configErr.Error())
	return in, nil
}

// mayIgnoreConfig reports whether a picture can be right without a config that was only found beside the model.
func (m Media) mayIgnoreConfig(info *ir.Info) bool {
	if m.Config.required {
		return false
	}
	// A model that takes bytes scales them itself.
	if p := m.Picture; p.Mean != nil || p.Std != nil || p.Width != 0 || info.DType == tensor.Uint8 {
		return true
	}
	keeps, err := m.Config.keepsColours()
	return err == nil && keeps
}

func overridden(p, given picture.Preprocessor) picture.Preprocessor {
	p.Width, p.Height, p.Layout = given.Width, given.Height, given.Layout
	p.Fit, p.CropFraction = given.Fit, given.CropFraction
	p.Filter, p.BGR = cmp.Or(given.Filter, p.Filter), given.BGR || p.BGR
	if given.Mean != nil {
		p.Mean = given.Mean
	}
	if given.Std != nil {
		p.Std = given.Std
	}
	return p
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
		return nil, adviseNoConfig(err)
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
