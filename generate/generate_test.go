package generate_test

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
)

func write(t *testing.T, folder lmtest.Folder) string {
	path := t.TempDir()
	require.NoError(t, folder.Write(path))
	return path
}

func open(t *testing.T, folder lmtest.Folder, options ...inlay.Option) *generate.Model {
	model, err := generate.Open(write(t, folder), options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, model.Close()) })
	return model
}

// A generator is a Model or a Stream.
type generator interface {
	Generate(context.Context, generate.Request) iter.Seq2[generate.Piece, error]
}

func collect(ctx context.Context, g generator, request generate.Request) (texts []string, result *generate.Result, err error) {
	for piece, err := range g.Generate(ctx, request) {
		if err != nil {
			return texts, nil, err
		}
		texts, result = append(texts, piece.Text), piece.Result
	}
	return texts, result, nil
}

func answer(t *testing.T, g generator, request generate.Request) *generate.Result {
	t.Helper()
	texts, result, err := collect(t.Context(), g, request)
	require.NoError(t, err)
	require.Equal(t, strings.Join(texts, ""), result.Text)
	require.Len(t, texts, len(result.Tokens)+1)
	return result
}

func letters(count, stride int) []int64 {
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = int64(lmtest.A + (i*i+i*stride+stride)%26)
	}
	return ids
}

// greedy is what the seeded transformer gives in plain Go, with no cache.
func greedy(source, prompt []int64, count int) []int64 {
	tokens := slices.Clone(prompt)
	for range count {
		tokens = append(tokens, int64(floats.MaxIdx(lmtest.Logits(source, tokens))))
	}
	return tokens[len(prompt):]
}

func steps(prompt []int64, count int) generate.Request {
	return generate.Request{PromptTokens: prompt, MaxTokens: count, IgnoreEOS: true}
}

func TestEveryLayoutGivesTheTokensOfTheReference(t *testing.T) {
	// The last takes three chunks.
	for _, prompt := range [][]int64{letters(1, 3), letters(7, 5), letters(530, 7)} {
		want := greedy(nil, prompt, 8)
		require.Greater(t, len(slices.Compact(slices.Clone(want))), 4)
		for name, folder := range lmtest.Decoders() {
			result := answer(t, open(t, folder), steps(prompt, len(want)))
			assert.Equal(t, want, result.Tokens, "%s after %d", name, len(prompt))
			assert.Equal(t, generate.FinishLength, result.Finish)
			assert.Equal(t, len(prompt), result.PromptTokens)
		}
	}
}

func TestEncoderDecoders(t *testing.T) {
	for name, folder := range lmtest.EncoderDecoders() {
		stream := open(t, folder).NewStream()
		for _, source := range [][]int64{letters(9, 3), letters(9, 4), letters(1, 5)} {
			result := answer(t, stream, steps(source, 10))
			assert.Equal(t, greedy(source, []int64{lmtest.Start}, 10), result.Tokens, name)
			assert.Equal(t, len(source), result.PromptTokens)
			assert.Zero(t, result.CachedTokens)
		}
	}
}

func TestASimulatedDevice(t *testing.T) {
	for name, folder := range lmtest.Decoders() {
		stream := open(t, folder, inlay.WithTiles(4)).NewStream()
		for _, prompt := range [][]int64{letters(5, 3), letters(3, 3)} {
			assert.Equal(t, greedy(nil, prompt, 4), answer(t, stream, steps(prompt, 4)).Tokens, name)
		}
	}
}

func TestALaterTurnReusesWhatItSharesWithTheCache(t *testing.T) {
	first := letters(40, 3)
	longer := slices.Concat(first, greedy(nil, first, 5), letters(2, 5))
	for name, folder := range lmtest.Decoders() {
		stream := open(t, folder).NewStream()
		for _, turn := range []struct {
			prompt []int64
			shared int
		}{
			{first, 0},
			// The last token of an answer is never fed.
			{longer, 44},
			{longer, len(longer) - 1},
			{slices.Concat(first[:30], []int64{lmtest.Space, lmtest.A}), 30},
			{letters(6, 4), 0},
		} {
			result := answer(t, stream, steps(turn.prompt, 5))
			assert.Equal(t, greedy(nil, turn.prompt, 5), result.Tokens, name)
			if name != "uncached" {
				assert.Equal(t, turn.shared, result.CachedTokens, name)
			}
		}
	}
}

func TestManyStreamsShareAModel(t *testing.T) {
	model := open(t, lmtest.Decoders()["genai"])
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			prompt := letters(3+i, i)
			_, result, err := collect(t.Context(), model, steps(prompt, 20))
			if assert.NoError(t, err) {
				assert.Equal(t, greedy(nil, prompt, 20), result.Tokens)
			}
		})
	}
	group.Wait()
}

