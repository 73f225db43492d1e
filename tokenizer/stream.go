package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Decode returns the text of some ids. It leaves out special tokens, and ids beyond the vocabulary,
// which a model with a padded output layer can give. Bytes that make no character become U+FFFD.
func (t *Tokenizer) Decode(ids []int64) (string, error) {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if token, ok := t.spelling(id); ok {
			tokens = append(tokens, token)
		}
	}
	return t.join(tokens)
}

// spelling returns the token of an id that stands for text.
func (t *Tokenizer) spelling(id int64) (token string, ok bool) {
	if added, ok := t.added.byID[id]; ok {
		return added.spelling, !added.Special
	}
	return t.Token(id)
}

func (t *Tokenizer) join(tokens []string) (text string, err error) {
	defer recoverFailure(&err)
	return strings.Join(t.decode(tokens), ""), nil
}

// Stream decodes ids as they come. Joined, its results are what [Tokenizer.Decode] gives, and none ends inside a character.
// It serves one goroutine at a time.
type Stream struct {
	tokenizer *Tokenizer
	// recent is the last tokens. What a token adds depends on them, as it may finish their character or lose its space at the start.
	recent []string
}

// NewStream returns a stream at the start of a text.
func (t *Tokenizer) NewStream() *Stream { return &Stream{tokenizer: t} }

// unfinished is what the first bytes of a character decode to. At the end of a text it is held back.
const unfinished = string(utf8.RuneError)

// Add returns the text that an id completes, which may be none.
func (s *Stream) Add(id int64) (string, error) {
	token, ok := s.tokenizer.spelling(id)
	if !ok {
		return "", nil
	}
	before, err := s.text()
	if err != nil {
		return "", err
	}
	s.recent = append(s.recent, token)
	after, err := s.text()
	if err != nil {
		return "", err
	}
	if len(s.recent) > utf8.UTFMax {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	return beyond(strings.TrimSuffix(before, unfinished), strings.TrimSuffix(after, unfinished)), nil
}

// Flush returns what is still held back, and starts a new text.
func (s *Stream) Flush() (string, error) {
	text, err := s.text()
	s.recent = s.recent[:0]
	if strings.HasSuffix(text, unfinished) {
		return unfinished, err
	}
	return "", err
}

func (s *Stream) text() (string, error) { return s.tokenizer.join(slices.Clone(s.recent)) }

// beyond returns the characters of after from the first that before does not share.
func beyond(before, after string) string {
	for at, r := range after {
		if !strings.HasPrefix(before[at:], string(r)) {
			return after[at:]
		}
	}
	return ""
}
