package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/inlay/inlay/internal/kernel/gen/fit"
)

// The functions here emit an expression into a new register.

const signBit = 1 << 31

// apply emits "a instruction b".
func apply(instruction func(...Op), a Register, b Op) Register {
	result := newVector()
	instruction(b, a, result)
	return result
}

func add(a Register, b Op) Register { return apply(VADDPS, a, b) }
func sub(a Register, b Op) Register { return apply(VSUBPS, a, b) }
func mul(a Register, b Op) Register { return apply(VMULPS, a, b) }
func div(a Register, b Op) Register { return apply(VDIVPS, a, b) }
func abs(x Register) Register       { return apply(VANDPS, x, splatBits(signBit-1)) }

func constant(x float64) Register {
	if wide() {
		return splat(x).(Register)
	}
	result := newVector()
	VMOVUPS(splat(x), result)
	return result
}

// atLeast and atMost keep NaN.
func atLeast(x Register, low float64) Register { return apply(VMAXPS, constant(low), x) }
func atMost(x Register, high float64) Register { return apply(VMINPS, constant(high), x) }

func polynomial(x Register, coefficients ...float64) Register {
	last := len(coefficients) - 1
	result := constant(coefficients[last])
	for i := last - 1; i >= 0; i-- {
		VFMADD213PS(splat(coefficients[i]), x, result)
	}
	return result
}

// splitExp returns f and n such that e^x = f * 2^n. The low bits of each lane of n hold n+bias.
func splitExp(x Register, bias float64) (f, n Register) {
	const rounder = 0x1.8p23 // adding it leaves no bits for a fraction
	n = polynomial(x, rounder+bias, math.Log2E)
	whole := sub(n, splat(rounder+bias))
	VFNMADD231PS(splat(fit.Ln2High), whole, x)
	VFNMADD231PS(splat(fit.Ln2Low), whole, x)
	return polynomial(x, fit.Exp...), n
}

func powerOfTwo(biased Register) Register { return apply(VPSLLD, biased, U8(23)) }

// exp scales in two steps, so that results overflow and underflow where they should.
func exp(x Register) Register {
	f, n := splitExp(atMost(atLeast(x, -105), 89), 2*127)
	half := apply(VPSRLD, n, U8(1))
	return mul(mul(f, powerOfTwo(half)), powerOfTwo(apply(VPSUBD, n, half)))
}

// decay is exp for x <= 0. It flushes results below 1e-38 to zero.
func decay(x Register) Register {
	f, n := splitExp(atLeast(x, -88), 127)
	return mul(f, powerOfTwo(n))
}

func logarithm(x Register) Register {
	subnormal := compare(x, less, splat(0x1p-126))
	normal := choose(subnormal, mul(x, splat(0x1p23)), x)
	exponent := apply(VPSRAD, apply(VPSUBD, normal, splat(math.Sqrt2/2)), U8(23))
	r := sub(apply(VPSUBD, normal, powerOfTwo(exponent)), splat(1))
	VCVTDQ2PS(exponent, exponent)
	exponent = sub(exponent, apply(VANDPS, allOnes(subnormal), splat(23)))
	y := polynomial(r, fit.Log...)
	VFMADD213PS(r, mul(r, r), y)
	VFMADD231PS(splat(math.Ln2), exponent, y)
	y = choose(compare(x, equal, splat(0)), splat(math.Inf(-1)), y)
	y = choose(compare(x, equal, splat(math.Inf(1))), x, y)
	return apply(VORPS, y, allOnes(compare(x, lessOrUnordered, splat(0))))
}

func squareRoot(x Register) Register {
	VSQRTPS(x, x)
	return x
}

// normalTail is the chance that a standard normal variable exceeds |x|.
func normalTail(x Register) Register {
	t := div(constant(1), polynomial(abs(x), 1, fit.NormalTailSlope))
	ratio := polynomial(t, fit.NormalTail...)
	return mul(mul(ratio, t), decay(mul(mul(x, splat(-0.5)), x)))
}

// odd joins two forms of an odd function: x times a polynomial in x² where |x| < limit, which
// keeps relative accuracy near zero, and beyond that the given magnitude.
func odd(x, magnitude Register, limit float64, coefficients ...float64) Register {
	far := apply(VORPS, magnitude, apply(VANDPS, x, splatBits(signBit)))
	near := mul(x, polynomial(mul(x, x), coefficients...))
	return choose(compare(abs(x), less, splat(limit)), near, far)
}

func erf(x Register) Register {
	magnitude := polynomial(normalTail(mul(x, splat(math.Sqrt2))), 1, -2)
	return odd(x, magnitude, fit.ErfLimit, fit.Erf...)
}

func tanh(x Register) Register {
	e := decay(mul(abs(x), splat(-2)))
	return odd(x, div(sub(constant(1), e), add(e, splat(1))), fit.TanhLimit, fit.Tanh...)
}

func sigmoid(x Register) Register {
	e := decay(apply(VORPS, x, splatBits(signBit)))
	return div(choose(negative(x), e, constant(1)), add(e, splat(1)))
}

func silu(x Register) Register { return mul(x, sigmoid(x)) }

func gelu(x Register) Register {
	tail := normalTail(x)
	return mul(x, choose(negative(x), tail, sub(constant(1), tail)))
}

func geluTanh(x Register) Register {
	const scale = 2 * math.Sqrt2 / math.SqrtPi
	return mul(x, sigmoid(mul(x, polynomial(mul(x, x), scale, scale*0.044715))))
}

func hardSwish(x Register) Register {
	return mul(x, atMost(atLeast(mul(add(x, splat(3)), splat(1.0/6)), 0), 1))
}
