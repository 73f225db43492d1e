package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// Modes of VROUNDPS and VROUNDPD.
const (
	downward   = U8(9)
	upward     = U8(10)
	towardZero = U8(11)
)

// More predicates of VCMPPS.
const (
	unequalOrUnordered = U8(0x04)
	unequalAndOrdered  = U8(0x0c)
	lessOrEqual        = U8(0x12)
)

const (
	doubleLanes = 4
	// Adding doubleRounder to a float64 leaves no bits for a fraction, and the whole number in the low ones.
	doubleRounder = 0x1.8p52
)

func splatQuad(bits uint64) Mem {
	name := fmt.Sprintf("splat%016x", bits)
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i := range doubleLanes {
			DATA(8*i, U64(bits))
		}
	}
	return tables[name]
}

func splatDouble(x float64) Mem { return splatQuad(math.Float64bits(x)) }

func compareDoubles(a Register, predicate U8, b Op) Register {
	condition := YMM()
	VCMPPD(predicate, b, a, condition)
	return condition
}

// chooseQuads is choose for 64-bit lanes, by their sign bits.
func chooseQuads(condition Register, yes Op, no Register) Register {
	result := YMM()
	VBLENDVPD(condition, yes, no, result)
	return result
}

func (s loopStep) storeNarrowed(x Register) { s.store(halved(VCVTPD2PSY, x)) }

func floatComparisons(typeName string, size int, compare func(a Register, predicate U8, b Op) Register) {
	for _, c := range []struct {
		name      string
		predicate U8
	}{{"equal", equal}, {"notEqual", unequalOrUnordered}, {"less", less}, {"lessOrEqual", lessOrEqual}} {
		comparisonLoop(c.name+typeName, size, false, func(a, b Register) Register { return compare(a, c.predicate, b) })
	}
}

func float64Loops() {
	unaryLoop("sqrtFloat64", 8, func(x Register) Register { return converted(VSQRTPD, x) })
	binaryLoop("addFloat64", 8, byInstruction(VADDPD))
	binaryLoop("subFloat64", 8, byInstruction(VSUBPD))
	binaryLoop("mulFloat64", 8, byInstruction(VMULPD))
	binaryLoop("divFloat64", 8, byInstruction(VDIVPD))
	// Of two zeros the instructions give the second, so both orders are merged to put -0 below 0.
	extreme := func(instruction func(...Op), merge func(Register, Op) Register) binaryEmitter {
		return func(a, b Register) Register {
			merged := merge(apply(instruction, a, b), apply(instruction, b, a))
			return bitOr(compareDoubles(a, unordered, b), merged)
		}
	}
	binaryLoop("maxFloat64", 8, extreme(VMAXPD, bitAnd))
	binaryLoop("minFloat64", 8, extreme(VMINPD, bitOr))
	floatComparisons("Float64", 8, compareDoubles)
}

func float32Loops() {
	rounded := func(mode U8) func(Register) Register {
		return func(x Register) Register {
			VROUNDPS(mode, x, x)
			return x
		}
	}
	unaryLoop("absFloat32", 4, abs)
	unaryLoop("floorFloat32", 4, rounded(downward))
	unaryLoop("ceilFloat32", 4, rounded(upward))
	unaryLoop("signFloat32", 4, func(x Register) Register {
		return choose(compare(x, unequalAndOrdered, zeros()), bitOr(bitAnd(x, splatBits(signBit)), splat(1)), x)
	})
	// Unlike the square root, the power is positive at -0 and at -Inf.
	unaryLoop("halfPowerFloat32", 4, func(x Register) Register {
		return choose(compare(x, equal, splat(math.Inf(-1))), splat(math.Inf(1)), abs(converted(VSQRTPS, x)))
	})
	floatComparisons("Float32", 4, compare)

	const quarterTurn = 0.5
	angleLoop("sinFloat32", func(x Register) Register { return sine(x, 0) })
	angleLoop("cosFloat32", func(x Register) Register { return sine(x, quarterTurn) })
	angleLoop("tanFloat32", func(x Register) Register { return apply(VDIVPD, sine(x, 0), sine(x, quarterTurn)) })
	elementLoop("atanFloat32", doubleLanes, []int{4, 4}, func(s loopStep) { s.storeNarrowed(arctangent(converted(VCVTPS2PD, s.address(loopA)))) })
	elementLoop("powFloat32", doubleLanes, []int{4, 4, 8}, power)
}

// The rest computes in float64, by Taylor series that are within 1e-11, so that nearly all results are correctly rounded.

// series sums so many powers of x, from the 0th on.
func series(x Register, terms int, coefficient func(power int) float64) Register {
	sum := converted(VMOVUPS, splatDouble(coefficient(terms-1)))
	for i := terms - 2; i >= 0; i-- {
		VFMADD213PD(splatDouble(coefficient(i)), x, sum)
	}
	return sum
}

func factorial(n int) float64 {
	product := 1.0
	for i := range n {
		product *= float64(i + 1)
	}
	return product
}

