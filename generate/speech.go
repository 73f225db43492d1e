package generate

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/generate/internal/mel"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
)

// framesPerTimestamp is the stride of the convolutions in Whisper's encoder.
const framesPerTimestamp = 2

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

func (a *answer) transcribe(ctx context.Context) error {
	if a.encoder == nil || a.encoder.speech == nil {
		return errors.New("the model does not transcribe speech: give it text in the place of audio")
	}
	s := a.encoder.speech
	if err := s.checkLanguage(a.request.Language); err != nil {
		return err
	}
	recording, err := audio.NewReader(a.request.Audio)
	if err != nil {
		return err
	}
	features, err := s.extractor.Read(ctx, recording)
	if err != nil {
		return err
	}
	defer features.Close()
	if features.Seconds() == 0 {
		return errors.New("the recording has no samples")
	}
	if err := a.encodeWindow(ctx, features, 0); err != nil {
		return err
	}
	prompt, err := a.speechPrompt(ctx)
	if err != nil {
		return err
	}
	if features.Frames() > s.extractor.WindowFrames() {
		a.result.PromptTokens = len(prompt)
		return a.transcribeLong(ctx, features, prompt)
	}
	prompt = append(prompt, *a.config.NoTimestamps)
	a.result.PromptTokens = len(prompt)
	return a.decode(ctx, prompt, nil, a.emitSpeech)
}

// transcribeLong has the model put timestamps in each window, so that the next can start where a stretch of speech does.
func (a *answer) transcribeLong(ctx context.Context, features *mel.Features, prompt []int64) error {
	s := a.encoder.speech
	for start := 0; ; {
		var tokens []int64
		err := a.decode(ctx, prompt, s.timestamps.restrict, func(id int64) error {
			if !a.isEOS(id) {
				tokens = append(tokens, id)
			}
			return nil
		})
		if err != nil {
			return err
		}
		kept, resume := s.timestamps.settle(tokens)
		for _, id := range kept {
			if err := a.emitSpeech(id); err != nil {
				return err
			}
		}
		start += cmp.Or(resume*framesPerTimestamp, s.extractor.WindowFrames())
		if start >= features.Frames() {
			a.result.Finish = FinishStop
			return nil
		}
		if err := a.encodeWindow(ctx, features, start); err != nil {
			return err
		}
	}
}

func (a *answer) emitSpeech(id int64) error {
	if a.isEOS(id) {
		return nil
	}
	return a.emit(id, id < a.encoder.speech.timestamps.eos)
}

func (a *answer) encodeWindow(ctx context.Context, features *mel.Features, start int) error {
	s := a.encoder.speech
	values, err := features.Window(start)
	if err != nil {
		return err
	}
	window, err := tensor.New(values, 1, s.extractor.Bins(), s.extractor.WindowFrames())
	if err == nil && s.float != tensor.Float32 {
		window, err = tensor.FromFloat64s(s.float, window.Float64s(), window.Shape()...)
	}
	if err != nil {
		return err
	}
	return a.encode(ctx, inlay.Values{inputFeatures: window})
}

// speechPrompt names the language and the task. A language that is not given is the likeliest for the window that has been encoded.
func (a *answer) speechPrompt(ctx context.Context) ([]int64, error) {
	s, prompt := a.encoder.speech, []int64{a.encoder.start}
	if len(s.languages) == 0 {
		a.result.Language = "en"
		return prompt, nil
	}
	a.result.Language = a.request.Language
	if a.result.Language == "" {
		logits, err := a.sequence.next(ctx, prompt)
		if err != nil {
			return nil, err
		}
		a.result.Language = s.likeliestLanguage(logits)
	}
	return append(prompt, s.languages[a.result.Language], s.task), nil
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
