package audio

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/mel"
	"github.com/inlay/inlay/internal/processor"
)

const (
	waveformExtractor = "Wav2Vec2FeatureExtractor"
	whisperExtractor  = "WhisperFeatureExtractor"
)

// waveformSettings are those that are honoured, or that change nothing for one recording.
var waveformSettings = []string{
	"feature_extractor_type", "sampling_rate", "do_normalize", "feature_size",
	"padding_side", "padding_value", "return_attention_mask", "processor_class", "tokenizer_class",
}

// ReadPreprocessor reads the preprocessor_config.json in a model's folder, which must be for
// transformers' Wav2Vec2FeatureExtractor or WhisperFeatureExtractor. If there is none, the error wraps [io/fs.ErrNotExist].
func ReadPreprocessor(folder string) (Preprocessor, error) {
	settings, err := processor.Read(folder, "feature_extractor")
	if err != nil {
		return Preprocessor{}, err
	}
	var c struct {
		Type      string `json:"feature_extractor_type"`
		Rate      int    `json:"sampling_rate"`
		Features  int    `json:"feature_size"`
		Normalize *bool  `json:"do_normalize"`
	}
	if err := settings.Decode(&c); err != nil {
		return Preprocessor{}, err
	}
	p := Preprocessor{Rate: c.Rate, config: settings.Path}
	switch {
	case c.Type == whisperExtractor:
		p.Normalize = c.Normalize != nil && *c.Normalize
		p.features, err = mel.Open(folder)
		return p, err
	case c.Type != "" && c.Type != waveformExtractor:
		return p, errors.Errorf("%s: %s is not supported, only %s and %s", p.config, c.Type, waveformExtractor, whisperExtractor)
	case c.Rate == 0:
		return p, errors.Errorf("%s has no sampling_rate", p.config)
	case c.Features > 1:
		return p, errors.Errorf("%s: a feature_size of %d is supported only for %s", p.config, c.Features, whisperExtractor)
	}
	p.Normalize = c.Normalize == nil || *c.Normalize
	return p, settings.RefuseOthers(waveformSettings)
}
