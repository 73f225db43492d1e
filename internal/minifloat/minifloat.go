// Package minifloat encodes and decodes the floating-point formats narrower than float32.
package minifloat

import (
	"math"
	"math/bits"
)

// specials says how a format spends its codes on infinities and NaN.
type specials uint8

const (
	ieee          specials = iota // the top exponent holds infinity and NaN
	topCodeNaN                    // no infinity; the largest magnitude is NaN
	signedZeroNaN                 // no infinity; the code of -0 is NaN
	allFinite
	powersOfTwo // no sign, mantissa or zero; the largest code is NaN
)

// Format is a binary floating-point format of at most 16 bits.
type Format struct {
	exponentBits, mantissaBits, bias int
	specials                         specials
}

// The formats of ONNX.
var (
	Float16  = &Format{5, 10, 15, ieee}
	BFloat16 = &Format{8, 7, 127, ieee}
	E4M3FN   = &Format{4, 3, 7, topCodeNaN}
	E4M3FNUZ = &Format{4, 3, 8, signedZeroNaN}
	E5M2     = &Format{5, 2, 15, ieee}
	E5M2FNUZ = &Format{5, 2, 16, signedZeroNaN}
	E2M1     = &Format{2, 1, 1, allFinite}
	E8M0     = &Format{8, 0, 127, powersOfTwo}
)

func (f *Format) signBit() uint16 { return 1 << (f.exponentBits + f.mantissaBits) }

// largest is the code of the largest finite value.
func (f *Format) largest() uint16 {
	switch f.specials {
	case ieee:
		return f.signBit() - 1<<f.mantissaBits - 1
	case topCodeNaN, powersOfTwo:
		return f.signBit() - 2
	}
	return f.signBit() - 1
}

// Max returns the largest finite value.
func (f *Format) Max() float32 { return f.Decode(f.largest()) }

func (f *Format) nan() uint16 {
	switch f.specials {
	case ieee:
		return f.largest() + 1 | 1<<(f.mantissaBits-1)
	case topCodeNaN, powersOfTwo:
		return f.signBit() - 1
	}
	return f.signBit()
}

// Decode returns the value of a code. Every value is exact in float32.
func (f *Format) Decode(code uint16) float32 {
	magnitude := code & (f.signBit() - 1)
	exponent, mantissa := int(magnitude>>f.mantissaBits), int(magnitude)&(1<<f.mantissaBits-1)
	var value float64
	switch {
	case f.specials == ieee && magnitude == f.largest()+1:
		value = math.Inf(1)
	case magnitude > f.largest(), f.specials == signedZeroNaN && code == f.signBit():
		value = math.NaN()
	case exponent == 0 && f.specials != powersOfTwo:
		value = math.Ldexp(float64(mantissa), 1-f.bias-f.mantissaBits)
	default:
		value = math.Ldexp(float64(mantissa|1<<f.mantissaBits), exponent-f.bias-f.mantissaBits)
	}
	if code&f.signBit() != 0 {
		value = -value
	}
	return float32(value)
}

// Encode rounds x to the nearest code, ties to even. A magnitude too large for
// the format becomes its largest value if saturate is set or the format has
// nothing else, and otherwise infinity or, failing that, NaN. E8M0 has
// no zero, so it treats a value too small in the same way; its ties go up.
func (f *Format) Encode(x float64, saturate bool) uint16 {
	if f.specials == powersOfTwo && (x < 0 || !saturate && x < float64(f.Decode(0))) {
		return f.nan()
	}
	var sign uint16
	if math.Signbit(x) && f.specials != powersOfTwo {
		sign = f.signBit()
	}
	if math.IsNaN(x) {
		return sign | f.nan()
	}
	magnitude := f.round(math.Abs(x))
	switch {
	case magnitude == 0 && f.specials == signedZeroNaN:
		return 0
	case magnitude <= int(f.largest()):
		return sign | uint16(magnitude)
	case saturate || f.specials == allFinite:
		return sign | f.largest()
	case f.specials == ieee:
		return sign | (f.largest() + 1)
	}
	return sign | f.nan()
}

// FromInteger returns a float64 that every format encodes as it would n itself. Where float64
// cannot hold n it is rounded to odd, so that it never lands on a tie or a power of two.
func FromInteger[T int64 | uint64](n T) float64 {
	sign, magnitude := 1.0, uint64(n)
	if n < 0 {
		sign, magnitude = -1, -magnitude
	}
	const significandBits = 53
	lost := max(bits.Len64(magnitude)-significandBits, 0)
	kept := magnitude >> lost
	if kept<<lost != magnitude {
		kept |= 1
	}
	return sign * float64(kept<<lost)
}

// round returns the code of a magnitude as if the exponent had no upper limit.
func (f *Format) round(x float64) int {
	if x == 0 {
		return 0
	}
	_, exponent := math.Frexp(min(x, math.MaxFloat64))
	biased := exponent - 1 + f.bias
	if f.specials != powersOfTwo {
		biased = max(biased, 1)
	}
	steps := math.RoundToEven(math.Ldexp(min(x, math.MaxFloat64), f.bias+f.mantissaBits-biased))
	return max((biased-1)<<f.mantissaBits+int(steps), 0)
}
