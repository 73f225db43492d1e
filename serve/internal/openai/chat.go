// Package openai reads the requests and writes the answers of OpenAI's routes for chat and embeddings.
package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/serve/internal/protocol"
)

// mostStops bounds the work that each token costs.
const mostStops = 64

// A Chat is a request for a completion.
type Chat struct {
	Model   string
	Request generate.Request
	// Streams asks for the answer in pieces, and StreamsUsage for a last one that counts the tokens.
	Streams, StreamsUsage bool
}

type chatRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	MaxTokens           *int            `json:"max_tokens"`
	MaxCompletionTokens *int            `json:"max_completion_tokens"`
	Temperature         float64         `json:"temperature"`
	TopP                float64         `json:"top_p"`
	TopK                int             `json:"top_k"`
	RepetitionPenalty   float64         `json:"repetition_penalty"`
	Seed                int64           `json:"seed"`
	Stop                json.RawMessage `json:"stop"`
	Stream              bool            `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// These would change an answer, and are refused unless they have their defaults.
	N                int                `json:"n"`
	FrequencyPenalty float64            `json:"frequency_penalty"`
	PresencePenalty  float64            `json:"presence_penalty"`
	LogitBias        map[string]float64 `json:"logit_bias"`
	Logprobs         bool               `json:"logprobs"`
	Tools            []struct{}         `json:"tools"`
	Functions        []struct{}         `json:"functions"`
	Audio            *struct{}          `json:"audio"`
	ResponseFormat   struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

func (r *chatRequest) checkSupported() error {
	asked := map[string]bool{
		"n": r.N != 1, "frequency_penalty": r.FrequencyPenalty != 0, "presence_penalty": r.PresencePenalty != 0,
		"logit_bias": len(r.LogitBias) > 0, "logprobs": r.Logprobs, "tools": len(r.Tools) > 0, "functions": len(r.Functions) > 0,
		"audio": r.Audio != nil, "response_format": cmp.Or(r.ResponseFormat.Type, "text") != "text",
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if asked[name] {
			return errors.Errorf("%s is not supported: leave it out", name)
		}
	}
	return nil
}

// DecodeChat reads a body, with OpenAI's defaults.
func DecodeChat(body []byte) (*Chat, error) {
	r := chatRequest{Temperature: 1, TopP: 1, Seed: rand.Int64(), N: 1}
	if err := protocol.DecodeJSON(body, &r); err != nil {
		return nil, err
	}
	chat := &Chat{Model: r.Model, Streams: r.Stream, StreamsUsage: r.StreamOptions.IncludeUsage}
	err := cmp.Or(r.checkSupported(), r.addMessages(&chat.Request), r.addSettings(&chat.Request))
	if err = cmp.Or(err, chat.Request.Validate()); err != nil {
		return nil, protocol.Invalid("%v", err)
	}
	return chat, nil
}

func (r *chatRequest) addSettings(request *generate.Request) (err error) {
	request.Temperature, request.RepetitionPenalty = r.Temperature, r.RepetitionPenalty
	request.Seed = uint64(r.Seed)
	// Other servers take a top_k of -1 for none.
	request.TopK = max(r.TopK, 0)
	switch r.TopP {
	case 0:
		request.TopK = 1
	case 1:
	default:
		request.TopP = r.TopP
	}
	if most := cmp.Or(r.MaxCompletionTokens, r.MaxTokens); most != nil {
		if *most < 1 {
			return errors.Errorf("the most tokens must be at least 1, not %d", *most)
		}
		request.MaxTokens = *most
	}
	request.Stop, err = stringsOf("stop", r.Stop, mostStops)
	return err
}

// stringsOf reads a field that is a string, or a list of them.
func stringsOf(field string, text json.RawMessage, most int) ([]string, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var given []*string
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	if json.Unmarshal(text, &given) != nil || slices.Contains(given, nil) {
		return nil, errors.Errorf("%s must be a string or a list of strings", field)
	}
	if len(given) > most {
		return nil, errors.Errorf("%s has %d strings, and the limit is %d", field, len(given), most)
	}
	list := make([]string, len(given))
	for i, s := range given {
		list[i] = *s
	}
	return list, nil
}

// roles maps OpenAI's to those of chat templates. No other is let through, since a template writes a role as it stands.
var roles = map[string]string{"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}

func (r *chatRequest) addMessages(request *generate.Request) error {
	if len(r.Messages) == 0 {
		return errors.New("messages must have at least one message")
	}
	for i, message := range r.Messages {
		role, known := roles[message.Role]
		if !known {
			return errors.Errorf("messages[%d] has the role %.40q, but the roles are system, developer, user and assistant", i, message.Role)
		}
		content, err := textOf(message.Content)
		if err != nil {
			return errors.WithMessagef(err, "messages[%d]", i)
		}
		request.Messages = append(request.Messages, generate.Message{Role: role, Content: content})
	}
	return nil
}

func textOf(content json.RawMessage) (string, error) {
	var whole *string
	if json.Unmarshal(content, &whole) == nil && whole != nil {
		return *whole, nil
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &parts) != nil || parts == nil {
		return "", errors.New("the content must be a string or a list of parts")
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.Type != "text" {
			return "", errors.Errorf("a part is of type %.40q, but only text is supported", part.Type)
		}
		texts[i] = part.Text
	}
	return strings.Join(texts, "\n"), nil
}
