package elementwise

import (
	"math"

	"github.com/pkg/errors"
)

// Each cheap function has a loop of its own, since a call for each element would cost more than the function.

type (
	unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	integer interface {
		unsigned | int8 | int16 | int32 | int64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

func negate[T number](dst, a []T) {
	for i, x := range a {
		dst[i] = -x
	}
}

func abs[T number](dst, a []T) {
	for i, x := range a {
		if x <= 0 {
			x = 0 - x
		}
		dst[i] = x
	}
}

func complement[T integer](dst, a []T) {
	for i, x := range a {
		dst[i] = ^x
	}
}

func ceil[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = T(math.Ceil(float64(x)))
	}
}

func floor[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = T(math.Floor(float64(x)))
	}
}

func round[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = T(math.RoundToEven(float64(x)))
	}
}

func add[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x + b[i]
	}
}

func subtract[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x - b[i]
	}
}

func multiply[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x * b[i]
	}
}

func divide[T float](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x / b[i]
	}
}

func maximum[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = max(x, b[i])
	}
}

func minimum[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = min(x, b[i])
	}
}

func floatRemainder[T float](dst, a, b []T) {
	for i, x := range a {
		dst[i] = T(math.Mod(float64(x), float64(b[i])))
	}
}

// float32Remainder avoids the library where the quotient is so small that float64 holds its product with the divisor.
func float32Remainder(dst, a, b []float32) {
	for i := range dst {
		x, y := float64(a[i]), float64(b[i])
		if quotient := x / y; math.Abs(quotient) < 1<<28 && !math.IsInf(y, 0) {
			dst[i] = float32(math.Copysign(x-float64(int32(quotient))*y, x))
		} else {
			dst[i] = float32(math.Mod(x, y))
		}
	}
}

func and[T integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x & b[i]
	}
}

func or[T integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x | b[i]
	}
}

func xor[T integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x ^ b[i]
	}
}

func shiftLeft[T unsigned](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x << b[i]
	}
}

func shiftRight[T unsigned](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x >> b[i]
	}
}

func equal[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x == b[i]
	}
}

func notEqual[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x != b[i]
	}
}

func less[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x < b[i]
	}
}

func lessOrEqual[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x <= b[i]
	}
}

func isZero(dst []bool, a []uint8) {
	for i, x := range a {
		dst[i] = x == 0
	}
}

// clearSign is the absolute value of float32, as bits.
func clearSign(dst, a []uint32) {
	for i, x := range a {
		dst[i] = x &^ (1 << 31)
	}
}

// sign keeps NaN.
func sign[T number](dst, a []T) {
	for i, x := range a {
		if x > 0 {
			x = 1
		} else if x < 0 {
			x = 0
			x--
		}
		dst[i] = x
	}
}

func choose[T any](dst []T, condition []byte, a, b []T) {
	for i, c := range condition {
		// Loading both lets the compiler choose without a branch.
		x, y := a[i], b[i]
		if c != 0 {
			y = x
		}
		dst[i] = y
	}
}

var errDivisionByZero = errors.New("integer division by zero")

func quotient[T integer](a, b T) (T, error) {
	if b == 0 {
		return 0, errDivisionByZero
	}
	return a / b, nil
}

func remainder[T integer](a, b T) (T, error) {
	q, err := quotient(a, b)
	return a - q*b, err
}

func modulus[T integer](a, b T) (T, error) {
	r, err := remainder(a, b)
	if r != 0 && (r < 0) != (b < 0) {
		r += b
	}
	return r, err
}

// floatPower allows either operand to be a single element.
func floatPower[T float](dst, base []T, exponent []float64) {
	for i := range dst {
		dst[i] = T(math.Pow(float64(base[min(i, len(base)-1)]), exponent[min(i, len(exponent)-1)]))
	}
}

// integerPower wraps like repeated multiplication. A negative power truncates like division.
func integerPower[T integer, E int64 | uint64](base T, exponent E) (power T, err error) {
	n := uint64(exponent)
	if exponent < 0 {
		base, err = quotient(1, base)
		n = -n
	}
	for power = 1; n > 0; n, base = n/2, base*base {
		if n%2 == 1 {
			power *= base
		}
	}
	return power, err
}

// mixedPower is exact where the exponent is a whole number.
func mixedPower[T integer](base T, exponent float64) (T, error) {
	if exponent == math.Trunc(exponent) && math.Abs(exponent) < 1<<63 {
		return integerPower(base, int64(exponent))
	}
	return T(math.Pow(float64(base), exponent)), nil
}
