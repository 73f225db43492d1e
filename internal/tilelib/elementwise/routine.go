package elementwise

import (
	"maps"
	"math"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// A routine computes a function over a chunk. Its dst may be one of its operands.
type routine struct {
	run   func(dst, a, b, c []byte) error
	arity int
	// cost is in multiples of an addition.
	cost float64
	// takesScalars lets an operand have one element, instead of as many as dst.
	takesScalars bool
	// vectorised says that the host runs it on whole vectors.
	vectorised bool
	// result is Undefined if it is the type of the operands.
	result tensor.DType
}

const (
	divisionCost       = 3
	transcendentalCost = 8
)

func unary[Out, In any](cost float64, loop func(dst []Out, a []In)) routine {
	return routine{arity: 1, cost: cost, run: func(dst, a, _, _ []byte) error {
		loop(raw.As[Out](dst), raw.As[In](a))
		return nil
	}}
}

func binary[Out, A, B any](cost float64, loop func(dst []Out, a []A, b []B)) routine {
	return routine{arity: 2, cost: cost, run: func(dst, a, b, _ []byte) error {
		loop(raw.As[Out](dst), raw.As[A](a), raw.As[B](b))
		return nil
	}}
}

// fallible makes a routine of a function that has no value for some operands.
func fallible[A, B any](cost float64, f func(a A, b B) (A, error)) routine {
	return routine{arity: 2, cost: cost, run: func(dst, a, b, _ []byte) (err error) {
		out, x, y := raw.As[A](dst), raw.As[A](a), raw.As[B](b)
		for i := 0; i < len(out) && err == nil; i++ {
			out[i], err = f(x[i], y[i])
		}
		return err
	}}
}

func comparison[T any](loop func(dst []bool, a, b []T)) routine {
	return binary(1, loop).giving(tensor.Bool)
}

func (r routine) giving(result tensor.DType) routine {
	r.result = result
	return r
}

// simd marks a routine that calls package kernel.
func simd(r routine) routine {
	r.vectorised, r.takesScalars = true, true
	return r
}

var copying = simd(unary(1, func(dst, a []byte) { copy(dst, a) }))

type table = map[Func]routine

// routines holds the functions of each working type.
var routines = map[tensor.DType]table{
	tensor.Float32: float32Routines(),
	tensor.Float64: floatRoutines[float64](),
	tensor.Int8:    integerRoutines[int8](),
	tensor.Int16:   integerRoutines[int16](),
	tensor.Int32:   integerRoutines[int32](),
	tensor.Int64:   integerRoutines[int64](),
	tensor.Uint8:   unsignedRoutines[uint8](),
	tensor.Uint16:  unsignedRoutines[uint16](),
	tensor.Uint32:  unsignedRoutines[uint32](),
	tensor.Uint64:  unsignedRoutines[uint64](),
	tensor.Bool:    boolRoutines(),
}

func numberRoutines[T number]() table {
	return table{
		Abs: unary(1, abs[T]), Neg: unary(1, negate[T]), Sign: unary(2, sign[T]),
		Add: binary(1, add[T]), Sub: binary(1, subtract[T]), Mul: binary(1, multiply[T]),
		Max: binary(1, maximum[T]), Min: binary(1, minimum[T]),
		Equal: comparison(equal[T]), NotEqual: comparison(notEqual[T]),
		Less: comparison(less[T]), LessOrEqual: comparison(lessOrEqual[T]),
	}
}

func integerRoutines[T integer]() table {
	t := numberRoutines[T]()
	maps.Copy(t, table{
		Div: fallible(transcendentalCost, quotient[T]), Rem: fallible(transcendentalCost, remainder[T]), Mod: fallible(transcendentalCost, modulus[T]),
		Not: unary(1, complement[T]), And: binary(1, and[T]), Or: binary(1, or[T]), Xor: binary(1, xor[T]),
	})
	return t
}

func unsignedRoutines[T unsigned]() table {
	t := integerRoutines[T]()
	t[ShiftLeft], t[ShiftRight] = binary(1, shiftLeft[T]), binary(1, shiftRight[T])
	return t
}

// boolRoutines treats a bool as a byte that is 0 or 1.
func boolRoutines() table {
	t := integerRoutines[uint8]()
	return table{
		Not: unary(1, isZero), And: t[And], Or: t[Or], Xor: t[Xor], Max: t[Or], Min: t[And],
		Equal: t[Equal], NotEqual: t[NotEqual], Less: t[Less], LessOrEqual: t[LessOrEqual],
	}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

var transcendentals = map[Func]func(float64) float64{
	Acos: math.Acos, Acosh: math.Acosh, Asin: math.Asin, Asinh: math.Asinh, Atan: math.Atan, Atanh: math.Atanh,
	Cos: math.Cos, Cosh: math.Cosh, Sin: math.Sin, Sinh: math.Sinh, Tan: math.Tan, Tanh: math.Tanh,
	Erf: math.Erf, Exp: math.Exp, Log: math.Log, Sqrt: math.Sqrt, Sigmoid: sigmoid,
	SiLU:      func(x float64) float64 { return x * sigmoid(x) },
	Gelu:      func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) },
	GeluTanh:  func(x float64) float64 { return x * sigmoid(2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x)) },
	HardSwish: func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) },
}

