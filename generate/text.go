package generate

import (
	"strings"
	"unicode/utf8"

	"github.com/inlay/inlay/tokenizer"
)

// A textBuilder turns tokens into text that ends before the first stop string.
type textBuilder struct {
	stream *tokenizer.Stream
	stops  []string
	text   strings.Builder
	// released counts the bytes that have been returned. The rest may be the start of a stop string.
	released int
	stopped  bool
	// withheld is the end of the prompt that the stream still holds back, in case the next token completes a character.
	withheld string
}

// follow makes the text continue a prompt, so that a tokeniser that drops the space before a first word keeps it.
func (b *textBuilder) follow(t *tokenizer.Tokenizer, prompt []int64) error {
	last := prompt[max(len(prompt)-utf8.UTFMax, 0):]
	for _, id := range last {
		if _, err := b.stream.Add(id); err != nil {
			return err
		}
	}
	text, err := t.Decode(last)
	if unfinished := string(utf8.RuneError); strings.HasSuffix(text, unfinished) {
		b.withheld = unfinished
	}
	return err
}

// add returns the text that is certain after one more token.
func (b *textBuilder) add(id int64) (string, error) {
	more, err := b.stream.Add(id)
	return b.release(more, false), err
}

// flush returns the text that was held back.
func (b *textBuilder) flush() (string, error) {
	if b.stopped {
		return "", nil
	}
	more, err := b.stream.Flush()
	return b.release(more, true), err
}

func (b *textBuilder) release(more string, isLast bool) string {
	if more != "" {
		b.text.WriteString(strings.TrimPrefix(more, b.withheld))
		b.withheld = ""
	}
	held := b.text.String()[b.released:]
	end := len(held)
	for _, stop := range b.stops {
		if at := strings.Index(held, stop); at >= 0 {
			end = min(end, at)
			b.stopped = true
		}
	}
	if !b.stopped && !isLast {
		end = b.startOfStop(held)
	}
	b.released += end
	return held[:end]
}

// startOfStop returns the first place from which the rest of a text begins a stop string, or else its length.
func (b *textBuilder) startOfStop(text string) int {
	for at := range text {
		for _, stop := range b.stops {
			if strings.HasPrefix(stop, text[at:]) {
				return at
			}
		}
	}
	return len(text)
}

// String returns all the text that has been released.
func (b *textBuilder) String() string { return b.text.String()[:b.released] }
