package generate

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/mel"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
)

// speech is what Whisper needs besides its networks.
type speech struct {
	extractor  *mel.Extractor
	float      tensor.DType
	timestamps timestamps
	// languages has the token of each code. It is empty for a model that knows only English, and takes no task either.
	languages map[string]int64
	task      int64
}

func newSpeech(folder string, features inlay.Port, c *config) (*speech, error) {
	task, hasTask := c.Tasks["transcribe"]
	isMultilingual := len(c.Languages) > 0
	if c.Multilingual != nil {
		isMultilingual = *c.Multilingual
	}
	if c.NoTimestamps == nil || len(c.EOS) == 0 || isMultilingual && (!hasTask || len(c.Languages) == 0) {
		return nil, errors.Errorf("%s needs a %s with Whisper's eos_token_id, no_timestamps_token_id, lang_to_id and task_to_id: copy it from the original model", folder, generationConfig)
	}
	if eos, id := c.EOS[0], *c.NoTimestamps; eos < 0 || id <= eos || id > math.MaxInt32 {
		return nil, errors.Errorf("the no_timestamps_token_id of %s is %d, and its eos_token_id %d, which Whisper's cannot be: copy %s from the original model", folder, id, eos, generationConfig)
	}
	extractor, err := mel.Open(folder)
	if err != nil {
		return nil, err
	}
	s := &speech{extractor: extractor, float: features.Type.DType, task: task, languages: map[string]int64{}}
	s.timestamps = timestamps{zero: *c.NoTimestamps + 1, latestStart: math.MaxInt32, eos: c.EOS[0]}
	if c.MaxInitialTimestamp != nil {
		s.timestamps.latestStart = s.timestamps.zero + *c.MaxInitialTimestamp
	}
	if isMultilingual {
		for token, id := range c.Languages {
			s.languages[strings.Trim(token, "<|>")] = id
		}
	}
	return s, nil
}

func (s *speech) checkLanguage(code string) error {
	_, known := s.languages[code]
	switch {
	case code == "", known, code == "en" && len(s.languages) == 0:
		return nil
	case len(s.languages) == 0:
		return errors.Errorf("the model knows only English, not %q", code)
	}
	return errors.Errorf("the model has no language with the code %q%s", code, suggest.Among(code, slices.Sorted(maps.Keys(s.languages))))
}

func (s *speech) likeliestLanguage(logits []float32) string {
	logit := func(code string) float32 {
		if id := s.languages[code]; id >= 0 && id < int64(len(logits)) {
			return logits[id]
		}
		return never
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(s.languages)), func(a, b string) int { return cmp.Compare(logit(a), logit(b)) })
}
