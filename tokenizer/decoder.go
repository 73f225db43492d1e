package tokenizer

import (
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// A decoder rewrites tokens, in place if it likes, so that joined they are the text.
type decoder func(tokens []string) []string

func spaced(tokens []string) []string { return []string{strings.Join(tokens, " ")} }
func fused(tokens []string) []string  { return []string{strings.Join(tokens, "")} }

func readDecoder(data json.RawMessage) (decoder, error) {
	return readComponent[decoder]("decoder", data, spaced, map[string]reader[decoder]{
		"BPEDecoder":   withSettings(newSuffixDecoder),
		"ByteFallback": fixed[decoder](joinFallbackBytes),
		"ByteLevel":    fixed(inTurn([]decoder{eachToken(fromByteCharacters), fused, eachToken(toValidUTF8)})),
		"Fuse":         fixed[decoder](fused),
		"Metaspace":    withSettings(newMetaspaceDecoder),
		"Replace":      withSettings(newReplaceDecoder),
		"Sequence":     withSettings(newDecoderSequence),
		"Strip":        withSettings(newStripDecoder),
		"WordPiece":    withSettings(newWordPieceDecoder),
	})
}

func newDecoderSequence(settings sequenceFile) (decoder, error) {
	steps, err := readEach(settings, readDecoder)
	return boundedInTurn(steps, spacedLength), err
}

// spacedLength is the bytes of some tokens with a space after each.
func spacedLength(tokens []string) (length int) {
	for _, token := range tokens {
		length += len(token) + 1
	}
	return length
}

func eachToken(rewrite func(string) string) decoder {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = rewrite(token)
		}
		return tokens
	}
}

// toValidUTF8 gives one U+FFFD for each broken character, where strings.ToValidUTF8 gives one for a run of them.
func toValidUTF8(bytes string) string {
	text, _ := unicode.UTF8.NewDecoder().String(bytes) // it replaces what it cannot read
	return text
}

// joinFallbackBytes keeps the whole characters beside a broken one. The library replaces them too, which a stream could not take back.
func joinFallbackBytes(tokens []string) (joined []string) {
	var bytes []byte
	flush := func() {
		if len(bytes) > 0 {
			joined = append(joined, toValidUTF8(string(bytes)))
		}
		bytes = bytes[:0]
	}
	for _, token := range tokens {
		if b, ok := parseFallbackToken(token); ok {
			bytes = append(bytes, b)
			continue
		}
		flush()
		joined = append(joined, token)
	}
	flush()
	return joined
}

func newReplaceDecoder(settings replaceFile) (decoder, error) {
	replace, err := settings.compile()
	return eachToken(replace), err
}

func newMetaspaceDecoder(settings metaspaceFile) (decoder, error) {
	scheme, err := settings.scheme()
	return func(tokens []string) []string {
		for i, token := range tokens {
			space := " "
			if i == 0 && scheme != "never" {
				space = ""
			}
			tokens[i] = strings.ReplaceAll(token, settings.Replacement, space)
		}
		return tokens
	}, err
}

// newSuffixDecoder turns the mark at the end of each word but the last into a space.
func newSuffixDecoder(settings struct{ Suffix string }) (decoder, error) {
	return func(tokens []string) []string {
		for i, token := range tokens {
			space := " "
			if i == len(tokens)-1 {
				space = ""
			}
			tokens[i] = strings.ReplaceAll(token, settings.Suffix, space)
		}
		return tokens
	}, nil
}

type stripDecoderFile struct {
	Content string
	// Start and Stop are how many of Content may go from either end.
	Start, Stop int
}

func newStripDecoder(settings stripDecoderFile) (decoder, error) {
	return eachToken(func(token string) string {
		for range min(settings.Start, len(token)) {
			token = strings.TrimPrefix(token, settings.Content)
		}
		for range min(settings.Stop, len(token)) {
			token = strings.TrimSuffix(token, settings.Content)
		}
		return token
	}), nil
}

type wordPieceDecoderFile struct {
	Prefix  string
	Cleanup bool
}

// cleanups undo, in order, the spaces that splitting put into English.
var cleanups = []string{" .", ".", " ?", "?", " !", "!", " ,", ",", " ' ", "'", " n't", "n't", " 'm", "'m", " do not", " don't", " 's", "'s", " 've", "'ve", " 're", "'re"}

func cleanUp(token string) string {
	for pair := range slices.Chunk(cleanups, 2) {
		token = strings.ReplaceAll(token, pair[0], pair[1])
	}
	return token
}

func newWordPieceDecoder(settings wordPieceDecoderFile) (decoder, error) {
	return func(tokens []string) []string {
		for i := 1; i < len(tokens); i++ {
			if rest, continues := strings.CutPrefix(tokens[i], settings.Prefix); continues {
				tokens[i] = rest
			} else {
				tokens[i] = " " + rest
			}
		}
		if settings.Cleanup {
			return eachToken(cleanUp)(tokens)
		}
		return tokens
	}, nil
}
