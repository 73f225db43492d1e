package tokenizer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// A preTokenizer cuts a piece into the words that the model encodes one by one. None is empty.
type preTokenizer func(p piece, word func(piece))

func whole(p piece, word func(piece)) { word(p) }

var (
	atWhiteSpace  = splitting(characterPattern(unicode.IsSpace), removed, false)
	atPunctuation = splitting(characterPattern(isPunctuation), isolated, false)
	// atWordEdges keeps runs of word characters, and runs of others.
	atWordEdges = atWhiteSpace.then(splitting(characterPattern(isWordCharacter), contiguous, false))
)

func readPreTokenizer(data json.RawMessage) (preTokenizer, error) {
	return readComponent[preTokenizer]("pre_tokenizer", data, whole, map[string]reader[preTokenizer]{
		"BertPreTokenizer":   fixed(atWhiteSpace.then(atPunctuation)),
		"ByteLevel":          withSettings(newByteLevel),
		"CharDelimiterSplit": withSettings(newDelimiterSplit),
		"Digits":             withSettings(newDigits),
		"Metaspace":          withSettings(newMetaspace),
		"Punctuation":        withSettings(newPunctuation),
		"Sequence":           withSettings(newPreTokenizerSequence),
		"Split":              withSettings(newSplit),
		"Whitespace":         fixed(atWordEdges),
		"WhitespaceSplit":    fixed(atWhiteSpace),
	})
}

func (first preTokenizer) then(second preTokenizer) preTokenizer {
	return func(p piece, word func(piece)) {
		first(p, func(p piece) { second(p, word) })
	}
}

func newPreTokenizerSequence(settings sequenceFile) (preTokenizer, error) {
	rewriters := 0
	steps, err := readEach(settings, func(data json.RawMessage) (preTokenizer, error) {
		var part struct{ Type string }
		if json.Unmarshal(data, &part) == nil && (part.Type == "ByteLevel" || part.Type == "Metaspace") {
			rewriters++
		}
		if rewriters > mostRewriters {
			return nil, errors.Errorf("it has more than %d of ByteLevel and Metaspace", mostRewriters)
		}
		return readPreTokenizer(data)
	})
	chain := preTokenizer(whole)
	for _, step := range steps {
		chain = chain.then(step)
	}
	return chain, err
}

// A behavior says what becomes of the matches at which a text is split.
type behavior string

const (
	removed            behavior = "Removed"
	isolated           behavior = "Isolated"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
	contiguous         behavior = "Contiguous"
)

func (b behavior) check() error {
	if !slices.Contains([]behavior{removed, isolated, mergedWithPrevious, mergedWithNext, contiguous}, b) {
		return errors.Errorf("behavior %q is not supported", b)
	}
	return nil
}

// joins reports whether neighbours stay together, given which of them is a match.
func (b behavior) joins(left, right bool) bool {
	switch b {
	case mergedWithPrevious:
		return !left && right
	case mergedWithNext:
		return left && !right
	case contiguous:
		return left == right
	}
	return false
}

// splitting cuts at a pattern's matches or, if inverted, takes the text between them for the matches.
func splitting(find pattern, b behavior, inverted bool) preTokenizer {
	return func(p piece, word func(piece)) {
		var current span
		var started, wasMatch bool
		finish := func() {
			if current.begin < current.end && !(b == removed && wasMatch) {
				word(p.slice(current.begin, current.end))
			}
		}
		extend := func(end int, isMatch bool) {
			if started && !b.joins(wasMatch, isMatch) {
				finish()
				current.begin = current.end
			}
			current.end, started, wasMatch = end, true, isMatch
		}
		for _, match := range find(p.text) {
			if current.end < match.begin {
				extend(match.begin, inverted)
			}
			extend(match.end, !inverted)
		}
		if current.end < len(p.text) {
			extend(len(p.text), inverted)
		}
		finish()
	}
}

type splitFile struct {
	Pattern  patternFile
	Behavior behavior
	Invert   bool
}

func newSplit(settings splitFile) (preTokenizer, error) {
	find, err := settings.Pattern.compile()
	return splitting(find, settings.Behavior, settings.Invert), cmp.Or(err, settings.Behavior.check())
}

func newDelimiterSplit(settings struct{ Delimiter string }) (preTokenizer, error) {
	if settings.Delimiter == "" {
		return nil, errors.New("it has no delimiter")
	}
	return splitting(literalPattern(settings.Delimiter), removed, false), nil
}

// isPunctuation also takes the symbols of ASCII.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r <= unicode.MaxASCII && unicode.IsSymbol(r)
}

func newPunctuation(settings struct{ Behavior behavior }) (preTokenizer, error) {
	b := cmp.Or(settings.Behavior, isolated)
	return splitting(characterPattern(isPunctuation), b, false), b.check()
}

type digitsFile struct {
	Individual bool `json:"individual_digits"`
}

func newDigits(settings digitsFile) (preTokenizer, error) {
	b := contiguous
	if settings.Individual {
		b = isolated
	}
	return splitting(characterPattern(unicode.IsNumber), b, false), nil
}

// gpt2Words is the pattern by which GPT-2 was trained.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

type byteLevelFile struct {
	AddPrefixSpace bool  `json:"add_prefix_space"`
	UseRegex       *bool `json:"use_regex"`
}

func newByteLevel(settings byteLevelFile) (preTokenizer, error) {
	split := preTokenizer(whole)
	if isSet(settings.UseRegex) {
		words, err := compileRegex(gpt2Words)
		if err != nil {
			return nil, err
		}
		split = splitting(words, isolated, false)
	}
	return func(p piece, word func(piece)) {
		if settings.AddPrefixSpace && !strings.HasPrefix(p.text, " ") {
			p.text = " " + p.text
		}
		split(p, func(p piece) { word(piece{toByteCharacters(p.text), p.leads}) })
	}, nil
}

// metaspaceFile is the settings of the pre-tokeniser and the decoder that spell a space as another character.
type metaspaceFile struct {
	Replacement    string
	AddPrefixSpace *bool  `json:"add_prefix_space"`
	PrependScheme  string `json:"prepend_scheme"`
	Split          *bool
}

// scheme says which pieces get a space before them: "always", "first" or "never".
func (f metaspaceFile) scheme() (string, error) {
	switch {
	case utf8.RuneCountInString(f.Replacement) != 1:
		return "", errors.New("its replacement is not one character")
	case !slices.Contains([]string{"", "always", "first", "never"}, f.PrependScheme):
		return "", errors.Errorf("prepend_scheme %q is not supported", f.PrependScheme)
	case !isSet(f.AddPrefixSpace):
		return "never", nil
	}
	return cmp.Or(f.PrependScheme, "always"), nil
}

func newMetaspace(settings metaspaceFile) (preTokenizer, error) {
	scheme, err := settings.scheme()
	split := preTokenizer(whole)
	if isSet(settings.Split) {
		split = splitting(literalPattern(settings.Replacement), mergedWithNext, false)
	}
	return func(p piece, word func(piece)) {
		p.text = strings.ReplaceAll(p.text, " ", settings.Replacement)
		prepends := scheme == "always" || scheme == "first" && p.leads
		if prepends && !strings.HasPrefix(p.text, settings.Replacement) {
			p.text = settings.Replacement + p.text
		}
		split(p, word)
	}, err
}