func angleLoop(name string, f func(Register) Register) {
	const largestAngle = 1 << 24
	elementLoop(name, doubleLanes, []int{4, 4}, func(s loopStep) {
		x := converted(VCVTPS2PD, s.address(loopA))
		tooLarge := compareDoubles(converted(VMOVUPS, splatDouble(largestAngle)), less, bitAnd(x, splatQuad(math.MaxInt64)))
		s.giveUpIf(tooLarge, tooLarge)
		s.storeNarrowed(f(x))
	})
}

// sine is sin(x + phase*π).
func sine(x Register, phase float64) Register {
	const piHigh = 0x1.921fb54442d18p1
	halfTurns := series(x, 2, func(power int) float64 { return []float64{phase, 1 / math.Pi}[power] })
	whole := apply(VADDPD, halfTurns, splatDouble(doubleRounder))
	turned := apply(VSUBPD, whole, splatDouble(doubleRounder))
	if phase != 0 {
		turned = apply(VSUBPD, turned, splatDouble(phase))
	}
	r := converted(VMOVAPS, x)
	VFNMADD231PD(splatDouble(piHigh), turned, r)
	VFNMADD231PD(splatDouble(math.Pi-piHigh), turned, r)
	ratio := series(apply(VMULPD, r, r), 8, func(power int) float64 { return float64(1-power%2*2) / factorial(2*power+1) })
	return bitXor(apply(VMULPD, r, ratio), apply(VPSLLQ, whole, U8(63)))
}

// arctangent measures the angle from the nearest of 0, π/4 and π/2.
func arctangent(x Register) Register {
	magnitude, one := bitAnd(x, splatQuad(math.MaxInt64)), converted(VMOVUPS, splatDouble(1))
	isFlat := compareDoubles(magnitude, less, splatDouble(math.Sqrt2-1))
	isNotSteep := compareDoubles(magnitude, less, splatDouble(math.Sqrt2+1))
	bySlope := func(flat, middle Op, steep Register) Register {
		return chooseQuads(isFlat, flat, chooseQuads(isNotSteep, middle, steep))
	}
	rise := bySlope(magnitude, apply(VSUBPD, magnitude, one), converted(VMOVUPS, splatDouble(-1)))
	run := bySlope(one, apply(VADDPD, magnitude, one), magnitude)
	angle := bySlope(zeros(), splatDouble(math.Pi/4), converted(VMOVUPS, splatDouble(math.Pi/2)))
	t := apply(VDIVPD, rise, run)
	ratio := series(apply(VMULPD, t, t), 13, func(power int) float64 { return float64(1-power%2*2) / float64(2*power+1) })
	VFMADD231PD(t, ratio, angle)
	return bitOr(angle, bitXor(x, magnitude))
}

// power gives up on a base that is negative or not finite, and where the product with its logarithm is NaN.
func power(s loopStep) {
	const farOutOfRange = 300
	x := converted(VCVTPS2PD, s.address(loopA))
	z := apply(VMULPD, binaryLogarithm(x), s.address(loopB))
	notFinite := compareDoubles(converted(VMOVUPS, splatDouble(math.MaxFloat32)), lessOrUnordered, x)
	s.giveUpIf(bitOr(bitOr(notFinite, x), compareDoubles(z, unordered, z)), splatQuad(1<<63))
	z = apply(VMINPD, apply(VMAXPD, z, splatDouble(-farOutOfRange)), splatDouble(farOutOfRange))
	whole := apply(VADDPD, z, splatDouble(doubleRounder))
	fraction := apply(VSUBPD, z, apply(VSUBPD, whole, splatDouble(doubleRounder)))
	scale := 1.0
	var coefficients [10]float64
	for i := range coefficients {
		coefficients[i] = scale / factorial(i)
		scale *= math.Ln2
	}
	y := series(fraction, len(coefficients), func(power int) float64 { return coefficients[power] })
	s.storeNarrowed(apply(VPADDQ, y, apply(VPSLLQ, whole, U8(52))))
}

// binaryLogarithm takes zero or a normal number, as m * 2^e with m between 1/√2 and √2.
func binaryLogarithm(x Register) Register {
	const bias, fractionBits = 1023, 52
	lowest := math.Float64bits(math.Sqrt2 / 2)
	shifted := apply(VPADDQ, x, splatQuad(math.Float64bits(1)-lowest))
	m := apply(VPADDQ, bitAnd(shifted, splatQuad(1<<fractionBits-1)), splatQuad(lowest))
	e := apply(VSUBPD, bitOr(apply(VPSRLQ, shifted, U8(fractionBits)), splatDouble(doubleRounder)), splatDouble(doubleRounder+bias))
	// The logarithm of m is twice the inverse hyperbolic tangent of t.
	t := apply(VDIVPD, apply(VSUBPD, m, splatDouble(1)), apply(VADDPD, m, splatDouble(1)))
	VFMADD231PD(t, series(apply(VMULPD, t, t), 7, func(power int) float64 { return 2 * math.Log2E / float64(2*power+1) }), e)
	return chooseQuads(compareDoubles(x, equal, zeros()), splatDouble(math.Inf(-1)), e)
}
