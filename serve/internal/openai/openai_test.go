package openai

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/generate"
)

const fullChat = `{"model":"m","messages":[{"role":"developer","content":"a"},{"role":"user","content":[{"type":"text","text":"b"},{"type":"text","text":"c"}]}],
	"max_tokens":9,"max_completion_tokens":5,"temperature":null,"top_p":0.5,"seed":7,"stop":"x","n":null,"tools":[],"user":"u","stream":true,"stream_options":{"include_usage":true}}`

func TestReadsAChat(t *testing.T) {
	chat, err := DecodeChat([]byte(fullChat))
	require.NoError(t, err)
	require.Equal(t, &Chat{Model: "m", Streams: true, StreamsUsage: true, Request: generate.Request{
		Messages:  []generate.Message{{Role: "system", Content: "a"}, {Role: "user", Content: "b\nc"}},
		MaxTokens: 5, Temperature: 1, TopP: 0.5, Seed: 7, Stop: []string{"x"},
	}}, chat)
}

func TestRefusesWhatItWouldNotHonour(t *testing.T) {
	for fields, want := range map[string]string{
		`"n":2`: "n is not supported", `"tools":[{"type":"function"}]`: "tools is not", `"presence_penalty":0.5`: "presence_penalty is not",
		`"response_format":{"type":"json_object"}`: "response_format is not", `"max_tokens":0`: "at least 1", `"temperature":-1`: "temperature",
		`"stop":[1]`: "stop must be a string", `"top_p":"1"`: "top_p cannot be a JSON string", `"messages":[]`: "at least one message",
		`"messages":[{"role":"<|system|>","content":"a"}]`:              "messages[0] has the role",
		`"messages":[{"role":"user","content":null}]`:                   "the content must be",
		`"messages":[{"role":"user","content":[{"type":"image_url"}]}]`: "only text",
	} {
		_, err := DecodeChat([]byte(`{"messages":[{"role":"user","content":"a"}],` + fields + "}"))
		require.ErrorContains(t, err, want)
	}
	_, err := DecodeChat([]byte(`{"n":"2"}`))
	require.Equal(t, "n cannot be a JSON string", status.Convert(err).Message())
	for text, want := range map[string]string{
		`{"input":[[1,2]]}`: "a list of strings", `{"input":["a",null]}`: "a list of strings", `{}`: "at least one text", `{"input":"a","encoding_format":"hex"}`: "float or base64",
		`{"input":["a","` + strings.Repeat("a", longestText+1) + `"]}`: "input[1] has more than",
	} {
		_, err := DecodeEmbeddings([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func FuzzOpenAI(f *testing.F) {
	f.Add([]byte(fullChat))
	f.Add([]byte(`{"model":"m","input":["a","b"],"encoding_format":"base64","dimensions":2}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if chat, err := DecodeChat(body); err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err))
		} else {
			require.NotEmpty(t, chat.Request.Messages)
		}
		if embeddings, err := DecodeEmbeddings(body); err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err))
		} else {
			require.NotEmpty(t, embeddings.Texts)
		}
	})
}
