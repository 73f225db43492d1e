// Package expr describes computations on single elements. The operators' meanings
// are written in it, and the elementwise tile library compiles and runs it.
//
//	x, mean := expr.Arg(0), expr.Arg(1)
//	centred := x.Sub(mean).Mul(expr.Const(0.5))
//
// The operands of a function have one type. Floats narrower than float32 are
// computed in float32 and rounded after each function; cast them first to round once.
package expr

import (
	"sync/atomic"

	"github.com/inlay/inlay/tensor"
)

// Func names a function of elements.
type Func string

// Functions of one number, of which the second group take only floats.
const (
	Abs  Func = "Abs"
	Neg  Func = "Neg"
	Sign Func = "Sign"

	Acos      Func = "Acos"
	Acosh     Func = "Acosh"
	Asin      Func = "Asin"
	Asinh     Func = "Asinh"
	Atan      Func = "Atan"
	Atanh     Func = "Atanh"
	Ceil      Func = "Ceil"
	Cos       Func = "Cos"
	Cosh      Func = "Cosh"
	Erf       Func = "Erf"
	Exp       Func = "Exp"
	Floor     Func = "Floor"
	Gelu      Func = "Gelu"
	GeluTanh  Func = "GeluTanh"
	HardSwish Func = "HardSwish"
	Log       Func = "Log"
	Round     Func = "Round" // ties to even
	Sigmoid   Func = "Sigmoid"
	SiLU      Func = "SiLU"
	Sin       Func = "Sin"
	Sinh      Func = "Sinh"
	Sqrt      Func = "Sqrt"
	Tan       Func = "Tan"
	Tanh      Func = "Tanh"
)

// Functions of two numbers. Integers wrap, and dividing one by zero fails the run.
const (
	Add Func = "Add"
	Sub Func = "Sub"
	Mul Func = "Mul"
	Div Func = "Div" // integers truncate
	Max Func = "Max" // NaN if either is
	Min Func = "Min" // NaN if either is
	Mod Func = "Mod" // of integers, with the divisor's sign
	Rem Func = "Rem" // with the dividend's sign
	Pow Func = "Pow" // of floats, int32 or int64; the exponent may be of any type
)

// Comparisons, which give bools.
const (
	Equal       Func = "Equal"
	NotEqual    Func = "NotEqual"
	Less        Func = "Less"
	LessOrEqual Func = "LessOrEqual"
)

// Functions of bools, and of the bits of integers.
const (
	Not        Func = "Not"
	And        Func = "And"
	Or         Func = "Or"
	Xor        Func = "Xor"
	ShiftLeft  Func = "ShiftLeft"  // of unsigned integers
	ShiftRight Func = "ShiftRight" // of unsigned integers
)

// The nodes that are not plain functions.
const (
	Argument   Func = "argument"
	Constant   Func = "constant"
	Conversion Func = "cast"
	Selection  Func = "where"
)

// Functions of float32 that serve [Expr.Saturate].
const (
	SaturateToUint8 Func = "saturateToUint8"
	SaturateToInt8  Func = "saturateToInt8"
)

// Expr is an immutable expression. One that is used twice is computed once.
// It remembers its compiled form, so keeping an Expr saves compiling it again.
type Expr struct {
	Func     Func
	Operands []*Expr
	Index    int          // of an Argument
	Number   float64      // of a Constant
	To       tensor.DType // of a Conversion
	Rounding Rounding     // of a Conversion

	// Compiled belongs to the library that runs expressions.
	Compiled atomic.Value
}

// MaxInputs is the most inputs that an expression can be given.
const MaxInputs = 64

// Arg stands for an element of input i.
//
//go:noinline
func Arg(i int) *Expr { return &Expr{Func: Argument, Index: i} }

// Const is a number that takes the type of the other operands of its function,
// or the type it is cast to, or else float32.
//
//go:noinline
func Const(number float64) *Expr { return &Expr{Func: Constant, Number: number} }

// Where is x where the condition holds, and else y. Both are computed.
//
//go:noinline
func Where(condition, x, y *Expr) *Expr {
	return &Expr{Func: Selection, Operands: []*Expr{condition, x, y}}
}

// Apply is a function of x and, if it takes two operands, of one more.
//
//go:noinline
func (x *Expr) Apply(fn Func, more ...*Expr) *Expr {
	return &Expr{Func: fn, Operands: append([]*Expr{x}, more...)}
}

func (x *Expr) Add(y *Expr) *Expr     { return x.Apply(Add, y) }
func (x *Expr) Sub(y *Expr) *Expr     { return x.Apply(Sub, y) }
func (x *Expr) Mul(y *Expr) *Expr     { return x.Apply(Mul, y) }
func (x *Expr) Div(y *Expr) *Expr     { return x.Apply(Div, y) }
func (x *Expr) Max(y *Expr) *Expr     { return x.Apply(Max, y) }
func (x *Expr) Min(y *Expr) *Expr     { return x.Apply(Min, y) }
func (x *Expr) Equal(y *Expr) *Expr   { return x.Apply(Equal, y) }
func (x *Expr) Less(y *Expr) *Expr    { return x.Apply(Less, y) }
func (x *Expr) Greater(y *Expr) *Expr { return y.Less(x) }

// Clamp limits x to [low, high], and keeps NaN.
func (x *Expr) Clamp(low, high float64) *Expr { return x.Max(Const(low)).Min(Const(high)) }

// Rounding refines a cast to one of the float8 types.
type Rounding struct {
	// Saturate clamps what is out of range, instead of giving infinity or NaN.
	Saturate bool
	// Direction applies to Float8E8M0 alone.
	Direction Direction
}

// Direction says which neighbour a magnitude is rounded to.
type Direction uint8

// The directions.
const (
	Nearest Direction = iota
	Up
	Down
)

// Cast converts x. Floats round to the nearest float and truncate to integers,
// integers wrap, and anything but zero is true.
func (x *Expr) Cast(to tensor.DType) *Expr { return x.CastWith(to, Rounding{}) }

// CastWith is Cast with a choice of rounding.
//
//go:noinline
func (x *Expr) CastWith(to tensor.DType, rounding Rounding) *Expr {
	return &Expr{Func: Conversion, Operands: []*Expr{x}, To: to, Rounding: rounding}
}

// Saturate takes a float to the nearest value, ties to even, of an integer type of at most 16 bits.
func (x *Expr) Saturate(to tensor.DType) *Expr {
	x = x.Cast(tensor.Float32)
	switch to {
	case tensor.Uint8:
		return x.Apply(SaturateToUint8)
	case tensor.Int8:
		return x.Apply(SaturateToInt8)
	}
	low, values := 0, 1<<to.Bits()
	if to.IsSigned() {
		low = -values / 2
	}
	return x.Apply(Round).Clamp(float64(low), float64(low+values-1)).Cast(to)
}

// WorkingType returns the type in which functions of a type are computed.
//
//go:noinline
func WorkingType(dtype tensor.DType) tensor.DType {
	switch {
	case dtype.IsFloat() && dtype.Bits() < 32:
		return tensor.Float32
	case dtype.IsSigned() && dtype.Bits() < 8:
		return tensor.Int8
	case dtype.IsInteger() && dtype.Bits() < 8:
		return tensor.Uint8
	}
	return dtype
}
