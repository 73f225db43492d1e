package tokenizer

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"github.com/pkg/errors"
)

// A span is the bytes [begin, end) of a text.
type span struct{ begin, end int }

// A pattern returns its matches in a text, in order.
type pattern func(text string) []span

// patternFile has one of its fields.
type patternFile struct{ String, Regex *string }

func (f patternFile) compile() (pattern, error) {
	switch {
	case f.Regex != nil:
		return compileRegex(*f.Regex)
	case f.String == nil:
		return nil, errors.New(`its pattern has neither "String" nor "Regex"`)
	case *f.String == "":
		return compileRegex("")
	}
	return literalPattern(*f.String), nil
}

func literalPattern(literal string) pattern {
	return func(text string) (matches []span) {
		for from := 0; ; {
			at := strings.Index(text[from:], literal)
			if at < 0 {
				return matches
			}
			matches = append(matches, span{from + at, from + at + len(literal)})
			from += at + len(literal)
		}
	}
}

// characterPattern matches one character at a time.
func characterPattern(holds func(rune) bool) pattern {
	return func(text string) (matches []span) {
		for at, r := range text {
			if holds(r) {
				matches = append(matches, span{at, at + utf8.RuneLen(r)})
			}
		}
		return matches
	}
}

const (
	// matchTimeout ends a search that backtracks without end.
	matchTimeout = 5 * time.Second
	// backtrackingSlots lets a group repeat millions of times, where regexp2's default stops at tens of thousands.
	backtrackingSlots = 1 << 24
)

func compileRegex(source string) (pattern, error) {
	if err := checkLength("its pattern", len(source), longestPattern); err != nil {
		return nil, err
	}
	translated, err := fromOniguruma(source)
	if err != nil {
		return nil, errors.WithMessagef(err, "pattern %q", source)
	}
	// In Oniguruma's syntax ^ and $ match at every line.
	re, err := regexp2.Compile(translated, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(backtrackingSlots))
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return func(text string) []span {
		found, err := re.FindAllStringIndex(text, -1)
		if err != nil {
			// The library's error quotes the whole text.
			panic(failure{errors.Errorf("the tokeniser's pattern %q takes too long on this text", source)})
		}
		matches := make([]span, len(found))
		for i, match := range found {
			matches[i] = span{match[0], match[1]}
		}
		return matches
	}, nil
}

// replaceAll puts the replacement, as it is, in the place of each match.
func (p pattern) replaceAll(text, replacement string) string {
	if text == "" {
		return text
	}
	var out strings.Builder
	done := 0
	for _, match := range p(text) {
		out.WriteString(text[done:match.begin])
		out.WriteString(replacement)
		done = match.end
	}
	out.WriteString(text[done:])
	return out.String()
}

// replaceFile is the settings of the normaliser and the decoder called Replace.
type replaceFile struct {
	Pattern patternFile
	Content string
}

func (f replaceFile) compile() (func(string) string, error) {
	p, err := f.Pattern.compile()
	return func(text string) string { return p.replaceAll(text, f.Content) }, cmp.Or(err, checkLength("its content", len(f.Content), longestInsertion))
}
