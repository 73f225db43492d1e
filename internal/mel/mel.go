// Package mel computes the log-mel features that Whisper takes, as transformers' WhisperFeatureExtractor does.
package mel

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/processor"
)

// An Extractor is immutable, and safe to share.
type Extractor struct {
	config  config
	hann    []float64
	filters []filter
}

type config struct {
	Type         string  `json:"feature_extractor_type"`
	Bins         int     `json:"feature_size"`
	Rate         int     `json:"sampling_rate"`
	Hop          int     `json:"hop_length"`
	Seconds      int     `json:"chunk_length"`
	FrameLength  int     `json:"n_fft"`
	PaddingValue float32 `json:"padding_value"`
	PaddingSide  string  `json:"padding_side"`
	Dither       float64
}

var defaults = config{Type: "WhisperFeatureExtractor", Bins: 80, Rate: 16000, Hop: 160, Seconds: 30, FrameLength: 400, PaddingSide: "right"}

// Open reads the settings of a folder's feature extractor.
func Open(folder string) (*Extractor, error) {
	settings, err := processor.Read(folder, "feature_extractor")
	if err != nil {
		return nil, err
	}
	c := defaults
	if err := settings.Decode(&c); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, errors.WithMessage(err, settings.Path)
	}
	return &Extractor{c, hannWindow(c.FrameLength), melFilters(c)}, nil
}

func (c config) check() error {
	if c.Type != defaults.Type {
		return errors.Errorf("%s is not supported, only %s", c.Type, defaults.Type)
	}
	if c.Dither != 0 || c.PaddingSide != defaults.PaddingSide {
		return errors.New("dither, and padding on the left, are not supported")
	}
	for _, setting := range []struct {
		name               string
		value, least, most int
	}{
		{"feature_size", c.Bins, 1, 512}, {"sampling_rate", c.Rate, 8000, 48000}, {"chunk_length", c.Seconds, 1, 120},
		{"n_fft", c.FrameLength, 64, 4096}, {"hop_length", c.Hop, 32, c.FrameLength},
	} {
		if setting.value < setting.least || setting.value > setting.most {
			return errors.Errorf("%s is %d, and must be from %d to %d", setting.name, setting.value, setting.least, setting.most)
		}
	}
	return nil
}

// Rate returns the samples in a second that the features are computed from.
func (e *Extractor) Rate() int { return e.config.Rate }

// Bins returns the features in a frame.
func (e *Extractor) Bins() int { return e.config.Bins }

// WindowFrames returns the frames that the model reads at once.
func (e *Extractor) WindowFrames() int { return e.windowSamples() / e.config.Hop }

func (e *Extractor) windowSamples() int { return e.config.Seconds * e.config.Rate }
