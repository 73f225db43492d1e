package openai

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/inlay/inlay/generate"
)

type object = map[string]any

// A Completion writes the answer to one Chat.
type Completion struct {
	id, model string
	created   int64
}

// NewCompletion gives the answer its id.
func NewCompletion(model string) Completion {
	return Completion{id: "chatcmpl-" + rand.Text(), model: model, created: time.Now().Unix()}
}

// Whole is the answer to a request that does not stream.
func (c Completion) Whole(result *generate.Result) any {
	message := object{"role": "assistant", "content": result.Text}
	answer := c.with("chat.completion", object{"index": 0, "message": message, "finish_reason": result.Finish})
	answer["usage"] = usageOf(result)
	return answer
}

// Start is the first chunk of a stream.
func (c Completion) Start() any { return c.chunk(object{"role": "assistant", "content": ""}, nil) }

// Text is a chunk with more of the answer.
func (c Completion) Text(text string) any { return c.chunk(object{"content": text}, nil) }

// Finish is the chunk that says why the answer ended.
func (c Completion) Finish(result *generate.Result) any { return c.chunk(object{}, result.Finish) }

// Usage is the chunk that counts the tokens.
func (c Completion) Usage(result *generate.Result) any {
	answer := c.with(chunkKind)
	answer["usage"] = usageOf(result)
	return answer
}

const chunkKind = "chat.completion.chunk"

func (c Completion) chunk(delta object, finish any) any {
	return c.with(chunkKind, object{"index": 0, "delta": delta, "finish_reason": finish})
}

func (c Completion) with(kind string, choices ...object) object {
	return object{"id": c.id, "object": kind, "created": c.created, "model": c.model, "choices": append([]object{}, choices...)}
}

func usageOf(result *generate.Result) object {
	return object{"prompt_tokens": result.PromptTokens, "completion_tokens": len(result.Tokens), "total_tokens": result.PromptTokens + len(result.Tokens)}
}

// Model describes a model.
func Model(name string, loaded time.Time) any {
	return object{"id": name, "object": "model", "created": loaded.Unix(), "owned_by": "inlay"}
}

// List holds models.
func List(items []any) any { return object{"object": "list", "data": append([]any{}, items...)} }

// Error is the body of an answer with an HTTP status that is not a success.
func Error(status int, message string) any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
}
