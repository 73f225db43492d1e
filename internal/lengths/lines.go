// Package lengths lets one program serve a decoder's key/value caches at every length up to a capacity.
//
// The length becomes an operand, x. Each size that follows it is a line in x, and each tensor with
// such a size is padded to the size at the capacity. A program holds for a [Span] of x.
package lengths

import (
	"slices"

	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
)

// X stands for the operand in sizes.
var X = ir.Symbol("x")

// At returns a size for one x. It is unknown if it overflows.
func At(d ir.Dim, x int) ir.Dim { return d.Substitute(func(string) ir.Dim { return ir.Int(x) }) }

// LineOf takes a size that is known to be a line.
func LineOf(d ir.Dim) ragged.Line {
	base, _ := At(d, 0).Int()
	next, _ := At(d, 1).Int()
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

// IsPadded reports whether some size of a value, which may be nil, follows the length.
func IsPadded(info *ir.Info) bool { return info != nil && slices.ContainsFunc(info.Shape, Varies) }

// A Program is what a run must know of one that is padded.
type Program struct {
	// It holds for x from First to Last.
	First, Last int
	// Stores has the true shape of each value that it stores, and States that of each tie's new value.
	Stores, States [][]ragged.Line
}

// Includes reports whether the program holds for x.
func (p *Program) Includes(x int) bool { return p.First <= x && x <= p.Last }
