// Package chat turns messages into a prompt, by the Jinja template that comes with a model.
//
// The Jinja library has no limits and no hooks, and departs from Python in places. So a template
// is first rewritten to one that reports each operation to a meter, and avoids those places.
package chat

import (
	"context"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"

	"github.com/inlay/inlay/tokenizer"
)

const timeLimit = 5 * time.Second

// A Message is one turn of a conversation.
type Message struct{ Role, Content string }

// A Template is immutable, and safe to share.
type Template struct {
	program   *jinja.Template
	tokenizer *tokenizer.Tokenizer
	// specialTokens has variables such as bos_token.
	specialTokens map[string]string
}

// Open reads the template of a model's folder. It returns nil if there is none.
func Open(folder string, t *tokenizer.Tokenizer) (*Template, error) {
	found, err := readFolder(folder)
	if err != nil || found.source == "" {
		return nil, err
	}
	program, err := compile(found.source)
	if err != nil {
		return nil, errors.WithMessagef(err, "the chat template in %s", found.path)
	}
	return &Template{program, t, found.specialTokens}, nil
}

// Encode returns the ids of a conversation, and of the opening of the assistant's answer.
// A special token that is spelt out in a message stays text.
func (t *Template) Encode(ctx context.Context, messages []Message) ([]int64, error) {
	if len(messages) == 0 {
		return nil, errors.New("there are no messages")
	}
	list := make([]jinja.Value, len(messages))
	for i, message := range messages {
		var err error
		if list[i], err = t.escape(message); err != nil {
			return nil, errors.WithMessagef(err, "message %d", i+1)
		}
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeLimit, errors.Errorf("it takes more than %v", timeLimit))
	defer cancel()
	prompt, err := t.render(newMeter(limited, messages), list)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, errors.WithMessage(err, "the chat template")
	}
	return t.tokenizer.Encode(prompt, tokenizer.Options{Bare: true, Escaped: true})
}

func (t *Template) escape(message Message) (jinja.Value, error) {
	fields := jinja.NewDict()
	for _, field := range []struct{ name, text string }{{"role", message.Role}, {"content", message.Content}} {
		escaped, err := t.tokenizer.Escape(field.text)
		if err != nil {
			return fields, err
		}
		fields.AsDict().Set(field.name, jinja.NewString(escaped))
	}
	return fields, nil
}

func (t *Template) render(m *meter, messages []jinja.Value) (prompt string, err error) {
	defer recoverError(&err)
	variables := m.variables()
	for name, token := range t.specialTokens {
		variables[name] = jinja.NewString(token)
	}
	variables["messages"] = jinja.NewList(messages)
	variables["add_generation_prompt"] = jinja.NewBool(true)
	variables["tools"] = jinja.None()
	variables["documents"] = jinja.None()
	variables["dict"] = jinja.NewCallable("dict", newDict)
	variables["namespace"] = variables["dict"]
	prompt, err = t.program.RenderValues(variables)
	m.fit(float64(len(prompt)))
	return prompt, err
}

// failf ends the rewriting or the rendering.
func failf(format string, args ...any) { panic(errors.Errorf(format, args...)) }

// recoverError also takes the library's panics, which some operands of the wrong type cause.
func recoverError(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.Errorf("%v", cause)
	}
}
