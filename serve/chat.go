package serve

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/serve/internal/openai"
	"github.com/inlay/inlay/serve/internal/protocol"
)

func (x *exchange) chat() error {
	x.isWork = true
	body, err := x.body()
	if err != nil {
		return err
	}
	chat, err := openai.DecodeChat(body)
	if err != nil {
		return err
	}
	if err := x.find(chat.Model, ""); err != nil {
		return err
	}
	if err := x.version.adapt(&chat.Request); err != nil {
		return err
	}
	completion := openai.NewCompletion(x.version.name)
	if chat.Streams {
		return x.streamChat(chat, completion)
	}
	result, err := x.generate(x.r.Context(), chat.Request, func(string) error { return nil })
	if err != nil {
		return err
	}
	return x.answer(completion.Whole(result))
}

// adapt gives a model without a chat template, such as a translator, a lone message as its prompt.
func (v *version) adapt(r *generate.Request) error {
	switch {
	case v.language == nil:
		return protocol.Invalid("model %q serves %s, and not chat", v.name, v.serves())
	case v.language.HasChatTemplate():
		return nil
	case len(r.Messages) > 1:
		return protocol.Invalid("model %q has no chat template, so it takes only one message, as its prompt", v.name)
	}
	r.Prompt, r.Messages = r.Messages[0].Content, nil
	return nil
}

// streamChat sends the status with the first token, so that a request that is refused gets an error's.
func (x *exchange) streamChat(chat *openai.Chat, completion openai.Completion) error {
	result, err := x.generate(x.r.Context(), chat.Request, func(text string) error {
		var chunks []any
		if !x.hasAnswered {
			x.w.Header().Set("Cache-Control", "no-cache")
			x.w.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold the events back.
			x.start(http.StatusOK, "text/event-stream")
			chunks = append(chunks, completion.Start())
		}
		if text != "" {
			chunks = append(chunks, completion.Text(text))
		}
		return x.sendEvents(chunks...)
	})
	if err != nil {
		if s := statusOf(err); x.hasAnswered {
			_ = x.sendEvents(openai.Error(httpStatuses[s.Code()], s.Message())) // The first error is the one to count.
		}
		return err
	}
	last := []any{completion.Finish(result)}
	if chat.StreamsUsage {
		last = append(last, completion.Usage(result))
	}
	if err := x.sendEvents(last...); err != nil {
		return err
	}
	return x.write([]byte("data: [DONE]\n\n"))
}

func (x *exchange) sendEvents(events ...any) error {
	var parts [][]byte
	for _, event := range events {
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		parts = append(parts, []byte("data: "), data, []byte("\n\n"))
	}
	return x.write(parts...)
}

// generate takes a turn for each token, and goes to the back of the line after it. So streams advance
// evenly, beside each other and the other models, and one whose client reads slowly holds up none.
func (c *visit) generate(ctx context.Context, request generate.Request, emit func(text string) error) (*generate.Result, error) {
	if err := c.streams.TakeUnlessBehind(ctx, c.options.Queue); err != nil {
		return nil, err
	}
	defer c.streams.Give()
	turn := turn{visit: c}
	defer turn.give()
	if err := turn.take(ctx); err != nil {
		return nil, err
	}
	c.times.Waited = time.Since(c.began)
	var result *generate.Result
	for piece, err := range c.version.language.Generate(ctx, request) {
		turn.give()
		if err != nil {
			return nil, blameText(err)
		}
		if err := emit(piece.Text); err != nil {
			return nil, err
		}
		if result = piece.Result; result != nil {
			break
		}
		c.metrics.tokens.WithLabelValues(c.version.name, "completion").Inc()
		if err := turn.take(ctx); err != nil {
			return nil, err
		}
	}
	c.metrics.tokens.WithLabelValues(c.version.name, "prompt").Add(float64(result.PromptTokens))
	c.metrics.runSeconds.WithLabelValues(c.version.name).Add(c.times.Ran.Seconds())
	c.version.statistics.addRun(1, c.times.Ran)
	return result, nil
}

// A turn is a stream's hold on one of the server's runs.
type turn struct {
	*visit
	// taken is zero while it has none.
	taken time.Time
}

func (t *turn) take(ctx context.Context) error {
	if err := t.runs.Take(ctx); err != nil {
		return err
	}
	t.taken = time.Now()
	return nil
}

func (t *turn) give() {
	if !t.taken.IsZero() {
		t.times.Ran += time.Since(t.taken)
		t.taken = time.Time{}
		t.runs.Give()
	}
}