func TestAStreamServesAgainAfterItIsInterrupted(t *testing.T) {
	prompt := letters(6, 3)
	want := greedy(nil, prompt, 10)
	for name, folder := range lmtest.Decoders() {
		stream := open(t, folder).NewStream()
		for range stream.Generate(t.Context(), steps(prompt, 10)) {
			_, _, err := collect(t.Context(), stream, steps(prompt, 10))
			assert.ErrorContains(t, err, "serving another request")
			break
		}

		ctx, cancel := context.WithCancel(t.Context())
		var errs []error
		for _, err := range stream.Generate(ctx, steps(prompt, 10)) {
			errs = append(errs, err)
			cancel()
		}
		cancel()
		require.Len(t, errs, 2, name)
		assert.ErrorIs(t, errs[1], context.Canceled)

		_, _, err := collect(t.Context(), stream, steps(append(prompt[:3:3], 999), 10))
		assert.ErrorContains(t, err, "999")

		assert.Equal(t, want, answer(t, stream, steps(prompt, 10)).Tokens, name)
	}
}

func TestClosing(t *testing.T) {
	model := open(t, lmtest.Decoders()["optimum"])
	request, stream := steps(letters(3, 3), 4), model.NewStream()
	for _, err := range stream.Generate(t.Context(), request) {
		require.NoError(t, err)
		stream.Close()
	}
	_, _, err := collect(t.Context(), stream, request)
	assert.ErrorIs(t, err, inlay.ErrClosed)

	require.NoError(t, model.Close())
	_, _, err = collect(t.Context(), model, request)
	assert.ErrorIs(t, err, inlay.ErrClosed)
}

func TestClosingAModelEndsTheRequestsUnderWay(t *testing.T) {
	for name, folder := range lmtest.Decoders() {
		model := open(t, folder)
		var running, ended sync.WaitGroup
		for range 4 {
			running.Add(1)
			hasRun := sync.OnceFunc(running.Done)
			ended.Go(func() {
				var err error
				for err == nil {
					_, _, err = collect(t.Context(), model, steps(letters(3, 3), 10))
					hasRun()
				}
				assert.ErrorIs(t, err, inlay.ErrClosed, name)
			})
		}
		running.Wait()
		require.NoError(t, model.Close())
		ended.Wait()
	}
}

func TestHowATextEnds(t *testing.T) {
	model := open(t, lmtest.Alphabet())
	for _, c := range []struct {
		request generate.Request
		// pieces are joined by bars.
		pieces string
		finish generate.Finish
	}{
		{generate.Request{Prompt: "w"}, "x|y|z||", generate.FinishStop},
		{generate.Request{Prompt: "w", MaxTokens: 4}, "x|y|z||", generate.FinishStop},
		{generate.Request{Prompt: "w", MaxTokens: 2}, "x|y|", generate.FinishLength},
		{generate.Request{Prompt: "x", MaxTokens: 4, IgnoreEOS: true}, "y|z||a|", generate.FinishLength},
		{generate.Request{Prompt: "a", StopTokens: []int64{lmtest.A + 3}}, "b|c||", generate.FinishStop},
		{generate.Request{Prompt: "a", Stop: []string{"cde"}}, "b||||", generate.FinishStop},
		{generate.Request{Prompt: "a", Stop: []string{"cdx", "f"}}, "b|||cde||", generate.FinishStop},
		{generate.Request{Prompt: "a", Stop: []string{"bcx", "cde"}}, "||b||", generate.FinishStop},
		{generate.Request{Prompt: "a", Stop: []string{"d", "cd"}}, "b|||", generate.FinishStop},
		{generate.Request{Prompt: "a", Stop: []string{"cdx"}, MaxTokens: 3}, "b|||cd", generate.FinishLength},
		{generate.Request{Prompt: "x", Stop: []string{"za"}}, "y|||z", generate.FinishStop},
		// The tokeniser would drop this space from the start of a text.
		{generate.Request{Prompt: "café", MaxTokens: 2}, " |a|", generate.FinishLength},
		// Of a prompt's last bytes, only a character that the answer completes is part of the answer.
		{generate.Request{PromptTokens: []int64{lmtest.FirstByte}, MaxTokens: 2}, "é| |", generate.FinishLength},
		{generate.Request{PromptTokens: []int64{lmtest.A, lmtest.SecondByte}, MaxTokens: 2}, " |a|", generate.FinishLength},
		{generate.Request{Prompt: strings.Repeat("a", lmtest.Context-2)}, "b|c|", generate.FinishLength},
	} {
		texts, result, err := collect(t.Context(), model, c.request)
		require.NoError(t, err)
		assert.Equal(t, c.pieces, strings.Join(texts, "|"))
		assert.Equal(t, strings.Join(texts, ""), result.Text)
		assert.Equal(t, c.finish, result.Finish, c.pieces)
	}
}

