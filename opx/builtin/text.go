package builtin

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	registerFallback(runStringConcat)
	registerFallback(runStringSplit)
	registerFallback(runTokenizer)
	register(newStringNormalizer)
	registerFallback(func(call *opx.HostCall, op *ops.RegexFullMatch) (err error) {
		call.Out[0], err = mapElements(call.In[0].(*tensor.Tensor), func(s string) (bool, error) {
			return slices.Equal(op.Pattern.FindStringIndex(s), []int{0, len(s)}), nil
		})
		return err
	})
}

// hostTexts returns the elements and the shape of an input that Infer has found to hold strings.
func hostTexts(v tensor.Value) ([]string, []int) {
	texts, _ := tensor.Data[string](v)
	return texts, v.(*tensor.Tensor).Shape()
}

func runStringConcat(call *opx.HostCall, _ *ops.StringConcat) error {
	left, leftShape := hostTexts(call.In[0])
	right, rightShape := hostTexts(call.In[1])
	dims, err := infer.Broadcast(ir.Dims(leftShape...), ir.Dims(rightShape...))
	if err != nil {
		return err
	}
	shape, _ := dims.Ints()
	joined, result, err := newHostResult[string](call, shape...)
	bytes := 0
	for i := range joined {
		head, tail := left[broadcastSource(i, shape, leftShape)], right[broadcastSource(i, shape, rightShape)]
		bytes += len(head) + len(tail)
		if err := call.CheckMemory(bytes); err != nil {
			return err
		}
		joined[i] = head + tail
	}
	call.Out[0] = result
	return err
}

// broadcastSource returns the position in an operand that a position in the result reads.
func broadcastSource(position int, result, operand []int) (source int) {
	stride := 1
	for back := 1; back <= len(operand); back++ {
		size, own := result[len(result)-back], operand[len(operand)-back]
		source += position % own * stride
		position, stride = position/size, stride*own
	}
	return source
}

func runStringSplit(call *opx.HostCall, op *ops.StringSplit) (err error) {
	texts, shape := hostTexts(call.In[0])
	pieces, counts := make([][]string, len(texts)), make([]int64, len(texts))
	for i, text := range texts {
		pieces[i] = splitText(text, op)
		counts[i] = int64(len(pieces[i]))
	}
	if len(call.Out) > 1 {
		if call.Out[1], err = tensor.New(counts, shape...); err != nil {
			return err
		}
	}
	call.Out[0], err = paddedRows(call, pieces, "", shape)
	return err
}

// paddedRows makes a tensor with one more axis than shape, as long as the longest row.
func paddedRows(call *opx.HostCall, rows [][]string, padding string, shape []int) (*tensor.Tensor, error) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	texts, result, err := newHostResult[string](call, append(slices.Clone(shape), width)...)
	for i := range texts {
		texts[i] = padding
		if i%width < len(rows[i/width]) {
			texts[i] = rows[i/width][i%width]
		}
	}
	return result, err
}

func splitText(text string, op *ops.StringSplit) (pieces []string) {
	if op.Delimiter != "" {
		if op.MaxSplit < 0 {
			return strings.Split(text, op.Delimiter)
		}
		return strings.SplitN(text, op.Delimiter, min(op.MaxSplit, len(text))+1)
	}
	for text = strings.TrimSpace(text); text != ""; {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 || len(pieces) == op.MaxSplit {
			end = len(text)
		}
		pieces, text = append(pieces, text[:end]), strings.TrimSpace(text[end:])
	}
	return pieces
}

func runTokenizer(call *opx.HostCall, op *ops.Tokenizer) (err error) {
	texts, shape := hostTexts(call.In[0])
	rows, found := make([][]string, len(texts)), false
	for i, text := range texts {
		rows[i] = tokenize(text, op)
		found = found || len(rows[i]) > 0
	}
	// Without any token the new axis is empty, even of marks.
	if op.Mark && found {
		for i, row := range rows {
			rows[i] = slices.Concat([]string{"\x02"}, row, []string{"\x03"})
		}
	}
	call.Out[0], err = paddedRows(call, rows, op.Padding, shape)
	return err
}

func tokenize(text string, op *ops.Tokenizer) []string {
	tokens := []string{text}
	if op.Token != nil {
		tokens = op.Token.FindAllString(text, -1)
	}
	for _, separator := range op.Separators {
		var pieces []string
		for _, token := range tokens {
			pieces = append(pieces, separator.Split(token, -1)...)
		}
		tokens = pieces
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return utf8.RuneCountInString(token) < op.MinLength })
}

type stringNormalizer struct {
	op        *ops.StringNormalizer
	casing    unicode.SpecialCase
	stopWords map[string]bool
}

func newStringNormalizer(op *ops.StringNormalizer) opx.Opx {
	n := stringNormalizer{op: op, stopWords: map[string]bool{}}
	// Only these languages map single letters in a way of their own.
	language, _, _ := strings.Cut(strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(op.Locale)), "_")
	if language == "tr" || language == "az" {
		n.casing = unicode.TurkishCase
	}
	for _, word := range op.StopWords {
		n.stopWords[n.key(word)] = true
	}
	return fallbackOnly{run: n.run}
}

func (n stringNormalizer) key(word string) string {
	if n.op.CaseSensitive {
		return word
	}
	return strings.ToLowerSpecial(n.casing, word)
}

func (n stringNormalizer) run(call *opx.HostCall) (err error) {
	words, shape := hostTexts(call.In[0])
	var kept []string
	for _, word := range words {
		switch {
		case n.stopWords[n.key(word)]:
			continue
		case n.op.Case == "LOWER":
			word = strings.ToLowerSpecial(n.casing, word)
		case n.op.Case == "UPPER":
			word = strings.ToUpperSpecial(n.casing, word)
		}
		kept = append(kept, word)
	}
	if kept == nil {
		kept = []string{""}
	}
	call.Out[0], err = tensor.New(kept, []int{1, len(kept)}[2-len(shape):]...)
	return err
}
