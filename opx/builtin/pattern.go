package builtin

import (
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"github.com/pkg/errors"
)

// A pattern is a regular expression that is compiled when it is used. A few bytes of
// one can compile to megabytes, so the program is kept only until the next garbage collection.
type pattern struct {
	expression string

	mutex    sync.Mutex
	compiled weak.Pointer[matcher]
}

// A matcher finds the longest of the leftmost matches.
type matcher struct {
	fromStart *regexp.Regexp
	// resumed first takes any one character, by which ^ and \b know what precedes the rest of a text.
	resumed *regexp.Regexp
	// instructions bounds the steps that one character takes.
	instructions, bytes int
}

// mostInstructions compile in some hundredths of a second.
const mostInstructions = 1 << 17

// matcher returns the compiled pattern, and charges for it.
func (p *pattern) matcher(m *meter) *matcher {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if r := p.compiled.Value(); r != nil {
		m.charge(r.bytes)
		return r
	}
	tree, err := syntax.Parse(p.expression, syntax.Perl)
	m.must(errors.WithStack(err))
	instructions, runes := patternSize(tree)
	if instructions > mostInstructions {
		m.must(errors.Errorf("the pattern %.40q compiles to more than %d instructions", p.expression, mostInstructions))
	}
	// These cover both programs, and the threads that run them.
	const bytesPerInstruction, bytesPerRune = 256, 8
	r := &matcher{instructions: instructions, bytes: instructions*bytesPerInstruction + runes*bytesPerRune}
	m.charge(r.bytes)
	r.fromStart, r.resumed = compileAfter(m, "", p.expression), compileAfter(m, "(?s:.)", p.expression)
	p.compiled = weak.Make(r)
	return r
}

func compileAfter(m *meter, prefix, expression string) *regexp.Regexp {
	compiled, err := regexp.Compile(prefix + "(?:" + expression + ")")
	if err != nil {
		// A \Q that is left open has quoted the bracket.
		compiled, err = regexp.Compile(prefix + "(?:" + expression + `\E)`)
	}
	m.must(errors.WithStack(err))
	compiled.Longest()
	return compiled
}

// patternSize estimates the instructions of an expression, up to just past the most
// allowed, and the bounds of its character classes, which repetitions share.
func patternSize(e *syntax.Regexp) (instructions, runes int) {
	instructions, runes = 1, len(e.Rune)
	if e.Op == syntax.OpLiteral {
		instructions = len(e.Rune)
	}
	for _, sub := range e.Sub {
		subInstructions, subRunes := patternSize(sub)
		instructions = min(instructions+subInstructions, mostInstructions+1)
		runes += subRunes
	}
	if e.Op == syntax.OpRepeat {
		instructions *= max(e.Min, e.Max, 1)
	}
	return min(instructions, mostInstructions+1), runes
}

// find returns the bounds of the first match that starts at or after a position.
func (r *matcher) find(m *meter, text string, from int) (start, end int, found bool) {
	program := r.fromStart
	if from > 0 {
		_, width := utf8.DecodeLastRuneInString(text[:from])
		program, from = r.resumed, from-width
	}
	// A string is searched faster than a reader, but cannot be interrupted.
	const mostUnwatchedSteps = 1 << 20
	var bounds []int
	if rest := text[from:]; len(rest) < mostUnwatchedSteps/r.instructions {
		m.Tick((len(rest) + 1) * r.instructions)
		bounds = program.FindStringIndex(rest)
	} else {
		bounds = program.FindReaderIndex(&tickingReader{strings.NewReader(rest), m, r.instructions})
	}
	if bounds == nil {
		return 0, 0, false
	}
	start, end = from+bounds[0], from+bounds[1]
	if program == r.resumed {
		_, width := utf8.DecodeRuneInString(text[start:])
		start += width
	}
	return start, end, true
}

// matches visits the bounds of successive matches, which may be empty.
func (r *matcher) matches(m *meter, text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for from := 0; from < len(text); {
			start, end, found := r.find(m, text, from)
			if !found || !yield(start, end) {
				return
			}
			from = end
			if start == end {
				_, width := utf8.DecodeRuneInString(text[end:])
				from += width
			}
		}
	}
}

type tickingReader struct {
	text         *strings.Reader
	meter        *meter
	stepsPerRune int
}

func (r *tickingReader) ReadRune() (rune, int, error) {
	r.meter.Tick(r.stepsPerRune)
	return r.text.ReadRune()
}
