package tokenizer

import (
	"bytes"
	"encoding/json"

	"github.com/pkg/errors"
)

// A model cuts a word into the tokens of its vocabulary.
type model interface {
	appendIDs(ids []int64, word string) []int64
	vocab() *vocabulary
}

// noID stands for a token that a vocabulary lacks.
const noID = -1

type vocabulary struct {
	ids    map[string]int64
	tokens map[int64]string
	size   int64
	// longest is the most bytes in a token.
	longest int
}

func (v *vocabulary) vocab() *vocabulary { return v }

func readVocabulary(data json.RawMessage) (*vocabulary, error) {
	v := new(vocabulary)
	if err := json.Unmarshal(data, &v.ids); err != nil {
		return nil, errors.WithMessage(err, "vocab")
	}
	v.tokens, v.size = make(map[int64]string, len(v.ids)), int64(len(v.ids))
	for token, id := range v.ids {
		if id < 0 {
			return nil, errors.Errorf("token %q has the id %d", token, id)
		}
		// Where tokens share an id, the choice must not follow the order of the map.
		v.tokens[id] = max(v.tokens[id], token)
		v.longest = max(v.longest, len(token))
	}
	return v, nil
}

func (v *vocabulary) idOrNone(token string) int64 {
	if id, ok := v.ids[token]; ok {
		return id
	}
	return noID
}

// mustKnow fails the encoding if a text needs the token for what is unknown, and there is none.
func mustKnow(unknown int64) int64 {
	if unknown == noID {
		panic(failure{errors.New("the text has a character or word outside the vocabulary, and the vocabulary no token for the unknown")})
	}
	return unknown
}

// fallbackIDs has the id of each byte's token.
type fallbackIDs []int64

// fallback returns nil unless it is enabled.
func (v *vocabulary) fallback(enabled bool) fallbackIDs {
	if !enabled {
		return nil
	}
	ids := make(fallbackIDs, 256)
	for b := range ids {
		ids[b] = v.idOrNone(fallbackToken(byte(b)))
	}
	return ids
}

// spell appends a token for each byte of a text, if there is one for all of them.
func (f fallbackIDs) spell(ids []int64, text string) (_ []int64, ok bool) {
	longer := ids
	for _, b := range []byte(text) {
		if f == nil || f[b] == noID {
			return ids, false
		}
		longer = append(longer, f[b])
	}
	return longer, true
}

// modelFile has the fields of all the kinds of model.
type modelFile struct {
	Type         string
	Vocab        json.RawMessage
	Merges       []mergeFile
	Dropout      float64
	UnknownToken *string `json:"unk_token"`
	UnknownID    *int64  `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	LongestWord  *int    `json:"max_input_chars_per_word"`
}

// kind goes by the fields in older files, which name no type.
func (f *modelFile) kind() string {
	switch {
	case f.Type != "":
		return f.Type
	case f.Merges != nil:
		return "BPE"
	case f.LongestWord != nil:
		return "WordPiece"
	case bytes.HasPrefix(f.Vocab, []byte("[")):
		return "Unigram"
	}
	return "WordLevel"
}

func (f *modelFile) build() (model, error) {
	if f.Vocab == nil {
		return nil, errors.New(`it has no "vocab"`)
	}
	if err := checkLength("its prefix or suffix", max(len(f.Prefix), len(f.Suffix)), longestInsertion); err != nil {
		return nil, err
	}
	switch f.kind() {
	case "BPE":
		return newBPE(f)
	case "Unigram":
		return newUnigram(f)
	case "WordLevel":
		return newWordLevel(f)
	case "WordPiece":
		return newWordPiece(f)
	}
	return nil, errors.Errorf("%q is not supported, only BPE, Unigram, WordLevel and WordPiece", f.Type)
}

func (f *modelFile) unknownIn(v *vocabulary) int64 {
	if f.UnknownToken == nil {
		return noID
	}
	return v.idOrNone(*f.UnknownToken)
}
