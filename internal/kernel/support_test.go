package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

var (
	inf = float32(math.Inf(1))
	nan = float32(math.NaN())

	// lengths straddle every vector width, unrolled step and burst.
	lengths = []int{0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 41, 100, 4097, 1<<15 + 3}

	activations = []Activation{
		nil, Clip{Max: inf}, Clip{Min: -0.5, Max: 1}, Gelu, GeluTanh, Sigmoid, Tanh, SiLU, HardSwish,
	}
)

// source makes seeded test data.
type source struct {
	*rand.Rand
	t testing.TB
}

func newSource(t testing.TB) source { return source{rand.New(rand.NewPCG(1, 2)), t} }

// trials runs seeded cases as subtests, so that each releases its memory.
func trials(t *testing.T, n int, trial func(t *testing.T, s source)) {
	for i := range n {
		t.Run("", func(t *testing.T) { trial(t, source{rand.New(rand.NewPCG(uint64(i), 2)), t}) })
	}
}

func pick[T any](s source, choices ...T) T { return choices[s.IntN(len(choices))] }

// floats returns numbers in [-1, 1) that end, or less often start, at a guard page.
func (s source) floats(n int) []float32 {
	x := guarded[float32](s.t, n, s.IntN(4) > 0)
	for i := range x {
		x[i] = 2*s.Float32() - 1
	}
	return x
}

func widen(x []float32) []float64 {
	wide := make([]float64, len(x))
	for i, v := range x {
		wide[i] = float64(v)
	}
	return wide
}

func isNear(want float64, got float32, relative, absolute float64) bool {
	return float32(want) == got || math.IsNaN(want) && math.IsNaN(float64(got)) ||
		!math.IsInf(want, 0) && math.Abs(want-float64(got)) <= absolute+relative*math.Abs(want)
}

func requireNear(t *testing.T, want []float64, got []float32, relative, absolute float64, what any) {
	t.Helper()
	for i := range want {
		if !isNear(want[i], got[i], relative, absolute) {
			t.Fatalf("%+v: element %d of %d is %g, want %g", what, i, len(want), got[i], want[i])
		}
	}
}

// requireResult runs a kernel and then its twin on the same out, all of which must end up as
// want: the gaps between rows too.
func requireResult(t *testing.T, want []float64, out []float32, absolute float64, what any, kernel, twin func()) {
	t.Helper()
	before := append([]float32(nil), out...)
	for _, run := range []func(){kernel, twin} {
		copy(out, before)
		run()
		requireNear(t, want, out, 1e-6, absolute, what)
	}
}

// activate is the model of the activations, in the words of the ONNX specification.
func activate(a Activation, x float64) float64 {
	if c, ok := a.(Clip); ok {
		return min(max(x, float64(c.Min)), float64(c.Max))
	}
	switch a {
	case Gelu:
		return 0.5 * x * (1 + math.Erf(x/math.Sqrt2))
	case GeluTanh:
		return 0.5 * x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	case Sigmoid:
		return 1 / (1 + math.Exp(-x))
	case Tanh:
		return math.Tanh(x)
	case SiLU:
		return x / (1 + math.Exp(-x))
	case HardSwish:
		return x * max(0, min(1, x/6+0.5))
	}
	return x
}

// roundoff bounds the error of a float32 sum of so many terms in [-1, 1).
func roundoff(terms int) float64 { return 2e-6 + 2e-7*float64(terms) }
