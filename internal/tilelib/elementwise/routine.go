package elementwise

import (
	"maps"
	"math"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// A routine computes a function over a chunk. Its dst may be one of its operands.
// Programs share the routines of the tables below, so only a new one may be changed.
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

// fallible makes a routine of a function that has no value for some operands.
//
//go:noinline
func fallible[A, B any](cost float64, f func(a A, b B) (A, error)) *routine {
	return &routine{arity: 2, cost: cost, run: func(dst, a, b, _ []byte) (err error) {
		out, x, y := raw.As[A](dst), raw.As[A](a), raw.As[B](b)
		for i := 0; i < len(out) && err == nil; i++ {
			out[i], err = f(x[i], y[i])
		}
		return err
	}}
}

func comparison[T any](loop func(dst []bool, a, b []T)) *routine {
	return binary(1, loop).giving(tensor.Bool)
}

func (r *routine) giving(result tensor.DType) *routine {
	r.result = result
	return r
}

// simd marks a routine that calls package kernel.
func simd(r *routine) *routine {
	r.vectorised, r.takesScalars = true, true
	return r
}

var copying = simd(unary(1, func(dst, a []byte) { copy(dst, a) }))

type table = map[expr.Func]*routine

// routines holds the functions of each working type.
var routines = map[tensor.DType]table{
	tensor.Float32: float32Routines(),
	tensor.Float64: floatRoutines[float64](),
	tensor.Int8:    integerRoutines[int8](bitRoutines[uint8]()),
	tensor.Int16:   integerRoutines[int16](bitRoutines[uint16]()),
	tensor.Int32:   integerRoutines[int32](bitRoutines[uint32]()),
	tensor.Int64:   integerRoutines[int64](bitRoutines[uint64]()),
	tensor.Uint8:   unsignedRoutines[uint8](),
	tensor.Uint16:  unsignedRoutines[uint16](),
	tensor.Uint32:  unsignedRoutines[uint32](),
	tensor.Uint64:  unsignedRoutines[uint64](),
	tensor.Bool:    boolRoutines(),
}

func arithmeticRoutines[T number]() table {
	return table{
		expr.Neg: unary(1, negate[T]), expr.Add: binary(1, add[T]), expr.Sub: binary(1, subtract[T]), expr.Mul: binary(1, multiply[T]),
		expr.Equal: comparison(equal[T]), expr.NotEqual: comparison(notEqual[T]),
	}
}

func orderRoutines[T number]() table {
	return table{
		expr.Abs: unary(1, abs[T]), expr.Sign: unary(2, sign[T]), expr.Max: binary(1, maximum[T]), expr.Min: binary(1, minimum[T]),
		expr.Less: comparison(less[T]), expr.LessOrEqual: comparison(lessOrEqual[T]),
	}
}

// bitRoutines give the same bits for the signed type of the same size, which therefore needs no code of its own for them.
func bitRoutines[T unsigned]() table {
	t := arithmeticRoutines[T]()
	maps.Copy(t, table{expr.Not: unary(1, complement[T]), expr.And: binary(1, and[T]), expr.Or: binary(1, or[T]), expr.Xor: binary(1, xor[T])})
	return t
}

// integerRoutines adds to the bitRoutines of T's size.
func integerRoutines[T integer](t table) table {
	maps.Copy(t, orderRoutines[T]())
	maps.Copy(t, table{
		expr.Div: fallible(transcendentalCost, quotient[T]), expr.Rem: fallible(transcendentalCost, remainder[T]), expr.Mod: fallible(transcendentalCost, modulus[T]),
	})
	return t
}

func unsignedRoutines[T unsigned]() table {
	t := integerRoutines[T](bitRoutines[T]())
	t[expr.ShiftLeft], t[expr.ShiftRight] = binary(1, shiftLeft[T]), binary(1, shiftRight[T])
	return t
}

// boolRoutines treats a bool as a byte that is 0 or 1.
func boolRoutines() table {
	t := unsignedRoutines[uint8]()
	return table{
		expr.Not: unary(1, isZero), expr.And: t[expr.And], expr.Or: t[expr.Or], expr.Xor: t[expr.Xor], expr.Max: t[expr.Or], expr.Min: t[expr.And],
		expr.Equal: t[expr.Equal], expr.NotEqual: t[expr.NotEqual], expr.Less: t[expr.Less], expr.LessOrEqual: t[expr.LessOrEqual],
	}
}

// kernelFunctions have vector code for float32.
var kernelFunctions = map[expr.Func]kernel.Function{
	expr.Erf: kernel.Erf, expr.Exp: kernel.Exp, expr.Log: kernel.Log, expr.Sqrt: kernel.Sqrt,
	expr.Tanh: kernel.Tanh, expr.Sigmoid: kernel.Sigmoid, expr.SiLU: kernel.SiLU,
	expr.Gelu: kernel.Gelu, expr.GeluTanh: kernel.GeluTanh, expr.HardSwish: kernel.HardSwish,
}

var libraryFunctions = map[expr.Func]func(float64) float64{
	expr.Acos: math.Acos, expr.Acosh: math.Acosh, expr.Asin: math.Asin, expr.Asinh: math.Asinh,
	expr.Atan: math.Atan, expr.Atanh: math.Atanh, expr.Cos: math.Cos, expr.Cosh: math.Cosh,
	expr.Sin: math.Sin, expr.Sinh: math.Sinh, expr.Tan: math.Tan,
}

func inFloat64[T float](f func(float64) float64) *routine {
	return unary(transcendentalCost, func(dst, a []T) {
		for i, x := range a {
			dst[i] = T(f(float64(x)))
		}
	})
}

func floatRoutines[T float]() table {
	t := arithmeticRoutines[T]()
	maps.Copy(t, orderRoutines[T]())
	for fn, f := range libraryFunctions {
		t[fn] = inFloat64[T](f)
	}
	for fn, f := range kernelFunctions {
		t[fn] = inFloat64[T](f.Exact)
	}
	maps.Copy(t, table{
		expr.Ceil: unary(1, ceil[T]), expr.Floor: unary(1, floor[T]), expr.Round: unary(1, round[T]),
		expr.Div: binary(divisionCost, divide[T]), expr.Rem: binary(transcendentalCost, floatRemainder[T]),
	})
	return t
}

func float32Routines() table {
	t := floatRoutines[float32]()
	for fn, loop := range map[expr.Func]func(dst, a, b []float32){
		expr.Add: kernel.Add, expr.Sub: kernel.Sub, expr.Mul: kernel.Mul, expr.Div: kernel.Div, expr.Max: kernel.Max, expr.Min: kernel.Min,
	} {
		t[fn] = simd(binary(t[fn].cost, loop))
	}
	for fn, f := range kernelFunctions {
		t[fn] = simd(unary(transcendentalCost, f.Apply))
	}
	t[expr.Round] = simd(unary(1, kernel.Round))
	minusOne := []float32{-1}
	t[expr.Neg] = simd(unary(1, func(dst, a []float32) { kernel.Mul(dst, a, minusOne) }))
	t[expr.Abs] = unary(1, clearSign)
	t[expr.Rem] = binary(transcendentalCost, float32Remainder)
	t[expr.SaturateToUint8] = simd(unary(2, kernel.SaturateToUint8)).giving(tensor.Uint8)
	t[expr.SaturateToInt8] = simd(unary(2, kernel.SaturateToInt8)).giving(tensor.Int8)
	return t
}

// powers holds Pow for each type of base that ONNX allows, and each kind of exponent.
var powers = map[[2]tensor.DType]*routine{
	{tensor.Float32, tensor.Float64}: simd(binary(transcendentalCost, float32Power)),
	{tensor.Float64, tensor.Float64}: binary(transcendentalCost, floatPower[float64]),
	{tensor.Int32, tensor.Int64}:     fallible(transcendentalCost, integerPower[int32, int64]),
	{tensor.Int32, tensor.Uint64}:    fallible(transcendentalCost, integerPower[int32, uint64]),
	{tensor.Int32, tensor.Float64}:   fallible(transcendentalCost, mixedPower[int32]),
	{tensor.Int64, tensor.Int64}:     fallible(transcendentalCost, integerPower[int64, int64]),
	{tensor.Int64, tensor.Uint64}:    fallible(transcendentalCost, integerPower[int64, uint64]),
	{tensor.Int64, tensor.Float64}:   fallible(transcendentalCost, mixedPower[int64]),
}

// selecting returns Where for elements of a size.
func selecting(size int) *routine {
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

//go:noinline
func selectingAs[T any]() *routine {
	return &routine{arity: 3, cost: 1, run: func(dst, condition, a, b []byte) error {
		choose(raw.As[T](dst), condition, raw.As[T](a), raw.As[T](b))
		return nil
	}}
}
