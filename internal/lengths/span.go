package lengths

import (
	"context"
	"sort"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
)

// A Span is the values of x, from First to Last, for which all that has been worked out about a program holds.
// It only ever narrows, and always includes Now.
type Span struct {
	First, Last int
	// Now is x in the run that the program is made for, and Top is x at the capacity.
	Now, Top int

	ctx    context.Context
	ticker limit.Ticker
	// fitted has the lines that Fit has found, and trials counts the values that it has tried.
	fitted map[any]ragged.Line
	trials int
}

const (
	// mostTrials lets a model have 16 different sizes that are not lines, at a capacity of 131,072.
	mostTrials = 1 << 21
	// stepsPerTrial is about what it takes to work out a long size.
	stepsPerTrial = 1 << 8
)

// NewSpan returns the span of every x up to the capacity. Its methods panic with the context's error once that is done.
func NewSpan(ctx context.Context, now, top int) *Span {
	return &Span{Last: top, Now: now, Top: top, ctx: ctx, fitted: map[any]ragged.Line{}}
}

// IsPositive reports whether a line is positive now, and narrows the span to where that is as it is now.
func (s *Span) IsPositive(l ragged.Line) bool {
	now := l.At(s.Now) > 0
	steady := func(steps, direction int) int {
		return sort.Search(steps, func(i int) bool { return l.At(s.Now+direction*(i+1)) > 0 != now })
	}
	s.First = s.Now - steady(s.Now-s.First, -1)
	s.Last = s.Now + steady(s.Last-s.Now, 1)
	return now
}

// Fit narrows the span to where a function is a line, and returns that. It reports false if the function has no value now.
// Functions with one key must be the same.
func (s *Span) Fit(key any, f func(x int) ir.Dim) (ragged.Line, bool) {
	if line, known := s.fitted[key]; known {
		return line, true
	}
	now, ok := f(s.Now).Int()
	if !ok {
		return ragged.Line{}, false
	}
	var line ragged.Line
	if next, ok := f(s.Now + 1).Int(); ok && s.Now < s.Last {
		line.Slope = next - now
	} else if previous, ok := f(max(s.Now-1, s.First)).Int(); ok {
		line.Slope = now - previous
	}
	line.Base = now - line.Slope*s.Now
	if !s.IsLine(DimOf(line)) {
		return ragged.Line{}, false
	}
	s.narrowTo(func(x int) bool { return f(x).Is(line.At(x)) })
	s.fitted[key] = line
	return line, true
}

// narrowTo tries each x in turn, since a size such as x%8 may leave a line and come back. What it has no trials left for is left out.
func (s *Span) narrowTo(holds func(x int) bool) {
	passes := func(x int) bool {
		s.ticker.Tick(s.ctx, stepsPerTrial)
		s.trials++
		return s.trials <= mostTrials && holds(x)
	}
	first, last := s.Now, s.Now
	for last < s.Last && passes(last+1) {
		last++
	}
	for first > s.First && passes(first-1) {
		first--
	}
	s.First, s.Last = first, last
}

// IsLine reports whether a size is a line that does not overflow up to the capacity.
func (s *Span) IsLine(d ir.Dim) bool { return DimOf(LineOf(d)).Equal(d) && !At(d, s.Top).IsUnknown() }

// Straighten is Fit for a size in X, such as min(x+1, 1024).
func (s *Span) Straighten(d ir.Dim) (ir.Dim, bool) {
	if s.IsLine(d) {
		return d, true
	}
	line, ok := s.Fit(d.String(), func(x int) ir.Dim { return At(d, x) })
	return DimOf(line), ok
}

// Padded returns the shape at the capacity of a shape of lines.
func (s *Span) Padded(shape ir.Shape) []int { return ShapeAt(nil, LinesOf(shape), s.Top) }
