package generate

import (
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

type speech struct{}

func newSpeech(string, inlay.Port, *config) (*speech, error) {
	return nil, errors.New("speech models are not supported yet")
}

func (a *answer) transcribe(context.Context) error {
	return errors.New("the model does not transcribe speech: give it text in the place of audio")
}
