package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in the text as a whole, before the model sees it.
type addedToken struct {
	Content string
	// SingleWord keeps it from matching inside a word. LStrip and RStrip make it take the white space beside it.
	SingleWord     bool `json:"single_word"`
	LStrip, RStrip bool
	// Normalized says that it is looked for in the normalised text.
	Normalized, Special bool

	id int64
	// spelling is what is looked for, and what it decodes to.
	spelling string
}

type addedTokens struct {
	byContent            map[string]*addedToken
	byID                 map[int64]*addedToken
	verbatim, normalized tokenFinder
	// These find only special tokens: all as the file spells them, and those that are looked for in normalised text.
	special, specialOnceNormalized tokenFinder
}

// newAddedTokens numbers new tokens from the end of the vocabulary, as the library does whatever ids the file gives.
func newAddedTokens(list []addedToken, v *vocabulary, normalize pieceNormalizer) (a *addedTokens, err error) {
	defer recoverFailure(&err)
	a = &addedTokens{byContent: map[string]*addedToken{}, byID: map[int64]*addedToken{}}
	next := v.size
	for _, token := range list {
		if token.Content == "" {
			continue
		}
		if earlier, ok := a.byContent[token.Content]; ok {
			token.id = earlier.id
		} else if token.id, ok = v.ids[token.Content]; !ok {
			token.id = next
			next++
		}
		token.spelling = token.Content
		if token.Normalized {
			token.spelling = normalize(piece{text: token.Content}).text
		}
		if err := checkLength("an added token", max(len(token.Content), len(token.spelling)), longestToken); err != nil {
			return nil, err
		}
		a.byContent[token.Content], a.byID[token.id] = &token, &token
	}
	for _, listed := range list {
		if token := a.byContent[listed.Content]; token != nil && token.spelling != "" {
			a.lookFor(token)
		}
	}
	return a, nil
}

func (a *addedTokens) lookFor(token *addedToken) {
	if token.Normalized {
		a.normalized.add(token, token.spelling)
	} else {
		a.verbatim.add(token, token.spelling)
	}
	if token.Special {
		a.special.add(token, token.Content)
	}
	if token.Special && token.Normalized {
		a.specialOnceNormalized.add(token, token.spelling)
	}
}

// A tokenFinder finds the leftmost of its tokens, and of those the longest.
type tokenFinder struct {
	bySpelling map[string]*addedToken
	// lengths has, in order, those of the tokens that start with each byte.
	lengths [256][]int
}

func (f *tokenFinder) add(token *addedToken, spelling string) {
	if f.bySpelling == nil {
		f.bySpelling = map[string]*addedToken{}
	}
	f.bySpelling[spelling] = token
	lengths := &f.lengths[spelling[0]]
	if i, found := slices.BinarySearch(*lengths, len(spelling)); !found {
		*lengths = slices.Insert(*lengths, i, len(spelling))
	}
}

// find returns the next token from a position on, and where it starts, or nil.
func (f *tokenFinder) find(text string, from int) (*addedToken, int) {
	for at := from; at < len(text); at++ {
		for _, n := range slices.Backward(f.lengths[text[at]]) {
			if at+n > len(text) {
				continue
			}
			if token := f.bySpelling[text[at:at+n]]; token != nil {
				return token, at
			}
		}
	}
	return nil, len(text)
}

// split reports the tokens in a piece and the text between them, in order. If literal, special tokens count as text.
func (f *tokenFinder) split(p piece, literal bool, found func(id int64), between func(piece)) {
	done := 0
	for token, begin := f.find(p.text, 0); token != nil; token, begin = f.find(p.text, begin+len(token.spelling)) {
		before, after := p.text[:begin], p.text[begin+len(token.spelling):]
		if literal && token.Special || token.SingleWord && joinsWord(before, after) {
			continue
		}
		// White space that an earlier token took is not searched again, which would be quadratic in a run of it.
		gap := p.slice(min(done, begin), begin)
		if token.LStrip {
			gap.text = strings.TrimRightFunc(gap.text, unicode.IsSpace)
		}
		if token.RStrip {
			after = strings.TrimLeftFunc(p.text[max(done, len(p.text)-len(after)):], unicode.IsSpace)
		}
		if gap.text != "" {
			between(gap)
		}
		found(token.id)
		done = len(p.text) - len(after)
	}
	if done < len(p.text) {
		between(p.slice(done, len(p.text)))
	}
}

func joinsWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return isWordCharacter(last) || isWordCharacter(first)
}

// isWordCharacter is \w as Unicode's standard for regular expressions defines it.
func isWordCharacter(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}
