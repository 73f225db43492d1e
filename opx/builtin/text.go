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
	registerMetered(runStringConcat)
	registerMetered(runStringSplit)
	register(newTokenizer)
	register(newStringNormalizer)
	register(newRegexFullMatch)
}

func newRegexFullMatch(op *ops.RegexFullMatch) opx.Opx {
	p := &pattern{expression: op.Pattern}
	return meteredFallback(func(m *meter) error {
		x, r := m.input(0), p.matcher(m)
		matched, result := newMetered[bool](m, x.Shape()...)
		for i, text := range m.texts(x) {
			start, end, found := r.find(m, text, 0)
			matched[i] = found && start == 0 && end == len(text)
		}
		m.Out[0] = result
		return nil
	})
}

func runStringConcat(m *meter, _ *ops.StringConcat) error {
	left, right := m.input(0), m.input(1)
	dims, err := infer.Broadcast(ir.Dims(left.Shape()...), ir.Dims(right.Shape()...))
	if err != nil {
		return err
	}
	shape, _ := dims.Ints()
	heads, _ := tensor.Data[string](left)
	tails, _ := tensor.Data[string](right)
	joined, result := newMetered[string](m, shape...)
	for i := range joined {
		head := heads[broadcastSource(i, shape, left.Shape())]
		tail := tails[broadcastSource(i, shape, right.Shape())]
		m.Tick(1 + len(shape))
		m.charge(len(head) + len(tail))
		joined[i] = head + tail
	}
	m.Out[0] = result
	return nil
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

// textPieces holds the pieces of each string of a tensor, one string's after another's.
type textPieces struct {
	all    []string
	counts []int64
	// most is the greatest count.
	most int
}

// cutTexts collects the pieces that cut finds in each string. They share its bytes.
func cutTexts(m *meter, x *tensor.Tensor, cut func(text string, add func(piece string))) textPieces {
	p := textPieces{counts: makeMetered[int64](m, x.Len())}
	add := func(piece string) { p.all = appendMetered(m, p.all, piece) }
	for i, text := range m.texts(x) {
		before := len(p.all)
		cut(text, add)
		count := len(p.all) - before
		p.counts[i] = int64(count)
		if count > p.most {
			// One long row may already make the padded result too large.
			m.check(stringHeaderBytes, x.Len(), count)
			p.most = count
		}
	}
	return p
}

// padded lays the pieces along a new last axis, between the two marks if there are any.
func (p textPieces) padded(m *meter, shape []int, padding string, marks ...string) *tensor.Tensor {
	width := p.most + len(marks)
	opening, closing := marks[:len(marks)/2], marks[len(marks)/2:]
	texts, result := newMetered[string](m, append(slices.Clone(shape), width)...)
	rest := p.all
	for i, count := range p.counts {
		m.Tick(1 + width)
		row := texts[i*width:][:width]
		row = row[copy(row, opening):]
		row = row[copy(row, rest[:count]):]
		row = row[copy(row, closing):]
		for j := range row {
			row[j] = padding
		}
		rest = rest[count:]
	}
	return result
}

func runStringSplit(m *meter, op *ops.StringSplit) (err error) {
	x, split := m.input(0), splitAtDelimiter
	if op.Delimiter == "" {
		split = splitAtSpace
	}
	pieces := cutTexts(m, x, func(text string, add func(string)) { split(m, op, text, add) })
	m.Out[0] = pieces.padded(m, x.Shape(), "")
	if len(m.Out) > 1 {
		m.Out[1], err = tensor.New(pieces.counts, x.Shape()...)
	}
	return err
}

func splitAtDelimiter(m *meter, op *ops.StringSplit, text string, add func(string)) {
	for splits := 0; splits != op.MaxSplit; splits++ {
		end := indexInWindows(m, text, op.Delimiter)
		if end < 0 {
			break
		}
		add(text[:end])
		text = text[end+len(op.Delimiter):]
	}
	add(text)
}

// indexInWindows is strings.Index, with a look at the context between windows of a long text.
func indexInWindows(m *meter, text, part string) int {
	stride := max(1<<16, len(part))
	for first := 0; first < len(text); first += stride {
		window := text[first:]
		window = window[:min(len(window), stride+len(part))]
		if i := strings.Index(window, part); i >= 0 {
			m.Tick(i + len(part))
			return first + i
		}
		m.Tick(len(window))
	}
	return -1
}

func splitAtSpace(m *meter, op *ops.StringSplit, text string, add func(string)) {
	// The piece under way is text[start:end]. There is none while end is 0.
	start, end, splits := 0, 0, 0
	for i := 0; i < len(text); {
		m.Tick(1)
		r, width := utf8.DecodeRuneInString(text[i:])
		if !unicode.IsSpace(r) {
			if end == 0 {
				start = i
			} else if end < i && splits != op.MaxSplit {
				add(text[start:end])
				start = i
				splits++
			}
			end = i + width
		}
		i += width
	}
	if end > 0 {
		add(text[start:end])
	}
}

type tokenizer struct {
	op *ops.Tokenizer
	// patterns has the token's alone, or the separators'.
	patterns []*pattern
}

func newTokenizer(op *ops.Tokenizer) opx.Opx {
	t, expressions := tokenizer{op: op}, op.Separators
	if op.Token != "" {
		// As in POSIX, a dot matches the end of a line too.
		expressions = []string{"(?s)" + op.Token}
	}
	for _, expression := range expressions {
		t.patterns = append(t.patterns, &pattern{expression: expression})
	}
	return meteredFallback(t.run)
}

func (t tokenizer) run(m *meter) error {
	matchers := make([]*matcher, len(t.patterns))
	for i, p := range t.patterns {
		matchers[i] = p.matcher(m)
	}
	x := m.input(0)
	tokens := cutTexts(m, x, func(text string, add func(string)) { t.cut(m, matchers, text, add) })
	var marks []string
	// Without any token the new axis is empty, even of marks.
	if t.op.Mark && tokens.most > 0 {
		marks = []string{"\x02", "\x03"}
	}
	m.Out[0] = tokens.padded(m, x.Shape(), t.op.Padding, marks...)
	return nil
}

// cut applies the first matcher to a text, and the others to each piece that comes of it.
func (t tokenizer) cut(m *meter, matchers []*matcher, text string, add func(string)) {
	if len(matchers) == 0 {
		if len(text)/utf8.UTFMax >= t.op.MinLength || utf8.RuneCountInString(text) >= t.op.MinLength {
			add(text)
		}
		return
	}
	if text == "" {
		return
	}
	if t.op.Token != "" {
		for start, end := range matchers[0].matches(m, text) {
			t.cut(m, nil, text[start:end], add)
		}
		return
	}
	rest := 0
	for start, end := range matchers[0].matches(m, text) {
		t.cut(m, matchers[1:], text[rest:start], add)
		rest = end
	}
	t.cut(m, matchers[1:], text[rest:], add)
}

type stringNormalizer struct {
	op        *ops.StringNormalizer
	casing    unicode.SpecialCase
	stopWords map[string]bool
	// longestStopWord counts bytes.
	longestStopWord int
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
		n.longestStopWord = max(n.longestStopWord, len(word))
	}
	return meteredFallback(n.run)
}

