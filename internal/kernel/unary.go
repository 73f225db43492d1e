package kernel

import "math"

// Function is a function of one float that has vector code. The stated errors are
// relative, and hold for results above 1e-30. Like the products that define them,
// SiLU and both Gelus are NaN at -Inf.
type Function uint8

// The functions.
const (
	Exp       Function = iota // within 3e-7
	Log                       // within 3e-7
	Sqrt                      // correctly rounded
	Erf                       // within 1e-6
	Tanh                      // within 1e-6
	Sigmoid                   // within 1e-6
	SiLU                      // within 1e-6
	Gelu                      // within 3e-6 above -3, and 3e-5 below
	GeluTanh                  // as Gelu
	HardSwish                 // within 3e-7
)

var definitions = [...]func(float64) float64{
	Exp:       math.Exp,
	Log:       math.Log,
	Sqrt:      math.Sqrt,
	Erf:       math.Erf,
	Tanh:      math.Tanh,
	Sigmoid:   logistic,
	SiLU:      func(x float64) float64 { return x * logistic(x) },
	Gelu:      func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) },
	GeluTanh:  func(x float64) float64 { return x * logistic(2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)) },
	HardSwish: func(x float64) float64 { return x * max(0, min(1, (x+3)/6)) },
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// Exact is the function's definition, in float64.
func (f Function) Exact(x float64) float64 { return definitions[f](x) }

// Apply sets dst[i] = f(src[i]). The slices have the same length, and are the same slice or do not overlap.
func (f Function) Apply(dst, src []float32) {
	mustMatch("dst", len(dst), len(src))
	unary(f, dst, src)
}

func unaryPlain(f Function, dst, src []float32) {
	for i, x := range src {
		dst[i] = float32(f.Exact(float64(x)))
	}
}
