package chat

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// These are Python's methods of a string, where the library's differ.

func stripper(trim func(string, func(rune) bool) string) func(*meter, []jinja.Value) jinja.Value {
	return func(_ *meter, operands []jinja.Value) jinja.Value {
		if !given(operands, 1) {
			return jinja.NewString(trim(text(operands[0]), isSpace))
		}
		unwanted := map[rune]bool{}
		for _, r := range text(operands[1]) {
			unwanted[r] = true
		}
		return jinja.NewString(trim(text(operands[0]), func(r rune) bool { return unwanted[r] }))
	}
}

func matcher(has func(s, affix string) bool) func(*meter, []jinja.Value) jinja.Value {
	return func(_ *meter, operands []jinja.Value) jinja.Value {
		affixes := operands[1:]
		if given(operands, 1) && operands[1].IsList() {
			affixes = operands[1].AsList().Items
		}
		return jinja.NewBool(slices.ContainsFunc(affixes, func(affix jinja.Value) bool { return has(text(operands[0]), text(affix)) }))
	}
}

func capitalize(_ *meter, operands []jinja.Value) jinja.Value {
	s := text(operands[0])
	_, first := utf8.DecodeRuneInString(s)
	return jinja.NewString(strings.ToTitle(s[:first]) + strings.ToLower(s[first:]))
}

func title(_ *meter, operands []jinja.Value) jinja.Value {
	inWord := false
	return jinja.NewString(strings.Map(func(r rune) rune {
		wanted := unicode.TitleCase
		if inWord {
			wanted = unicode.LowerCase
		}
		inWord = unicode.In(r, unicode.Lower, unicode.Upper, unicode.Title)
		return unicode.To(wanted, r)
	}, text(operands[0])))
}

func formatFloat(x float64) string {
	if x != 0 && (math.Abs(x) < 1e-4 || math.Abs(x) >= 1e16) {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	if x == math.Trunc(x) {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func find(_ *meter, operands []jinja.Value) jinja.Value {
	if !given(operands, 1) {
		failf("find needs an argument")
	}
	before, _, found := strings.Cut(text(operands[0]), text(operands[1]))
	if !found {
		return jinja.NewInt(-1)
	}
	return jinja.NewInt(int64(utf8.RuneCountInString(before)))
}

func split(m *meter, operands []jinja.Value) jinja.Value {
	rest, cuts := text(operands[0]), -1
	if given(operands, 2) {
		cuts = integer(operands[2])
	}
	cut, more := func(s string) (string, string, bool) { return strings.Cut(s, text(operands[1])) }, true
	if !given(operands, 1) {
		rest = strings.TrimLeftFunc(rest, isSpace)
		cut, more = cutAtSpace, rest != ""
	}
	var parts []jinja.Value
	for ; more && cuts != 0; cuts-- {
		var part string
		part, rest, more = cut(rest)
		parts = append(parts, jinja.NewString(part))
		m.fit(slotBytes * float64(len(parts)))
	}
	if more {
		parts = append(parts, jinja.NewString(rest))
	}
	return jinja.NewList(parts)
}

// cutAtSpace reports whether another word follows the first.
func cutAtSpace(s string) (word, rest string, more bool) {
	end := strings.IndexFunc(s, isSpace)
	if end < 0 {
		return s, "", false
	}
	rest = strings.TrimLeftFunc(s[end:], isSpace)
	return s[:end], rest, rest != ""
}
