package tokenizer

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A byte-level vocabulary spells each byte as one visible character: a byte that is visible in
// Latin-1 as that, and the others as U+0100 and so on, in order.
var characterOfByte, byteOfCharacter = byteAlphabet()

func byteAlphabet() (characters [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(len(characters))
	for b := range characters {
		r := rune(b)
		if r == ' ' || !unicode.IsPrint(r) {
			r = spare
			spare++
		}
		characters[b], bytes[r] = r, byte(b)
	}
	return characters, bytes
}

func toByteCharacters(text string) string {
	var out strings.Builder
	out.Grow(2 * len(text))
	for i := range len(text) {
		out.WriteRune(characterOfByte[text[i]])
	}
	return out.String()
}

// fromByteCharacters returns a token as it is if it has other characters, as an added one may.
func fromByteCharacters(token string) string {
	bytes := make([]byte, 0, len(token))
	for _, r := range token {
		b, ok := byteOfCharacter[r]
		if !ok {
			return token
		}
		bytes = append(bytes, b)
	}
	return string(bytes)
}

// A vocabulary with byte fallback has tokens such as <0x0A> for the bytes of characters that it lacks.

func fallbackToken(b byte) string { return fmt.Sprintf("<0x%02X>", b) }

func parseFallbackToken(token string) (b byte, ok bool) {
	if len(token) != len("<0x00>") || !strings.HasPrefix(token, "<0x") || !strings.HasSuffix(token, ">") {
		return 0, false
	}
	value, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(value), err == nil
}