func TestTheFolderRulesOutTokens(t *testing.T) {
	// Where the next letter is ruled out, the rest tie, and the lowest id wins.
	for config, want := range map[string][]int64{
		`{"suppress_tokens": [0, 1, 2, 3, 7, 9999]}`:    {6, 4, 5},
		`{"begin_suppress_tokens": [0, 1, 2, 3, 5, 6]}`: {4, 5, 6},
		`{"bad_words_ids": [[5, 6, 7], [0], []]}`:       {6, 1, 5},
		`{"forced_bos_token_id": 20}`:                   {20, 21, 22},
	} {
		model := open(t, lmtest.Alphabet().With(lmtest.Folder{"generation_config.json": []byte(config)}))
		assert.Equal(t, want, answer(t, model, generate.Request{Prompt: "a", MaxTokens: 3}).Tokens, config)
	}
}

func TestMessagesGoThroughTheTemplate(t *testing.T) {
	model := open(t, lmtest.Decoders()["optimum"])
	require.True(t, model.HasChatTemplate())
	messages := []generate.Message{{Role: "user", Content: "ab"}, {Role: "assistant", Content: "c"}}
	prompt := []int64{lmtest.User, lmtest.A, lmtest.A + 1, lmtest.End, lmtest.Assistant, lmtest.A + 2, lmtest.End, lmtest.Assistant}
	result := answer(t, model, generate.Request{Messages: messages, MaxTokens: 6, IgnoreEOS: true})
	assert.Equal(t, greedy(nil, prompt, 6), result.Tokens)
	assert.Equal(t, len(prompt), result.PromptTokens)
}

func TestASeedSettlesTheSampling(t *testing.T) {
	model := open(t, lmtest.Decoders()["optimum"])
	request := steps(letters(4, 3), 20)
	request.Temperature, request.Seed = 2, 1
	first := answer(t, model, request).Tokens
	assert.Equal(t, first, answer(t, model, request).Tokens)
	request.Seed = 2
	assert.NotEqual(t, first, answer(t, model, request).Tokens)
	request.TopK = 1
	assert.Equal(t, greedy(nil, request.PromptTokens, 20), answer(t, model, request).Tokens)
}

func TestBadRequests(t *testing.T) {
	model := open(t, lmtest.Alphabet().With(lmtest.Folder{"chat_template.jinja": nil}))
	require.False(t, model.HasChatTemplate())
	for message, request := range map[string]generate.Request{
		"the prompt is empty":      {},
		"only one of":              {Prompt: "a", PromptTokens: []int64{1}},
		"cannot be negative":       {PromptTokens: []int64{-1}},
		"applies only to audio":    {Prompt: "a", Language: "en"},
		"most tokens cannot be -1": {Prompt: "a", MaxTokens: -1},
		"stop string":              {Prompt: "a", Stop: []string{""}},
		"not valid UTF-8":          {Prompt: "a", Stop: []string{"\xa9"}},
		"temperature":              {Prompt: "a", Temperature: math.NaN()},
		"top-k":                    {Prompt: "a", TopK: -1},
		"top-p":                    {Prompt: "a", TopP: 1.5},
		"repetition penalty":       {Prompt: "a", RepetitionPenalty: -1},
		"no chat template":         {Messages: []generate.Message{{Role: "user", Content: "a"}}},
		"does not transcribe":      {Audio: strings.NewReader("")},
	} {
		_, _, err := collect(t.Context(), model, request)
		assert.ErrorContains(t, err, message)
	}
	for size, message := range map[int]string{
		lmtest.Context: "it has 600 tokens, and the model's context is 600 tokens (max_position_embeddings in config.json)",
		1 << 20:        "it has 1048576 bytes",
	} {
		_, _, err := collect(t.Context(), model, generate.Request{Prompt: strings.Repeat("a", size)})
		assert.ErrorIs(t, err, generate.ErrTooLong)
		assert.ErrorContains(t, err, message)
	}
}

func TestAWarmTokenMakesFewAllocations(t *testing.T) {
	for _, name := range []string{"optimum", "genai"} {
		request := steps(letters(4, 3), 0)
		request.Temperature, request.TopK, request.TopP, request.RepetitionPenalty = 1, 10, 0.9, 1.1
		next, stop := iter.Pull2(open(t, lmtest.Decoders()[name]).Generate(t.Context(), request))
		defer stop()
		step := func() {
			_, err, more := next()
			require.True(t, err == nil && more, err)
		}
		step()
		assert.Less(t, testing.AllocsPerRun(16, step), 100.0, name)
	}
}
