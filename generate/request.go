package generate

import (
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// Message is one turn of a conversation. The usual roles are "system", "user" and "assistant".
type Message struct{ Role, Content string }

// Request has exactly one of Prompt, Messages, PromptTokens and Audio. The other fields may be left zero.
type Request struct {
	// Prompt is text to continue or, for a model with an encoder, to answer. A special token that it spells out counts as that token.
	Prompt string
	// Messages go through the folder's chat template. A special token that one spells out stays text.
	Messages []Message
	// PromptTokens is a prompt that is already encoded.
	PromptTokens []int64
	// Audio is the contents of a WAV file, for Whisper to transcribe.
	Audio io.Reader
	// Language is that of the audio, as a code such as "en". It is detected if it is left out.
	Language string

	// MaxTokens bounds the new tokens. The model's context always does.
	MaxTokens int
	// Stop ends the text before the first of these strings that appears in it.
	Stop []string
	// StopTokens end the text, as the model's own end-of-sequence tokens do.
	StopTokens []int64
	// IgnoreEOS carries on past the model's own.
	IgnoreEOS bool

	// RepetitionPenalty, above 1, makes tokens of the prompt and the text so far less likely. 0 means none.
	RepetitionPenalty float64
	// Temperature divides the logits before a token is drawn. At 0 the likeliest is taken, and the fields below have no effect.
	Temperature float64
	// TopK, if it is not 0, keeps only so many of the likeliest tokens, and any that tie with the last.
	TopK int
	// TopP, if it is not 0, then keeps the fewest whose probabilities add up to it, and any that tie likewise.
	TopP float64
	// Seed settles the draws: the same request gives the same text, if the stream holds the same tokens.
	Seed uint64
}

// Validate reports what is wrong with a request, whatever the model. Generating does so too.
func (r *Request) Validate() error {
	sources := 0
	for _, given := range []bool{r.Prompt != "", len(r.Messages) > 0, len(r.PromptTokens) > 0, r.Audio != nil} {
		if given {
			sources++
		}
	}
	switch {
	case sources == 0:
		return errors.New("the prompt is empty")
	case sources > 1:
		return errors.New("a request takes only one of a prompt, messages, tokens and audio")
	case r.Language != "" && r.Audio == nil:
		return errors.New("a language applies only to audio")
	case slices.ContainsFunc(r.PromptTokens, isNegative), slices.ContainsFunc(r.StopTokens, isNegative):
		return errors.New("the id of a token cannot be negative")
	case r.MaxTokens < 0:
		return errors.Errorf("the most tokens cannot be %d", r.MaxTokens)
	case slices.Contains(r.Stop, ""):
		return errors.New("a stop string cannot be empty")
	case slices.ContainsFunc(r.Stop, isNotUTF8):
		return errors.New("a stop string is not valid UTF-8")
	case !within(r.RepetitionPenalty, math.MaxFloat32):
		return errors.Errorf("the repetition penalty must be a positive number, not %v", r.RepetitionPenalty)
	case !within(r.Temperature, math.MaxFloat32):
		return errors.Errorf("the temperature must be 0 or a positive number, not %v", r.Temperature)
	case r.TopK < 0:
		return errors.Errorf("top-k cannot be %d", r.TopK)
	case !within(r.TopP, 1):
		return errors.Errorf("top-p must be from 0 to 1, not %v", r.TopP)
	}
	return nil
}

func isNegative(id int64) bool { return id < 0 }

func isNotUTF8(text string) bool { return !utf8.ValidString(text) }

// within is false for NaN.
func within(x, most float64) bool { return x >= 0 && x <= most }

// ErrTooLong is wrapped by the error for a prompt that does not fit the model's context.
var ErrTooLong = errors.New("the prompt is too long")

// Piece is the next part of an answer. There is one for each token, and a last one with the Result.
type Piece struct {
	// Text is empty while a character is incomplete, or while a stop string may be starting.
	Text string
	// Result is nil in all but the last.
	Result *Result
}

// Result describes a whole answer.
type Result struct {
	// Text is that of all the pieces.
	Text string
	// Tokens are the new ids. They include one that stopped the text, except in a transcript.
	Tokens []int64
	Finish Finish
	// Language is that of the audio, if there was any.
	Language string
	// PromptTokens counts the prompt's ids. CachedTokens counts those of them that the stream already held.
	PromptTokens, CachedTokens int
	// PromptTime passed before the first token was chosen, and DecodeTime after.
	PromptTime, DecodeTime time.Duration
}

// Finish says why an answer ended.
type Finish string

const (
	// FinishStop is for a stop token, a stop string, or the end of the audio.
	FinishStop Finish = "stop"
	// FinishLength is for [Request.MaxTokens], or a full context.
	FinishLength Finish = "length"
)
