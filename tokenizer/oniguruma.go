package tokenizer

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// A file's patterns are in Oniguruma's syntax, and regexp2 reads that of .NET. What the two share is copied,
// a few differences are rewritten, and all else is refused, since it may compile and mean something else.

const (
	// wordInClass is \w within brackets. Outside them Oniguruma adds the numbers of Latin-1.
	wordInClass = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\p{Other_Alphabetic}`
	wordAlone   = wordInClass + `²³¹¼-¾`
	wordClass   = `[` + wordAlone + `]`
)

var rewrittenEscapes = map[string]string{
	`\w`: wordClass,
	`\W`: `[^` + wordAlone + `]`,
	`\b`: `(?:(?<=` + wordClass + `)(?!` + wordClass + `)|(?<!` + wordClass + `)(?=` + wordClass + `))`,
	`\B`: `(?:(?<=` + wordClass + `)(?=` + wordClass + `)|(?<!` + wordClass + `)(?!` + wordClass + `))`,
}

// prefixOf returns a function that gives the start of a text that matches, if any does.
func prefixOf(expression string) func(string) string {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expression + `)`) })
	return func(text string) string { return compiled().FindString(text) }
}

var (
	// sharedEscape leaves out \x80 and above, which are bytes to Oniguruma and characters to regexp2.
	sharedEscape = prefixOf(`\\(?:[pP]\{\w+\}|x\{[[:xdigit:]]+\}|x[0-7][[:xdigit:]]|u[[:xdigit:]]{4}|[sSdDtnrfvaeAzZR]|[^[:alnum:]])`)
	groupOpening = prefixOf(`\((?:\?(?:[:=!>]|<[=!]|i:))?`)
	classOpening = prefixOf(`\[\^?\]?`)
	interval     = prefixOf(`\{(?:\d+,?\d*|,\d+)\}`)
	// foldsOddly is what Oniguruma matches otherwise where case is ignored: it takes ß for ss, and ﬁ for fi.
	foldsOddly = prefixOf(`(?i:s[st]|f[fil])|[^[:ascii:]]|\\[pPxu]`)
)

// A translation reads a pattern from left to right.
type translation struct {
	rest, out string
	// atom is where in out the part starts that a quantifier would repeat.
	atom       int
	groups     []openGroup
	ignoreCase bool
}

type openGroup struct {
	start int
	// ignoredCase is the setting outside it.
	ignoredCase bool
}

func fromOniguruma(source string) (string, error) {
	t := translation{rest: source}
	if strings.HasPrefix(source, "(?i)") {
		t.copy("(?i)")
		t.ignoreCase = true
	}
	for t.rest != "" {
		if err := t.step(); err != nil {
			return "", err
		}
	}
	return t.out, nil
}

func (t *translation) rewrite(from, to string) { t.rest, t.out = t.rest[len(from):], t.out+to }
func (t *translation) copy(text string)        { t.rewrite(text, text) }

func (t *translation) unsupported() error { return errors.Errorf("%.4s is not supported", t.rest) }

func (t *translation) step() error {
	switch first := t.rest[:1]; {
	case first == "(":
		return t.openGroup()
	case first == ")" && len(t.groups) > 0:
		group := t.groups[len(t.groups)-1]
		t.groups, t.atom, t.ignoreCase = t.groups[:len(t.groups)-1], group.start, group.ignoredCase
		t.copy(first)
	case strings.Contains("*+?", first):
		t.copy(first)
	case interval(t.rest) != "":
		t.repeat(interval(t.rest))
	case first == "[":
		t.atom = len(t.out)
		return t.class()
	default:
		t.atom = len(t.out)
		escape := t.rest[:min(2, len(t.rest))]
		rewritten, differs := rewrittenEscapes[escape]
		if !differs {
			return t.character()
		}
		t.rewrite(escape, rewritten)
	}
	return nil
}

func (t *translation) openGroup() error {
	opening := groupOpening(t.rest)
	if opening == "(" && strings.HasPrefix(t.rest, "(?") {
		return t.unsupported()
	}
	t.groups = append(t.groups, openGroup{len(t.out), t.ignoreCase})
	t.ignoreCase = t.ignoreCase || opening == "(?i:"
	t.copy(opening)
	return nil
}

// repeat translates {n,m}. A + after it is not possessive, nor a ? after {n} lazy: each is a second quantifier.
func (t *translation) repeat(counts string) {
	t.rewrite(counts, strings.Replace(counts, "{,", "{0,", 1))
	if strings.HasPrefix(t.rest, "+") || strings.HasPrefix(t.rest, "?") && !strings.Contains(counts, ",") {
		t.out = t.out[:t.atom] + "(?:" + t.out[t.atom:] + ")"
	}
}

// character copies one character or escape.
func (t *translation) character() error {
	if odd := foldsOddly(t.rest); t.ignoreCase && odd != "" {
		return errors.Errorf("%s is not supported where case is ignored", odd)
	}
	_, length := utf8.DecodeRuneInString(t.rest)
	if t.rest[0] == '\\' {
		length = len(sharedEscape(t.rest))
	}
	if length == 0 {
		return t.unsupported()
	}
	t.copy(t.rest[:length])
	return nil
}

// class translates a class of characters. It drops the brackets of a class within, which regexp2 does not have.
func (t *translation) class() error {
	t.copy(classOpening(t.rest))
	for depth := 1; depth > 0 && t.rest != ""; {
		switch first, pair := t.rest[:1], t.rest[:min(2, len(t.rest))]; {
		case pair == "&&", pair == "[^", pair == "[:", pair == "[]":
			return errors.Errorf("%s is not supported", pair)
		case pair == `\w`:
			t.rewrite(pair, wordInClass)
		case first == "]" && depth == 1:
			t.copy(first)
			depth--
		case first == "[", first == "]":
			if pair == first+"-" || strings.HasSuffix(t.out, "-") {
				return errors.New("a nested class with - beside its brackets is not supported")
			}
			t.rewrite(first, "")
			if first == "[" {
				depth++
			} else {
				depth--
			}
		default:
			if err := t.character(); err != nil {
				return err
			}
		}
	}
	return nil
}
