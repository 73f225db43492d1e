package tokenizer

import (
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// mark is a noncharacter, which Unicode sets aside for a program's own use. Within a special
// token it keeps that from matching, and twice over it stands for itself.
const mark = "\ufdd0"

var unescaper = strings.NewReplacer(mark+mark, mark, mark, "")

// Escape marks the special tokens that are spelt out in a text. Put the result into a prompt that has
// special tokens of its own, and encode that with [Options.Escaped]: the marked ones are then ordinary text.
func (t *Tokenizer) Escape(text string) (escaped string, err error) {
	if !utf8.ValidString(text) {
		return "", errNotUTF8
	}
	defer recoverFailure(&err)
	rest := strings.ReplaceAll(text, mark, mark+mark)
	var marked strings.Builder
	for at := t.added.special.cutAt(rest); at > 0; at = t.added.special.cutAt(rest) {
		marked.WriteString(rest[:at])
		marked.WriteString(mark)
		rest = rest[at:]
	}
	escaped = marked.String() + rest
	if escaped != text && !strings.Contains(t.normalize(piece{text: mark}).text, mark) {
		return "", errors.New("it spells out a special token, which this tokeniser cannot keep as text")
	}
	if t.added.specialOnceNormalized.bySpelling != nil && t.added.specialOnceNormalized.cutAt(t.normalize(piece{text: escaped}).text) > 0 {
		return "", errors.New("the tokeniser would normalise a part of it to a special token")
	}
	return escaped, nil
}

// cutAt returns where the second character is of the first token that has one, or else 0.
func (f *tokenFinder) cutAt(text string) int {
	for token, at := f.find(text, 0); token != nil; token, at = f.find(text, at+1) {
		if utf8.RuneCountInString(token.Content) > 1 {
			_, first := utf8.DecodeRuneInString(text[at:])
			return at + first
		}
	}
	return 0
}
