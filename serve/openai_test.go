package serve

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
)

const chatRoute = "/v1/chat/completions"

func chatRequest(content, fields string) string {
	return fmt.Sprintf(`{"model":"abc","temperature":0,"messages":[{"role":"user","content":%q}]%s}`, content, fields)
}

func TestChat(t *testing.T) {
	f := start(t, under("abc", lmtest.Alphabet()), Options{})
	require.Regexp(t, `^200 .*"finish_reason":"stop".*"content":"abcdefghijklmnopqrstuvwxyz"`, f.call(chatRoute, chatRequest("a", "")))
	require.Regexp(t, `"finish_reason":"length".*"content":"ab".*"completion_tokens":2`, f.call(chatRoute, chatRequest("a", `,"max_tokens":2`)))

	events := strings.Split(f.call(chatRoute, chatRequest("a", `,"stop":"c","stream":true,"stream_options":{"include_usage":true}`)), "\n\n")
	want := []string{`^200 data: .*"role":"assistant"`, `"content":"a"`, `"content":"b"`, `"finish_reason":"stop"`, `"choices":\[\].*"completion_tokens":3`, `^data: \[DONE\]$`, "^$"}
	require.Len(t, events, len(want))
	for i, event := range events {
		require.Regexp(t, want[i], event)
	}

	require.Contains(t, f.call(chatRoute, chatRequest(strings.Repeat("a", lmtest.Context), `,"stream":true`)), `400 {"error":{"code":null,"message":"the prompt is too long`)
	require.Contains(t, f.call("/v1/embeddings", `{"model":"abc","input":"a"}`), "serves chat, and not embeddings")
	require.Contains(t, f.look("abc", 0), "use /v1/chat/completions")
	require.Contains(t, f.call("/v1/models", ""), `"id":"abc"`)
}

// stream generates without end, until emit fails or the context does.
func (f *fixture) stream(ctx context.Context, emit func(string) error) error {
	c := f.begin("")
	defer c.end(nil)
	assert.NoError(f.t, c.find("abc", ""))
	_, err := c.generate(ctx, generate.Request{Prompt: "a", IgnoreEOS: true}, emit)
	return err
}

func TestAStreamThatIsNotReadHoldsUpNoOther(t *testing.T) {
	f := start(t, under("abc", lmtest.Alphabet()), Options{Runs: 1, Streams: 2})
	ctx, leave := context.WithCancel(t.Context())
	var stalled sync.WaitGroup
	tokens := make(chan string)
	stalled.Go(func() {
		assert.ErrorIs(t, f.stream(ctx, func(text string) error {
			tokens <- text
			<-ctx.Done()
			return nil
		}), context.Canceled)
	})
	require.Equal(t, "b", <-tokens)
	require.Contains(t, f.call(chatRoute, chatRequest("a", "")), "xyz")
	leave()
	stalled.Wait()
	require.Zero(t, f.streams.Taken()+f.runs.Taken())
}

func TestAClientThatLeavesGivesUpItsPlace(t *testing.T) {
	f := start(t, under("abc", lmtest.Alphabet()), Options{Runs: 1})
	defer f.stall()()
	ctx, leave := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url+chatRoute, strings.NewReader(chatRequest("a", "")))
	require.NoError(t, err)
	go http.DefaultClient.Do(request)
	f.await(func() bool { return f.streams.Taken() == 1 })
	leave()
	f.await(func() bool { return f.streams.Taken() == 0 })
}

func TestEmbeddingsOfJoinedRequestsAreThoseOfEachAlone(t *testing.T) {
	f := start(t, under("e", lmtest.Sentences()), Options{Runs: 1, Batching: batchAll})
	resume := f.stall()
	requests := [][]string{{"abc", "z"}, {"hello"}}
	var answers []<-chan string
	for _, texts := range requests {
		answers = append(answers, later(func() string {
			return f.call("/v1/embeddings", `{"model":"e","input":["`+strings.Join(texts, `","`)+`"]}`)
		}))
	}
	f.awaitQueued(len(requests))
	resume()
	for i, texts := range requests {
		alone, err := f.serving()[0].embedder.Embed(t.Context(), texts, embedding.Options{})
		require.NoError(t, err)
		answer := <-answers[i]
		for k, e := range alone {
			require.Contains(t, answer, fmt.Sprintf(`{"embedding":[%v,%v],"index":%d`, e.Vector[0], e.Vector[1], k))
		}
	}
	require.Contains(t, f.call("/v2/models/e/stats", ""), `"execution_count":1,"inference_count":3`)
	require.Contains(t, f.call("/v2/models/e", ""), `"name":"input_ids"`)
	require.Contains(t, f.call("/v1/embeddings", `{"model":"e","input":"a","dimensions":1}`), "400 ")
}

func TestAPanicIsNotTheFaultOfAText(t *testing.T) {
	require.Equal(t, codes.InvalidArgument, statusOf(blameText(errors.New("text 1 has no tokens to embed"))).Code())
	require.Equal(t, codes.Internal, statusOf(blameText(errors.WithMessage(errors.New("internal error: nil map"), "the decoder"))).Code())
}
