package generate

import (
	"cmp"
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/audio"
	"github.com/inlay/inlay/internal/mel"
	"github.com/inlay/inlay/tensor"
)

// framesPerTimestamp is the stride of the convolutions in Whisper's encoder.
const framesPerTimestamp = 2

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
	if recording, err = recording.Resample(s.extractor.Rate()); err != nil {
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