func floatRoutines[T float]() table {
	t := numberRoutines[T]()
	for fn, f := range transcendentals {
		t[fn] = unary(transcendentalCost, func(dst, a []T) {
			for i, x := range a {
				dst[i] = T(f(float64(x)))
			}
		})
	}
	maps.Copy(t, table{
		Ceil: unary(1, ceil[T]), Floor: unary(1, floor[T]), Round: unary(1, round[T]),
		Div: binary(divisionCost, divide[T]), Rem: binary(transcendentalCost, floatRemainder[T]),
	})
	return t
}

func float32Routines() table {
	t := floatRoutines[float32]()
	for fn, loop := range map[Func]func(dst, a, b []float32){
		Add: kernel.Add, Sub: kernel.Sub, Mul: kernel.Mul, Div: kernel.Div, Max: kernel.Max, Min: kernel.Min,
	} {
		t[fn] = simd(binary(t[fn].cost, loop))
	}
	for fn, loop := range map[Func]func(dst, a []float32){
		Erf: kernel.Erf, Exp: kernel.Exp, Log: kernel.Log, Sqrt: kernel.Sqrt, Tanh: kernel.Tanh, Sigmoid: kernel.Sigmoid,
		SiLU: kernel.SiLU, Gelu: kernel.Gelu, GeluTanh: kernel.GeluTanh, Round: kernel.Round,
		HardSwish: kernel.Activation{Kind: kernel.ActivationHardSwish}.Apply,
	} {
		t[fn] = simd(unary(t[fn].cost, loop))
	}
	minusOne := []float32{-1}
	t[Neg] = simd(unary(1, func(dst, a []float32) { kernel.Mul(dst, a, minusOne) }))
	t[Abs] = unary(1, clearSign)
	t[saturateToUint8] = simd(unary(2, kernel.SaturateToUint8)).giving(tensor.Uint8)
	t[saturateToInt8] = simd(unary(2, kernel.SaturateToInt8)).giving(tensor.Int8)
	return t
}

// powers holds Pow for each type of base and of exponent.
var powers = func() map[[2]tensor.DType]routine {
	m := map[[2]tensor.DType]routine{
		{tensor.Float32, tensor.Float64}: simd(binary(transcendentalCost, float32Power)),
		{tensor.Float64, tensor.Float64}: binary(transcendentalCost, floatPower[float64]),
	}
	for _, add := range []func(map[[2]tensor.DType]routine){
		addPowers[int8], addPowers[int16], addPowers[int32], addPowers[int64],
		addPowers[uint8], addPowers[uint16], addPowers[uint32], addPowers[uint64],
	} {
		add(m)
	}
	return m
}()

func addPowers[T integer](m map[[2]tensor.DType]routine) {
	base := tensor.DTypeOf[T]()
	m[[2]tensor.DType{base, tensor.Int64}] = fallible(transcendentalCost, integerPower[T, int64])
	m[[2]tensor.DType{base, tensor.Uint64}] = fallible(transcendentalCost, integerPower[T, uint64])
	m[[2]tensor.DType{base, tensor.Float64}] = fallible(transcendentalCost, mixedPower[T])
}

// selecting returns Where for elements of a size.
func selecting(size int) routine {
	switch size {
	case 1:
		return selectingAs[uint8]()
	case 2:
		return selectingAs[uint16]()
	case 4:
		return selectingAs[uint32]()
	case 8:
		return selectingAs[uint64]()
	}
	return selectingAs[[2]uint64]()
}

func selectingAs[T any]() routine {
	return routine{arity: 3, cost: 1, run: func(dst, condition, a, b []byte) error {
		choose(raw.As[T](dst), condition, raw.As[T](a), raw.As[T](b))
		return nil
	}}
}
