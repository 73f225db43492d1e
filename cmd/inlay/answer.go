package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/inlay/inlay/generate"
)

// print writes an answer as it comes, or with --json its summary.
func (j *generateJob) print(request generate.Request) (*generate.Result, error) {
	var result *generate.Result
	out, hasBegun := j.cmd.OutOrStdout(), false
	for piece, err := range j.stream.Generate(j.cmd.Context(), request) {
		if !j.asJSON && piece.Text != "" {
			hasBegun = true
			_, err = io.WriteString(out, escapeControls(piece.Text))
		}
		if err != nil {
			if hasBegun {
				fmt.Fprintln(out) // The error gets a line of its own.
			}
			return nil, err
		}
		result = piece.Result
	}
	if j.asJSON {
		return result, json.NewEncoder(out).Encode(newGenerationSummary(result))
	}
	_, err := fmt.Fprintln(out)
	if result.Finish == generate.FinishLength && len(result.Tokens) != request.MaxTokens {
		note(j.cmd, "the answer stops here because the model's context is full")
	}
	return result, err
}

// escapeControls keeps a model from acting on the terminal, but for tabs and new lines.
func escapeControls(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			safe.WriteString(name(string(r)))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

type generationSummary struct {
	Text         string          `json:"text"`
	Tokens       []int64         `json:"tokens"`
	Finish       generate.Finish `json:"finish_reason"`
	Language     string          `json:"language,omitempty"`
	PromptTokens int             `json:"prompt_tokens"`
	PromptRate   float64         `json:"prompt_tokens_per_s"`
	Rate         float64         `json:"tokens_per_s"`
}

func newGenerationSummary(r *generate.Result) generationSummary {
	return generationSummary{
		Text: r.Text, Tokens: append([]int64{}, r.Tokens...), Finish: r.Finish, Language: r.Language, PromptTokens: r.PromptTokens,
		PromptRate: perSecond(r.PromptTokens-r.CachedTokens, r.PromptTime), Rate: perSecond(len(r.Tokens)-1, r.DecodeTime),
	}
}

func perSecond(count int, d time.Duration) float64 {
	if count < 1 || d <= 0 {
		return 0
	}
	return float64(count) / d.Seconds()
}
