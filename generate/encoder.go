package generate

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// An encoder reads the whole of a text, or a window of audio, for a decoder to attend to.
type encoder struct {
	*inlay.Session
	// start is the decoder's first token.
	start int64
	// speech is nil for an encoder of text.
	speech *speech
}

func openEncoder(folder string, f files, c *config, options []inlay.Option) (*encoder, error) {
	start := cmp.Or(c.DecoderStart, c.BOS)
	if start == nil {
		return nil, errors.Errorf("%s gives no decoder_start_token_id: put it in %s", folder, generationConfig)
	}
	path, err := f.beside(encoderStem)
	if err != nil {
		return nil, err
	}
	session, err := inlay.Open(path, options...)
	if err != nil {
		return nil, err
	}
	e := &encoder{Session: session, start: *start}
	if err := e.recognise(folder, path, c); err != nil {
		_ = session.Close() // The first error is the one to report.
		return nil, err
	}
	return e, nil
}

func (e *encoder) recognise(folder, path string, c *config) (err error) {
	if !slices.ContainsFunc(e.Outputs(), func(p inlay.Port) bool { return p.Name == encoderOutput }) {
		return errLayout(path, "it has no output %q", encoderOutput)
	}
	for _, p := range e.Inputs() {
		switch {
		case p.Name == inputFeatures && len(e.Inputs()) == 1:
			e.speech, err = newSpeech(folder, p, c)
		case p.Name != inputIDs && p.Name != attentionMask:
			return errLayout(path, "it has an input %q", p.Name)
		}
	}
	return err
}

// encodeText has the decoder attend to a prompt.
func (a *answer) encodeText(ctx context.Context, tokens []int64) error {
	inputs, err := newFeed(a.encoder.Session).inputs(tokens, 0, nil)
	if err != nil {
		return err
	}
	return a.encode(ctx, inputs)
}

func (a *answer) encode(ctx context.Context, inputs inlay.Values) error {
	outputs, err := a.encoder.Run(ctx, inputs)
	if err != nil {
		return err
	}
	return a.sequence.attendTo(ctx, inlay.Values{encoderStates: outputs[encoderOutput], encoderMask: inputs[attentionMask]})
}
