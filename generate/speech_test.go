package generate_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
)

const a, b, c, zero = lmtest.A, lmtest.A + 1, lmtest.A + 2, lmtest.Timestamp

func hearing(seconds, from, to float64) generate.Request {
	return generate.Request{Audio: bytes.NewReader(lmtest.Recording(seconds, from, to))}
}

func TestAShortRecording(t *testing.T) {
	// The first token of a script is the answer to the question of the language.
	folder := lmtest.Listener([]int64{lmtest.English, 0, 0, a}, []int64{lmtest.French, 0, 0, b, c})
	model := open(t, folder)
	result := answer(t, model, hearing(0.5, 0, 0.5))
	assert.Equal(t, []any{"bc", "fr", generate.FinishStop, 4}, []any{result.Text, result.Language, result.Finish, result.PromptTokens})
	assert.Equal(t, []int64{b, c}, result.Tokens)

	request := hearing(1, 0.5, 1)
	request.Language = "fr"
	result = answer(t, model, request)
	assert.Equal(t, []string{"a", "fr"}, []string{result.Text, result.Language})

	english := bytes.Replace(folder["generation_config.json"], []byte("{"), []byte(`{"is_multilingual": false,`), 1)
	result = answer(t, open(t, folder.With(files{"generation_config.json": english})), hearing(1, 0, 1))
	assert.Equal(t, []any{"bc", "en", 2}, []any{result.Text, result.Language, result.PromptTokens})
}

func TestALongRecordingResumesWhereSpeechWasCutOff(t *testing.T) {
	// A window of silence leaves a stretch unfinished after 0.6 s. One of sound is complete.
	cutOff, complete := []int64{zero, a, zero + 30, zero + 30}, []int64{zero + 1, b, zero + 9, zero + 12, c, zero + 40}
	prompt := []int64{lmtest.English, 0}
	model := open(t, lmtest.Listener(slices.Concat(prompt, cutOff, []int64{c, c}), slices.Concat(prompt, complete)))

	// The windows start at 0, 0.6, 1.2 and 2.2 s.
	result := answer(t, model, hearing(2.5, 1.1, 1.5))
	assert.Equal(t, slices.Concat(cutOff, cutOff, complete, cutOff), result.Tokens)
	assert.Equal(t, "aabca", result.Text)
	assert.Equal(t, generate.FinishStop, result.Finish)

	request := hearing(2.5, 1.1, 1.5)
	request.MaxTokens = 6
	result = answer(t, model, request)
	assert.Equal(t, "aa", result.Text)
	assert.Equal(t, generate.FinishLength, result.Finish)
}

func TestBadSpeech(t *testing.T) {
	folder := lmtest.Listener(nil, nil)
	model, klingon := open(t, folder), hearing(1, 0, 0)
	klingon.Language = "tlh"
	for message, request := range map[string]generate.Request{
		`no language with the code "tlh"`: klingon,
		"give it audio":                   {Prompt: "a"},
		"WAV":                             {Audio: strings.NewReader("This is not a recording at all.")},
		"no samples":                      hearing(0, 0, 0),
	} {
		_, _, err := collect(t.Context(), model, request)
		assert.ErrorContains(t, err, message)
	}
	for message, changes := range map[string]files{
		"preprocessor_config.json": {"preprocessor_config.json": nil},
		"Whisper's cannot be":      {"generation_config.json": []byte(`{"decoder_start_token_id": 1, "eos_token_id": 0, "no_timestamps_token_id": -9}`)},
		"no_timestamps_token_id":   {"generation_config.json": []byte(`{"decoder_start_token_id": 1}`)},
	} {
		_, err := generate.Open(write(t, folder.With(changes)))
		assert.ErrorContains(t, err, message)
	}
}
