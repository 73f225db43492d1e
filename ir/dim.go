package ir

import (
	"math"
	"strconv"
	"strings"
)

// MaxSymbol is the largest size that a symbol may stand for. Exporters write
// this number, or a larger one, to mean "to the end".
const MaxSymbol = math.MaxInt32

// Dim is an integer that may depend on sizes not yet known: a dimension, or an
// element of a tensor of dimensions. The zero value is 0.
type Dim struct {
	constant int
	terms    *polynomial // nil for a plain number
}

var unknownTerms = &polynomial{text: "?"}

// Int returns a plain number.
func Int(n int) Dim { return Dim{constant: n} }

// Symbol returns a size in [0, MaxSymbol]. Symbols of one name are equal.
func Symbol(name string) Dim { return atomDim(&atom{text: symbolText(name), symbol: name}) }

// Unknown returns a number about which nothing is known. It equals nothing,
// and arithmetic on it gives Unknown.
func Unknown() Dim { return Dim{terms: unknownTerms} }

// Int returns d's value if it is a plain number.
func (d Dim) Int() (int, bool) { return d.constant, d.terms == nil }

// Is reports whether d is the plain number n.
func (d Dim) Is(n int) bool { return d.terms == nil && d.constant == n }

// IsUnknown reports whether d came from [Unknown].
func (d Dim) IsUnknown() bool { return d.terms == unknownTerms }

// Symbol returns d's name if it is one symbol and nothing more.
func (d Dim) Symbol() (string, bool) {
	if a := d.atom(); a != nil && a.fn == symbolFn {
		return a.symbol, true
	}
	return "", false
}

// Equal reports whether d and e are sure to be equal.
//
//go:noinline
func (d Dim) Equal(e Dim) bool {
	if d.terms == nil || e.terms == nil {
		return d == e
	}
	return d.constant == e.constant && d.terms.text == e.terms.text && !d.IsUnknown()
}

// Differs reports whether d and e are sure to differ.
func (d Dim) Differs(e Dim) bool { return d.Less(e) || e.Less(d) }

// Less reports whether d is sure to be less than e.
//
//go:noinline
func (d Dim) Less(e Dim) bool {
	if d.terms == nil && e.terms == nil {
		return d.constant < e.constant
	}
	return d.leastGap(e) > 0
}

// AtMost reports whether d is sure not to exceed e.
func (d Dim) AtMost(e Dim) bool {
	if d.terms == nil && e.terms == nil {
		return d.constant <= e.constant
	}
	return d.leastGap(e) >= 0
}

// Add returns d + e, or Unknown if that overflows an int.
func (d Dim) Add(e Dim) Dim {
	if d.terms != nil || e.terms != nil {
		return sum(d, e)
	}
	n := d.constant + e.constant
	if (n < d.constant) != (e.constant < 0) {
		return Unknown()
	}
	return Int(n)
}

// Sub returns d - e.
func (d Dim) Sub(e Dim) Dim { return d.Add(e.Mul(Int(-1))) }

// Mul returns d * e, or Unknown if that overflows an int.
func (d Dim) Mul(e Dim) Dim {
	if d.terms != nil || e.terms != nil {
		return product(d, e)
	}
	a, b := d.constant, e.constant
	const small = 1 << 15
	if -small < min(a, b) && max(a, b) < small || a == 0 {
		return Int(a * b)
	}
	if a*b/a != b || a == -1 && b == math.MinInt {
		return Unknown()
	}
	return Int(a * b)
}

// FloorDiv returns d / e rounded down, or Unknown if e is 0.
func (d Dim) FloorDiv(e Dim) Dim {
	switch {
	case e.Is(0):
		return Unknown()
	case e.Is(-1):
		return d.Mul(e)
	case d.terms == nil && e.terms == nil:
		return Int(floorDiv(d.constant, e.constant))
	}
	return quotient(d, e)
}

// CeilDiv returns d / e rounded up, for a positive e.
func (d Dim) CeilDiv(e Dim) Dim { return d.Add(e).Sub(Int(1)).FloorDiv(e) }

