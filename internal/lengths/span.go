// Package lengths lets one program serve a decoder's key/value caches at every length up to a capacity.
//
// The length becomes an operand, x. Each size that follows it is a line in x, and each tensor with
// such a size is padded to the size at the capacity. A program holds for a [Span] of x.
package lengths

import (
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
)

// X stands for the operand in sizes.
var X = ir.Symbol("x")

// A Span is the values of x, from First to Last, for which all that has been worked out about a program holds.
// It only ever narrows, and always includes Now.
type Span struct {
	First, Last int
	// Now is x in the run that the program is made for, and Top is x at the capacity.
	Now, Top int

	lines map[string]ragged.Line
}

// NewSpan returns the span of every x up to the capacity.
func NewSpan(now, top int) *Span {
	return &Span{Last: top, Now: now, Top: top, lines: map[string]ragged.Line{}}
}

// Includes reports whether the program holds for x.
func (s *Span) Includes(x int) bool { return s.First <= x && x <= s.Last }

// Settle narrows the span to where a condition is as it is now, and returns that.
func (s *Span) Settle(condition func(x int) bool) bool {
	now, first, last := condition(s.Now), s.Now, s.Now
	for first > s.First && condition(first-1) == now {
		first--
	}
	for last < s.Last && condition(last+1) == now {
		last++
	}
	s.First, s.Last = first, last
	return now
}

// IsPositive is Settle for the sign of a line.
func (s *Span) IsPositive(l ragged.Line) bool {
	if l.At(s.First) > 0 && l.At(s.Last) > 0 {
		return true
	}
	return s.Settle(func(x int) bool { return l.At(x) > 0 })
}

// Fit narrows the span to where a function is a line, and returns that. It reports false if the function has no value now.
func (s *Span) Fit(f func(x int) ir.Dim) (ragged.Line, bool) {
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
	return line, s.Settle(func(x int) bool { return f(x).Is(line.At(x)) })
}

// Straighten is Fit for a size in X, such as min(x+1, 1024).
func (s *Span) Straighten(d ir.Dim) (ir.Dim, bool) {
	if DimOf(LineOf(d)).Equal(d) {
		return d, true
	}
	line, ok := s.lines[d.String()]
	if !ok {
		if line, ok = s.Fit(func(x int) ir.Dim { return at(d, x) }); ok {
			s.lines[d.String()] = line
		}
	}
	return DimOf(line), ok
}

// Padded returns the shape at the capacity of a shape of lines.
func (s *Span) Padded(shape ir.Shape) []int { return ShapeAt(nil, LinesOf(shape), s.Top) }

func at(d ir.Dim, x int) ir.Dim { return d.Substitute(func(string) ir.Dim { return ir.Int(x) }) }

// LineOf takes a size that is known to be a line.
func LineOf(d ir.Dim) ragged.Line {
	base, _ := at(d, 0).Int()
	next, _ := at(d, 1).Int()
	return ragged.Line{Base: base, Slope: next - base}
}

// DimOf undoes LineOf.
func DimOf(l ragged.Line) ir.Dim { return X.Mul(ir.Int(l.Slope)).Add(ir.Int(l.Base)) }

// LinesOf is LineOf for each size.
func LinesOf(sizes []ir.Dim) []ragged.Line {
	lines := make([]ragged.Line, len(sizes))
	for i, d := range sizes {
		lines[i] = LineOf(d)
	}
	return lines
}

// ShapeAt appends the sizes for one x to a list.
func ShapeAt(list []int, shape []ragged.Line, x int) []int {
	for _, line := range shape {
		list = append(list, line.At(x))
	}
	return list
}

// Varies reports whether a size follows the length.
func Varies(d ir.Dim) bool {
	_, fixed := d.Int()
	return !fixed
}
