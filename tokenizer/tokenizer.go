// Package tokenizer turns text into a model's token ids and back, as a tokenizer.json describes.
//
// It reads the files of Hugging Face's tokenizers library, and gives that library's ids. It refuses
// a component that it does not know. A file's settings for padding and truncation are not applied.
package tokenizer

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// Tokenizer is immutable, and safe to share.
type Tokenizer struct {
	added       *addedTokens
	normalize   pieceNormalizer
	preTokenize preTokenizer
	model       model
	templates   templates
	decode      decoder
}

// Options changes how text is encoded. The zero value is right for a model's whole input.
type Options struct {
	// Bare leaves out the tokens that the tokeniser puts around a text, such as [CLS] and [SEP].
	Bare bool
	// Literal encodes a special token that is spelt out in the text, such as <|im_end|>, as ordinary text.
	// Set it for text from someone whom you do not trust.
	Literal bool
	// Escaped says that parts of the text came from [Tokenizer.Escape].
	Escaped bool
	// MaxTokens, if it is positive, cuts the end off the text so that no more ids result. Of a pair, the longer is cut first.
	MaxTokens int
}

// Encode returns the ids of a text, which must be UTF-8.
func (t *Tokenizer) Encode(text string, options Options) ([]int64, error) {
	ids, _, err := t.encodeInto(t.templates.single, options, text)
	return ids, err
}

// EncodePair returns the ids of two texts that a model reads together, such as a question
// and a passage, and for each id the type that the model takes as token_type_ids.
func (t *Tokenizer) EncodePair(first, second string, options Options) (ids, types []int64, err error) {
	if t.templates.pair == nil {
		return nil, nil, errors.New("the tokeniser has no template for a pair of texts")
	}
	return t.encodeInto(t.templates.pair, options, first, second)
}

func (t *Tokenizer) encodeInto(layout template, options Options, texts ...string) (ids, types []int64, err error) {
	if options.Bare {
		layout = layout.bare()
	}
	var sequences [2][]int64
	for i, text := range texts {
		if sequences[i], err = t.encodeText(text, options); err != nil {
			return nil, nil, err
		}
	}
	if options.MaxTokens > 0 {
		room := options.MaxTokens - layout.specialCount()
		if room < 0 {
			return nil, nil, errors.Errorf("MaxTokens is %d, but the tokeniser adds %d of its own", options.MaxTokens, layout.specialCount())
		}
		sequences = truncate(sequences, room)
	}
	ids, types = layout.fill(sequences)
	return ids, types, nil
}

// A piece is a stretch of text that is still to be encoded.
type piece struct {
	text string
	// leads says that it starts where the whole text does.
	leads bool
}

func (p piece) slice(begin, end int) piece { return piece{p.text[begin:end], p.leads && begin == 0} }

var errNotUTF8 = errors.New("the text is not valid UTF-8")

// encodeText finds the added tokens, before and after normalising, and has the model encode the words between them.
func (t *Tokenizer) encodeText(text string, options Options) (ids []int64, err error) {
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	defer recoverFailure(&err)
	token := func(id int64) { ids = append(ids, id) }
	word := func(p piece) { ids = t.model.appendIDs(ids, p.text) }
	literalWord := func(p piece) { ids = t.appendLiteral(ids, p.text) }
	normalized := func(p piece) {
		switch {
		case options.Escaped && strings.Contains(p.text, mark):
			t.preTokenize(piece{unescaper.Replace(p.text), p.leads}, literalWord)
		case options.Literal:
			t.preTokenize(p, literalWord)
		default:
			t.preTokenize(p, word)
		}
	}
	t.added.verbatim.split(piece{text, true}, options.Literal, token, func(p piece) {
		t.added.normalized.split(t.normalize(p), options.Literal, token, normalized)
	})
	return ids, nil
}

// appendLiteral is for a model whose own vocabulary has special tokens, as T5's has </s>.
// If it finds one in a word, the word is cut after that token's first character.
func (t *Tokenizer) appendLiteral(ids []int64, word string) []int64 {
	start := len(ids)
	ids = t.model.appendIDs(ids, word)
	var tried []*addedToken
	for _, id := range ids[start:] {
		token := t.added.byID[id]
		if token == nil || !token.Special || slices.Contains(tried, token) {
			continue
		}
		tried = append(tried, token)
		if parts := cutInside(word, token.Content); len(parts) > 1 {
			ids = ids[:start]
			for _, part := range parts {
				ids = t.appendLiteral(ids, part)
			}
			break
		}
	}
	return ids
}

// cutInside cuts a word so that no part holds the token, unless that is one character.
func cutInside(word, token string) (parts []string) {
	_, first := utf8.DecodeRuneInString(token)
	for at := strings.Index(word, token); at >= 0 && first < len(token); at = strings.Index(word, token) {
		parts = append(parts, word[:at+first])
		word = word[at+first:]
	}
	return append(parts, word)
}

// A failure is the panic that ends an encoding or decoding from deep in a chain of components.
type failure struct{ error }

func recoverFailure(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
		panic(cause)
	}
}

// ID returns the id of a token as the file spells it, such as "[SEP]" or "Ġthe".
func (t *Tokenizer) ID(token string) (id int64, ok bool) {
	if added, ok := t.added.byContent[token]; ok {
		return added.id, true
	}
	id, ok = t.model.vocab().ids[token]
	return id, ok
}

// Token is the inverse of [Tokenizer.ID].
func (t *Tokenizer) Token(id int64) (token string, ok bool) {
	if added, ok := t.added.byID[id]; ok {
		return added.Content, true
	}
	token, ok = t.model.vocab().tokens[id]
	return token, ok
}