func (n stringNormalizer) key(word string) string {
	if n.op.CaseSensitive {
		return word
	}
	return strings.ToLowerSpecial(n.casing, word)
}

func (n stringNormalizer) isStopWord(word string) bool {
	// A change of case keeps the number of characters, so a long text needs no key.
	return len(word)/utf8.UTFMax <= n.longestStopWord && n.stopWords[n.key(word)]
}

func (n stringNormalizer) run(m *meter) (err error) {
	x := m.input(0)
	kept := makeMetered[string](m, max(x.Len(), 1))[:0]
	for _, word := range m.texts(x) {
		switch {
		case n.isStopWord(word):
			continue
		case n.op.Case == "LOWER":
			word = mapRunes(m, word, n.casing.ToLower)
		case n.op.Case == "UPPER":
			word = mapRunes(m, word, n.casing.ToUpper)
		}
		kept = append(kept, word)
	}
	if len(kept) == 0 {
		kept = append(kept, "")
	}
	m.Out[0], err = tensor.New(kept, []int{1, len(kept)}[2-len(x.Shape()):]...)
	return err
}

// mapRunes is strings.Map, with the result measured before it is made.
func mapRunes(m *meter, text string, change func(rune) rune) string {
	const stepsPerRune = 8
	bytes, same := 0, true
	for _, r := range text {
		m.Tick(stepsPerRune)
		changed := change(r)
		bytes += utf8.RuneLen(changed)
		same = same && changed == r
	}
	if same {
		return text
	}
	m.charge(bytes)
	var result strings.Builder
	result.Grow(bytes)
	for _, r := range text {
		m.Tick(stepsPerRune)
		result.WriteRune(change(r))
	}
	return result.String()
}
