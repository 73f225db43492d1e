package generate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"
)

var (
	// errAbandoned says that the caller has left the loop.
	errAbandoned = errors.New("the answer is no longer wanted")
	// errFinished says that the request's own limits have ended the answer, and that its Finish is set.
	errFinished = errors.New("the answer is complete")
)

// usualAnswer is the most new tokens that room is made for beforehand. The cache grows for a longer answer.
const usualAnswer = 256

// An answer is the work on one request.
type answer struct {
	*Model
	sequence *sequence
	request  *Request
	sampler  *sampler
	text     textBuilder
	yield    func(text string) bool
	began    time.Time
	result   Result
}

func newAnswer(m *Model, s *sequence, r *Request, yield func(text string) bool) *answer {
	return &answer{
		Model: m, sequence: s, request: r, sampler: newSampler(r), yield: yield, began: time.Now(),
		text: textBuilder{stream: m.tokenizer.NewStream(), stops: r.Stop},
	}
}

// run yields a piece for each token, and returns the last piece.
func (a *answer) run(ctx context.Context) (Piece, error) {
	write := a.respond
	if a.request.Audio != nil {
		write = a.transcribe
	}
	if err := write(ctx); err != nil && err != errFinished {
		return Piece{}, err
	}
	rest, err := a.text.flush()
	if err != nil {
		return Piece{}, err
	}
	result := a.result
	result.Text = a.text.String()
	result.DecodeTime = time.Since(a.began) - result.PromptTime
	return Piece{Text: rest, Result: &result}, nil
}

func (a *answer) respond(ctx context.Context) error {
	tokens, err := a.encodePrompt(ctx)
	if err != nil {
		return err
	}
	a.result.PromptTokens = len(tokens)
	switch {
	case a.encoder != nil:
		err = a.encodeText(ctx, tokens)
		tokens = []int64{a.encoder.start}
	case len(a.request.Messages) == 0:
		err = a.text.follow(a.tokenizer, tokens)
	}
	if err != nil {
		return err
	}
	if err := a.sequence.rewind(ctx, tokens); err != nil {
		return err
	}
	a.result.CachedTokens = len(a.sequence.cached)
	return a.decode(ctx, tokens, nil, func(id int64) error { return a.emit(id, true) })
}

// decode visits each token that follows a prompt, up to and with a stop token, or until the context is full.
// If there is a rule, it may change the logits in view of the new tokens so far.
func (a *answer) decode(ctx context.Context, prompt []int64, rule func(logits []float32, generated []int64), visit func(id int64) error) error {
	a.sequence.expected = min(len(prompt)+min(cmp.Or(a.request.MaxTokens, usualAnswer), usualAnswer), a.config.context.tokens)
	for tokens := slices.Clone(prompt); len(tokens) < a.config.context.tokens; {
		logits, err := a.sequence.next(ctx, tokens)
		if err != nil {
			return err
		}
		a.sampler.penalise(logits, tokens)
		a.config.restrict(logits, tokens, len(tokens) == len(prompt))
		if rule != nil {
			rule(logits, tokens[len(prompt):])
		}
		id, err := a.sampler.choose(logits)
		if err != nil {
			return err
		}
		if a.result.PromptTime == 0 {
			a.result.PromptTime = time.Since(a.began)
		}
		if err := visit(id); err != nil {
			return err
		}
		if a.isStop(id) {
			a.result.Finish = FinishStop
			return nil
		}
		tokens = append(tokens, id)
	}
	a.result.Finish = FinishLength
	return nil
}

func (a *answer) isEOS(id int64) bool {
	return !a.request.IgnoreEOS && slices.Contains(a.config.EOS, id)
}

func (a *answer) isStop(id int64) bool {
	return a.isEOS(id) || slices.Contains(a.request.StopTokens, id)
}

// emit adds a token to the answer. A stop token adds no text.
func (a *answer) emit(id int64, isText bool) (err error) {
	a.result.Tokens = append(a.result.Tokens, id)
	text := ""
	if isText && !a.isStop(id) {
		if text, err = a.text.add(id); err != nil {
			return err
		}
	}
	switch {
	case !a.yield(text):
		return errAbandoned
	case a.text.stopped || a.isStop(id):
		a.result.Finish = FinishStop
	case len(a.result.Tokens) == a.request.MaxTokens:
		a.result.Finish = FinishLength
	default:
		return nil
	}
	return errFinished
}
