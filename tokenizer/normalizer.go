package tokenizer

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type normalizer func(text string) string

// A pieceNormalizer also decides whether a piece still leads.
type pieceNormalizer func(piece) piece

func unchanged(p piece) piece { return p }

// piece normalises a piece, which no longer leads if its first character is dropped.
func (n normalizer) piece(p piece) piece {
	const probe = "a"
	_, size := utf8.DecodeRuneInString(p.text)
	return piece{n(p.text), p.leads && n(p.text[:size]+probe) != n(probe)}
}

func fixedNormalizer(n normalizer) reader[pieceNormalizer] { return fixed[pieceNormalizer](n.piece) }

func normalizerWith[S any](build func(S) (normalizer, error)) reader[pieceNormalizer] {
	return withSettings(func(settings S) (pieceNormalizer, error) {
		n, err := build(settings)
		return n.piece, err
	})
}

func readNormalizer(data json.RawMessage) (pieceNormalizer, error) {
	return readComponent[pieceNormalizer]("normalizer", data, unchanged, map[string]reader[pieceNormalizer]{
		"BertNormalizer": normalizerWith(newBertNormalizer),
		"ByteLevel":      fixedNormalizer(toByteCharacters),
		"Lowercase":      fixedNormalizer(lowercase),
		"NFC":            fixedNormalizer(norm.NFC.String),
		"NFD":            fixedNormalizer(norm.NFD.String),
		"NFKC":           fixedNormalizer(norm.NFKC.String),
		"NFKD":           fixedNormalizer(norm.NFKD.String),
		"Nmt":            fixedNormalizer(mapping(cleanForNMT)),
		"Precompiled":    withSettings(newCharacterMap),
		"Prepend":        normalizerWith(newPrepend),
		"Replace":        normalizerWith(func(f replaceFile) (normalizer, error) { return f.compile() }),
		"Sequence":       withSettings(newNormalizerSequence),
		"Strip":          normalizerWith(newStrip),
		"StripAccents":   fixedNormalizer(dropping(unicode.M)),
	})
}

func newNormalizerSequence(settings sequenceFile) (pieceNormalizer, error) {
	steps, err := readEach(settings, readNormalizer)
	return boundedInTurn(steps, func(p piece) int { return len(p.text) }), err
}

// inTurn chains functions.
func inTurn[F ~func(T) T, T any](steps []F) F {
	return func(value T) T {
		for _, step := range steps {
			value = step(value)
		}
		return value
	}
}

// dropped is what a mapping returns to remove a character.
const dropped = -1

func mapping(replace func(rune) rune) normalizer {
	return func(text string) string { return strings.Map(replace, text) }
}

func dropping(class *unicode.RangeTable) normalizer {
	return mapping(func(r rune) rune {
		if unicode.Is(class, r) {
			return dropped
		}
		return r
	})
}

// lowercase takes each character alone, so a final sigma is not special. One capital becomes two characters.
func lowercase(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

func newPrepend(settings struct{ Prepend string }) (normalizer, error) {
	return func(text string) string {
		if text == "" {
			return text
		}
		return settings.Prepend + text
	}, checkLength("its prepend", len(settings.Prepend), longestInsertion)
}

type stripFile struct {
	Left  bool `json:"strip_left"`
	Right bool `json:"strip_right"`
}

func newStrip(settings stripFile) (normalizer, error) {
	return func(text string) string {
		if settings.Left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if settings.Right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text
	}, nil
}

func cleanForNMT(r rune) rune {
	switch {
	case strings.ContainsRune("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", r):
		return ' '
	case r > 0 && r < ' ', r == 0x7f, r == 0x8f, r == 0x9f:
		return dropped
	}
	return r
}

type bertFile struct {
	CleanText          bool  `json:"clean_text"`
	HandleChineseChars bool  `json:"handle_chinese_chars"`
	StripAccents       *bool `json:"strip_accents"`
	Lowercase          bool
}

func newBertNormalizer(settings bertFile) (normalizer, error) {
	var steps []normalizer
	if settings.CleanText {
		steps = append(steps, mapping(cleanForBert))
	}
	if settings.HandleChineseChars {
		steps = append(steps, spaceIdeographs)
	}
	if settings.StripAccents == nil {
		settings.StripAccents = &settings.Lowercase
	}
	if *settings.StripAccents {
		steps = append(steps, norm.NFD.String, dropping(unicode.Mn))
	}
	if settings.Lowercase {
		steps = append(steps, lowercase)
	}
	return inTurn(steps), nil
}

func cleanForBert(r rune) rune {
	switch {
	case r == '\t', r == '\n', r == '\r':
		return ' '
	case r == utf8.RuneError, unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
		return dropped
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

// ideographs is the blocks that the library takes for Chinese, with its gap before U+2B920.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4dbf, Stride: 1}, {Lo: 0x4e00, Hi: 0x9fff, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1}, {Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1}, {Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}

func spaceIdeographs(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.Is(ideographs, r) {
			out.WriteString(" " + string(r) + " ")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
