package generate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/generate/internal/chat"
	"github.com/inlay/inlay/tokenizer"
)

// mostBytesPerToken is far above the average of any text. It lets a huge prompt be refused before the time is spent to encode it.
const mostBytesPerToken = 128

// encodePrompt returns the ids of a request that is not for audio, having checked that they fit.
func (a *answer) encodePrompt(ctx context.Context) (tokens []int64, err error) {
	if a.encoder != nil && a.encoder.speech != nil {
		return nil, errors.New("the model transcribes speech: give it audio in the place of text")
	}
	r, limit := a.request, a.config.context
	size := len(r.Prompt)
	for _, m := range r.Messages {
		size += len(m.Role) + len(m.Content)
	}
	switch {
	case size/mostBytesPerToken > limit.tokens:
		return nil, limit.refuse(size, "bytes")
	case len(r.PromptTokens) > 0:
		tokens = r.PromptTokens
	case len(r.Messages) > 0:
		tokens, err = a.encodeMessages(ctx, r.Messages)
	default:
		tokens, err = a.tokenizer.Encode(r.Prompt, tokenizer.Options{})
	}
	switch {
	case err != nil:
		return nil, err
	case len(tokens) == 0:
		return nil, errors.New("the prompt has no tokens")
	case len(tokens) > limit.tokens, len(tokens) == limit.tokens && a.encoder == nil:
		return nil, limit.refuse(len(tokens), "tokens")
	}
	return tokens, nil
}

func (l contextLimit) refuse(count int, unit string) error {
	return fmt.Errorf("%w: it has %d %s, and the model's context is %d tokens (%s), so shorten it", ErrTooLong, count, unit, l.tokens, l.source)
}

func (m *Model) encodeMessages(ctx context.Context, messages []Message) ([]int64, error) {
	if m.template == nil {
		return nil, cmp.Or(m.templateErr, errors.New("the model has no chat template, in chat_template.jinja or tokenizer_config.json: give it a plain prompt"))
	}
	converted := make([]chat.Message, len(messages))
	for i, message := range messages {
		converted[i] = chat.Message(message)
	}
	return m.template.Encode(ctx, converted)
}
