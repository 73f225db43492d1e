package ir

import (
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A polynomial is a sum of terms in canonical order, so equal text means equal value.
type polynomial struct {
	terms []term
	text  string
}

type term struct {
	coefficient int
	atoms       []*atom // sorted by text
	text        string  // of the atoms alone
}

type function uint8

const (
	symbolFn function = iota
	floorDivFn
	minFn
	maxFn
	broadcastFn
	ifZeroFn
)

var functionNames = [...]string{floorDivFn: "div", minFn: "min", maxFn: "max", broadcastFn: "broadcast", ifZeroFn: "ifzero"}

// An atom is a symbol, or a function that polynomials cannot express.
type atom struct {
	fn     function
	symbol string
	a, b   Dim
	text   string
}

// maxExpression bounds the text of an expression. Past it a Dim is Unknown,
// so that a long chain of operators cannot make inference explode.
const maxExpression = 400

var plainName = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

func symbolText(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return strconv.Quote(name)
}

func newTerm(coefficient int, atoms []*atom) term {
	slices.SortFunc(atoms, func(a, b *atom) int { return strings.Compare(a.text, b.text) })
	texts := make([]string, len(atoms))
	for i, a := range atoms {
		texts[i] = a.text
	}
	return term{coefficient, atoms, strings.Join(texts, "*")}
}

func atomDim(a *atom) Dim { return collect([]term{newTerm(1, []*atom{a})}) }

// atom returns the atom that d consists of, or nil.
func (d Dim) atom() *atom {
	if d.constant != 0 || d.terms == nil || len(d.terms.terms) != 1 {
		return nil
	}
	if t := d.terms.terms[0]; t.coefficient == 1 && len(t.atoms) == 1 {
		return t.atoms[0]
	}
	return nil
}

// allTerms returns a fresh list of d's terms, its constant among them.
//
//go:noinline
func (d Dim) allTerms() []term {
	var terms []term
	if d.terms != nil {
		terms = slices.Clone(d.terms.terms)
	}
	if d.constant != 0 {
		terms = append(terms, term{coefficient: d.constant})
	}
	return terms
}

// maxCoefficient keeps symbolic arithmetic clear of overflow.
const maxCoefficient = math.MaxInt >> 2

// collect adds up like terms.
func collect(terms []term) Dim {
	sort.Slice(terms, func(i, j int) bool { return terms[i].text < terms[j].text })
	var d Dim
	var kept []term
	var text strings.Builder
	for len(terms) > 0 {
		t := term{atoms: terms[0].atoms, text: terms[0].text}
		for ; len(terms) > 0 && terms[0].text == t.text; terms = terms[1:] {
			if math.Abs(float64(t.coefficient))+math.Abs(float64(terms[0].coefficient)) > maxCoefficient {
				return Unknown()
			}
			t.coefficient += terms[0].coefficient
		}
		if len(t.atoms) == 0 {
			d.constant = t.coefficient
		} else if t.coefficient != 0 {
			t.write(&text)
			kept = append(kept, t)
		}
	}
	if text.Len() > maxExpression {
		return Unknown()
	}
	if len(kept) > 0 {
		d.terms = &polynomial{kept, text.String()}
	}
	return d
}

func (t term) write(text *strings.Builder) {
	if t.coefficient > 0 && text.Len() > 0 {
		text.WriteByte('+')
	}
	if t.coefficient == -1 {
		text.WriteByte('-')
	} else if t.coefficient != 1 {
		text.WriteString(strconv.Itoa(t.coefficient) + "*")
	}
	text.WriteString(t.text)
}

func sum(d, e Dim) Dim {
	if d.IsUnknown() || e.IsUnknown() {
		return Unknown()
	}
	return collect(append(d.allTerms(), e.allTerms()...))
}

func product(d, e Dim) Dim {
	if d.Is(0) || e.Is(0) {
		return Int(0)
	}
	if d.IsUnknown() || e.IsUnknown() {
		return Unknown()
	}
	var terms []term
	for _, s := range d.allTerms() {
		for _, t := range e.allTerms() {
			if math.Abs(float64(s.coefficient)*float64(t.coefficient)) > maxCoefficient {
				return Unknown()
			}
			terms = append(terms, newTerm(s.coefficient*t.coefficient, slices.Concat(s.atoms, t.atoms)))
		}
	}
	return collect(terms)
}

// quotient takes out of the division whatever divides exactly. Cancelling a
// symbol assumes that it is not zero, where the division has no value anyway.
func quotient(d, e Dim) Dim {
	if d.IsUnknown() || e.IsUnknown() {
		return Unknown()
	}
	whole, rest := Int(0), d
	for _, divisor := range e.allTerms() {
		whole, rest = Int(0), d
		for _, t := range d.allTerms() {
			if q, ok := t.divide(divisor); ok {
				whole = whole.Add(collect([]term{q}))
			}
		}
		if rest = d.Sub(whole.Mul(e)); rest.Is(0) {
			return whole
		}
	}
	if n, ok := e.Int(); ok {
		if r, ok := rest.Int(); ok {
			return whole.Add(Int(floorDiv(r, n)))
		}
		return whole.Add(apply(floorDivFn, rest, e))
	}
	return apply(floorDivFn, d, e)
}

// divides reports whether e is sure to be a multiple of d, and so to be 0 wherever d is.
func (d Dim) divides(e Dim) bool { return e.Is(0) || e.FloorDiv(d).Mul(d).Equal(e) }

func (t term) divide(by term) (term, bool) {
	if t.coefficient%by.coefficient != 0 {
		return term{}, false
	}
	atoms := slices.Clone(t.atoms)
	for _, a := range by.atoms {
		i := slices.IndexFunc(atoms, func(b *atom) bool { return a.text == b.text })
		if i < 0 {
			return term{}, false
		}
		atoms = slices.Delete(atoms, i, i+1)
	}
	return newTerm(t.coefficient/by.coefficient, atoms), true
}

func floorDiv(a, b int) int {
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}

func apply(fn function, a, b Dim) Dim {
	if a.IsUnknown() || b.IsUnknown() {
		return Unknown()
	}
	if fn != floorDivFn && fn != ifZeroFn && a.String() > b.String() {
		a, b = b, a
	}
	return atomDim(&atom{fn: fn, a: a, b: b, text: functionNames[fn] + "(" + a.String() + "," + b.String() + ")"})
}

func (a *atom) substitute(lookup func(string) Dim) Dim {
	if a.fn == symbolFn {
		return lookup(a.symbol)
	}
	x, y := a.a.Substitute(lookup), a.b.Substitute(lookup)
	switch a.fn {
	case floorDivFn:
		return x.FloorDiv(y)
	case minFn:
		return x.Min(y)
	case maxFn:
		return x.Max(y)
	case ifZeroFn:
		return x.IfZero(y)
	}
	if size, ok := x.Broadcast(y); ok {
		return size
	}
	return Unknown()
}

// absorbs reports whether broadcasting d with e can only give d.
func (d Dim) absorbs(e Dim) bool {
	if a := d.atom(); a != nil && a.fn == broadcastFn && (a.a.Equal(e) || a.b.Equal(e) || a.a.absorbs(e) || a.b.absorbs(e)) {
		return true
	}
	a := e.atom()
	if a != nil && a.fn == ifZeroFn && a.a.Equal(d) {
		return true // they differ only where d is 0, which broadcasts to 0
	}
	// A table of positions cut to a sequence's length has min(length, rows) rows.
	return a != nil && a.fn == minFn && (a.a.Equal(d) && Int(0).Less(a.b) || a.b.Equal(d) && Int(0).Less(a.a))
}

// replacesZeroOf reports whether d differs from e only where that is 0, and is then a size that does not broadcast.
func (d Dim) replacesZeroOf(e Dim) bool {
	a := d.atom()
	return a != nil && a.fn == ifZeroFn && a.a.Equal(e) && a.b.Differs(Int(1))
}

// leastGap returns a lower bound on e - d.
func (d Dim) leastGap(e Dim) float64 {
	gap := e.bounds().low - d.bounds().high
	if d.terms != nil && e.terms != nil {
		gap = max(gap, e.Sub(d).bounds().low)
	}
	if a := d.atom(); a != nil && a.fn == minFn {
		gap = max(gap, a.a.leastGap(e), a.b.leastGap(e))
	}
	if a := e.atom(); a != nil && a.fn == maxFn {
		gap = max(gap, d.leastGap(a.a), d.leastGap(a.b))
	}
	return gap
}

type interval struct{ low, high float64 }

// anyInt is finite so that products of intervals never give NaN.
var anyInt = interval{-0x1p64, 0x1p64}

func (x interval) times(y interval) interval {
	a, b, c, d := x.low*y.low, x.low*y.high, x.high*y.low, x.high*y.high
	return interval{max(min(a, b, c, d), anyInt.low), min(max(a, b, c, d), anyInt.high)}
}

// widened allows for rounding, which begins where float64 no longer holds every integer.
func (x interval) widened() interval {
	if math.Abs(x.low) >= 0x1p53 {
		x.low = math.Nextafter(x.low, math.Inf(-1))
	}
	if math.Abs(x.high) >= 0x1p53 {
		x.high = math.Nextafter(x.high, math.Inf(1))
	}
	return x
}

func (d Dim) bounds() interval {
	if d.IsUnknown() {
		return anyInt
	}
	total := interval{float64(d.constant), float64(d.constant)}.widened()
	if d.terms == nil {
		return total
	}
	for _, t := range d.terms.terms {
		x := interval{float64(t.coefficient), float64(t.coefficient)}
		for _, a := range t.atoms {
			x = x.times(a.bounds()).widened()
		}
		total = interval{total.low + x.low, total.high + x.high}.widened()
	}
	return total
}

func (a *atom) bounds() interval {
	if a.fn == symbolFn {
		return interval{0, MaxSymbol}
	}
	x, y := a.a.bounds(), a.b.bounds()
	switch {
	case a.fn == minFn:
		return interval{min(x.low, y.low), min(x.high, y.high)}
	case a.fn == maxFn:
		return interval{max(x.low, y.low), max(x.high, y.high)}
	case a.fn == broadcastFn:
		return interval{max(min(x.low, y.low), 0), max(x.high, y.high)}
	case a.fn == ifZeroFn && x.low == 0:
		return interval{min(1, y.low), max(x.high, y.high)}
	case a.fn == ifZeroFn:
		return interval{min(x.low, y.low), max(x.high, y.high)}
	case y.low < 0:
		return anyInt
	}
	least, most := max(y.low, 1), max(y.high, 1)
	return interval{math.Floor(min(x.low/least, x.low/most)), math.Floor(max(x.high/least, x.high/most))}
}