// Min returns the lesser of d and e.
func (d Dim) Min(e Dim) Dim {
	switch {
	case d.AtMost(e):
		return d
	case e.AtMost(d):
		return e
	}
	return apply(minFn, d, e)
}

// Max returns the greater of d and e.
func (d Dim) Max(e Dim) Dim {
	switch {
	case d.AtMost(e):
		return e
	case e.AtMost(d):
		return d
	}
	return apply(maxFn, d, e)
}

// IfZero returns e where d is 0, and d elsewhere.
func (d Dim) IfZero(e Dim) Dim {
	switch {
	case d.Is(0):
		return e
	case d.Differs(Int(0)), d.divides(e):
		return d
	}
	return apply(ifZeroFn, d, e)
}

// Broadcast returns the size that d and e broadcast to, and false if they are
// sure not to. A symbolic result holds wherever they do broadcast.
func (d Dim) Broadcast(e Dim) (Dim, bool) {
	switch {
	case d.Is(1):
		return e, true
	case e.Is(1), d.Equal(e):
		return d, true
	case d.terms == nil:
		return d, e.terms != nil
	case e.terms == nil, e.absorbs(d):
		return e, true
	case d.absorbs(e):
		return d, true
	}
	return apply(broadcastFn, d, e), true
}

// Matches reports whether d and e are sure to be equal wherever they broadcast.
func (d Dim) Matches(e Dim) bool { return d.Equal(e) || d.replacesZeroOf(e) || e.replacesZeroOf(d) }

// Substitute replaces each symbol by what lookup gives for its name, and simplifies.
func (d Dim) Substitute(lookup func(name string) Dim) Dim {
	if d.terms == nil || d.IsUnknown() {
		return d
	}
	total := Int(d.constant)
	for _, t := range d.terms.terms {
		value := Int(t.coefficient)
		for _, a := range t.atoms {
			value = value.Mul(a.substitute(lookup))
		}
		total = total.Add(value)
	}
	return total
}

func (d Dim) String() string {
	switch {
	case d.terms == nil:
		return strconv.Itoa(d.constant)
	case d.constant == 0:
		return d.terms.text
	case d.constant > 0:
		return d.terms.text + "+" + strconv.Itoa(d.constant)
	}
	return d.terms.text + strconv.Itoa(d.constant)
}

// Shape is the size of each dimension.
type Shape []Dim

// Dims returns a shape of plain numbers.
//
//go:noinline
func Dims(sizes ...int) Shape {
	shape := make(Shape, len(sizes))
	for i, n := range sizes {
		shape[i] = Int(n)
	}
	return shape
}

// UnknownDims returns a shape of which only the rank is known.
//
//go:noinline
func UnknownDims(rank int) Shape {
	shape := make(Shape, rank)
	for i := range shape {
		shape[i] = Unknown()
	}
	return shape
}

// IsConcrete reports whether every size is a plain number.
func (s Shape) IsConcrete() bool {
	for _, d := range s {
		if d.terms != nil {
			return false
		}
	}
	return true
}

// Ints returns the sizes if all are plain numbers.
//
//go:noinline
func (s Shape) Ints() ([]int, bool) {
	if !s.IsConcrete() {
		return nil, false
	}
	sizes := make([]int, len(s))
	for i, d := range s {
		sizes[i] = d.constant
	}
	return sizes, true
}

// Len returns the product of the sizes.
func (s Shape) Len() Dim {
	n := Int(1)
	for _, d := range s {
		n = n.Mul(d)
	}
	return n
}

// Equal reports whether s and t are sure to be equal.
//
//go:noinline
func (s Shape) Equal(t Shape) bool {
	if len(s) != len(t) {
		return false
	}
	for i := range s {
		if !s[i].Equal(t[i]) {
			return false
		}
	}
	return true
}

func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, d := range s {
		sizes[i] = d.String()
	}
	return "[" + strings.Join(sizes, " ") + "]"
}
