package tokenizer

import (
	"unicode/utf8"

	"github.com/pkg/errors"
)

// wordLevel knows only whole words.
type wordLevel struct {
	*vocabulary
	unknown int64
}

func newWordLevel(f *modelFile) (*wordLevel, error) {
	v, err := readVocabulary(f.Vocab)
	if err != nil {
		return nil, err
	}
	return &wordLevel{v, f.unknownIn(v)}, nil
}

func (m *wordLevel) appendIDs(ids []int64, word string) []int64 {
	if id, ok := m.ids[word]; ok {
		return append(ids, id)
	}
	return append(ids, mustKnow(m.unknown))
}

// wordPiece takes the longest token that fits, again and again. A word that cannot be finished so is unknown as a whole.
type wordPiece struct {
	wordLevel
	// prefix marks the tokens that continue a word.
	prefix      string
	longestWord int
}

func newWordPiece(f *modelFile) (model, error) {
	if f.LongestWord == nil {
		return nil, errors.New(`it has no "max_input_chars_per_word"`)
	}
	words, err := newWordLevel(f)
	if err != nil {
		return nil, err
	}
	return &wordPiece{*words, f.Prefix, *f.LongestWord}, checkLength("a token", words.longest, longestToken)
}

func (m *wordPiece) appendIDs(ids []int64, word string) []int64 {
	if utf8.RuneCountInString(word) > m.longestWord {
		return append(ids, mustKnow(m.unknown))
	}
	longer := ids
	for prefix := ""; word != ""; prefix = m.prefix {
		id, length := m.longestStart(prefix, word)
		if length == 0 {
			return append(ids, mustKnow(m.unknown))
		}
		longer, word = append(longer, id), word[length:]
	}
	return longer
}

// longestStart returns the token for the prefix and as much of the word as possible, and how many bytes of the word that is.
func (m *wordPiece) longestStart(prefix, word string) (id int64, length int) {
	candidate := prefix + word[:min(len(word), m.longest)]
	for end := len(candidate); end > len(prefix); end-- {
		if id, ok := m.ids[candidate[:end]]; ok {
			return id, end - len(prefix)
		}
	}
	return noID, 0
}
