package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"unicode/utf8"
)

// mostNesting leaves room for the data of a tensor of any rank.
const mostNesting = 64

// infinity is how JSON is made to hold one. Any other number that is too large is refused.
const infinity = "1e999"

// Python writes these words for floats, although they are not JSON. Each is replaced by JSON that reads as the same float.
var floatWords = map[byte]struct{ word, json string }{
	'N': {"NaN", "null"},
	'I': {"Infinity", infinity},
}

// DecodeJSON reads a request's JSON into a struct, within the limits on its nesting and its parts.
func DecodeJSON(text []byte, value any) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return Invalid("the JSON is not UTF-8; if binary data follows it, give its length in the header %s", HeaderLength)
	}
	text, err := screen(text)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, value)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return Invalid("%s cannot be a JSON %.40s", cmp.Or(wrong.Field, "the request"), wrong.Value)
	}
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return Invalid("the request is not JSON at byte %d: %v", syntax.Offset, err)
	}
	if err != nil {
		return Invalid("%v", err)
	}
	return nil
}

// screen checks the limits, and replaces floatWords.
func screen(text []byte) ([]byte, error) {
	var replaced []byte
	depth, parts, copied := 0, 0, 0
	// dataDepth is that of the object whose member "data" is being read, whose elements are not parts.
	dataDepth := math.MaxInt
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			if depth < dataDepth && isDataKey(text[i:]) {
				dataDepth = depth
			}
			i = stringEnd(text, i) - 1
		case '{', '[':
			if depth++; depth > mostNesting {
				return nil, Invalid("the JSON is nested more than %d deep", mostNesting)
			}
		case '}', ']':
			if depth--; depth < dataDepth {
				dataDepth = math.MaxInt
			}
		case ',':
			if depth > dataDepth {
				continue
			}
			dataDepth = math.MaxInt
			if parts++; parts > mostParts {
				return nil, Invalid("the JSON has more than %d values besides the data of tensors", mostParts)
			}
		case 'N', 'I':
			if float := floatWords[c]; bytes.HasPrefix(text[i:], []byte(float.word)) {
				replaced = append(replaced, text[copied:i]...)
				replaced = append(replaced, float.json...)
				copied = i + len(float.word)
				i = copied - 1
			}
		}
	}
	if replaced == nil {
		return text, nil
	}
	return append(replaced, text[copied:]...), nil
}

func isDataKey(text []byte) bool {
	rest, found := bytes.CutPrefix(text, []byte(`"data"`))
	return found && bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(":"))
}

// stringEnd returns the place after the string that starts at a quote.
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
