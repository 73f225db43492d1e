package ir

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// An expression is a Dim beside its value, computed in plain integers.
type expression struct {
	dim   Dim
	value int
}

func randomExpression(r *rand.Rand, sizes map[string]int, depth int) expression {
	if depth == 0 {
		if name := string(rune('a' + r.IntN(4))); name != "d" {
			return expression{Symbol(name), sizes[name]}
		}
		n := r.IntN(13) - 4
		return expression{Int(n), n}
	}
	x, y := randomExpression(r, sizes, r.IntN(depth)), randomExpression(r, sizes, r.IntN(depth))
	switch choice := r.IntN(8); {
	case choice == 0:
		return expression{x.dim.Sub(y.dim), x.value - y.value}
	case choice == 1:
		return expression{x.dim.Mul(y.dim), x.value * y.value}
	case choice == 2 && y.value != 0:
		remainder := (x.value%y.value + y.value) % y.value
		return expression{x.dim.FloorDiv(y.dim), (x.value - remainder) / y.value}
	case choice == 3 && x.value >= 0 && y.value > 0:
		return expression{x.dim.CeilDiv(y.dim), (x.value + y.value - 1) / y.value}
	case choice == 4:
		return expression{x.dim.Min(y.dim), min(x.value, y.value)}
	case choice == 5:
		return expression{x.dim.Max(y.dim), max(x.value, y.value)}
	case choice == 6 && x.value >= 0 && (y.value == 1 || y.value == x.value):
		if r.IntN(2) == 0 {
			x.dim, y.dim = y.dim, x.dim
		}
		size, _ := x.dim.Broadcast(y.dim)
		return expression{size, x.value}
	}
	return expression{x.dim.Add(y.dim), x.value + y.value}
}

func TestDimAgreesWithIntegers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 30000 {
		sizes := map[string]int{"a": r.IntN(3), "b": r.IntN(5), "c": r.IntN(40)}
		x, y := randomExpression(r, sizes, 4), randomExpression(r, sizes, 3)
		got := x.dim.Substitute(func(name string) Dim { return Int(sizes[name]) })
		if !got.Is(x.value) && !x.dim.IsUnknown() {
			t.Fatalf("%v at %v is %v, not %d", x.dim, sizes, got, x.value)
		}
		if x.dim.Equal(y.dim) && x.value != y.value || x.dim.Differs(y.dim) && x.value == y.value ||
			x.dim.Less(y.dim) && x.value >= y.value || x.dim.AtMost(y.dim) && x.value > y.value {
			t.Fatalf("%v and %v compare wrongly at %v", x.dim, y.dim, sizes)
		}
	}
}

func TestDimSimplifies(t *testing.T) {
	a, b := Symbol("a"), Symbol("b")
	for want, d := range map[string]Dim{
		"a*a-b*b":    a.Add(b).Mul(a.Sub(b)),
		"3*a":        a.Mul(b).Mul(Int(12)).FloorDiv(b.Mul(Int(4))),
		"div(a,2)+1": a.Add(Int(2)).FloorDiv(Int(2)),
		"a":          a.Min(Int(MaxSymbol)).Max(Int(0)),
		"?":          a.FloorDiv(Int(0)),
	} {
		require.Equal(t, want, d.String())
	}
	require.False(t, Unknown().Equal(Unknown()))
}

func TestDimBoundsDoNotRound(t *testing.T) {
	a, b := Symbol("a"), Symbol("b")
	cube := a.Mul(a).Mul(a)
	const large = math.MaxInt/8 + 1
	require.False(t, Int(large+1).AtMost(b.Add(Int(large))))
	require.False(t, cube.Min(Int(large+1)).AtMost(Int(large)))
}
