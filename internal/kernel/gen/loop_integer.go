package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// integerComparisons takes the instructions for one size of lane.
func integerComparisons(typeName string, size int, equal, greater func(...Op)) {
	comparisonLoop("equal"+typeName, size, false, byInstruction(equal))
	comparisonLoop("notEqual"+typeName, size, true, byInstruction(equal))
	comparisonLoop("less"+typeName, size, false, reversed(byInstruction(greater)))
	comparisonLoop("lessOrEqual"+typeName, size, true, byInstruction(greater))
}

func byteLoops() {
	predicateLoop("notBool", []int{1}, false, func(s loopStep) Register { return apply(VPCMPEQB, zeros(), s.address(loopA)) })
	unaryLoop("notInt8", 1, func(x Register) Register { return bitXor(x, splatBits(math.MaxUint32)) })
	for _, op := range []struct {
		name        string
		instruction func(...Op)
	}{
		{"andInt8", VANDPS}, {"orInt8", VORPS}, {"xorInt8", VXORPS}, {"addInt8", VPADDB}, {"subInt8", VPSUBB},
		{"maxInt8", VPMAXSB}, {"minInt8", VPMINSB}, {"maxUint8", VPMAXUB}, {"minUint8", VPMINUB},
	} {
		binaryLoop(op.name, 1, byInstruction(op.instruction))
	}
	integerComparisons("Int8", 1, VPCMPEQB, VPCMPGTB)
	atMost := func(a, b Register) Register { return apply(VPCMPEQB, a, apply(VPMINUB, a, b)) }
	comparisonLoop("lessUint8", 1, true, reversed(atMost))
	comparisonLoop("lessOrEqualUint8", 1, false, atMost)
}

func int32Loops() {
	unaryLoop("absInt32", 4, func(x Register) Register { return converted(VPABSD, x) })
	unaryLoop("negInt32", 4, func(x Register) Register { return apply(VPSUBD, zeros(), x) })
	binaryLoop("addInt32", 4, byInstruction(VPADDD))
	binaryLoop("subInt32", 4, byInstruction(VPSUBD))
	binaryLoop("mulInt32", 4, byInstruction(VPMULLD))
	binaryLoop("maxInt32", 4, byInstruction(VPMAXSD))
	binaryLoop("minInt32", 4, byInstruction(VPMINSD))
	integerComparisons("Int32", 4, VPCMPEQD, VPCMPGTD)
	divisions("Int32", 4,
		func(s loopStep, array int) Register { return converted(VCVTDQ2PD, s.address(array)) },
		func(x Register) Register { return halved(VCVTTPD2DQY, x) })
}

func int64Loops() {
	larger := func(a, b, yes, no Register) Register { return chooseQuads(apply(VPCMPGTQ, a, b), yes, no) }
	negated := func(x Register) Register { return apply(VPSUBQ, zeros(), x) }
	unaryLoop("absInt64", 8, func(x Register) Register { return chooseQuads(x, negated(x), x) })
	unaryLoop("negInt64", 8, negated)
	binaryLoop("addInt64", 8, byInstruction(VPADDQ))
	binaryLoop("subInt64", 8, byInstruction(VPSUBQ))
	binaryLoop("mulInt64", 8, func(a, b Register) Register {
		highTimes := func(a, b Register) Register { return apply(VPMULUDQ, apply(VPSRLQ, a, U8(32)), b) }
		middle := apply(VPADDQ, highTimes(a, b), highTimes(b, a))
		return apply(VPADDQ, apply(VPMULUDQ, a, b), apply(VPSLLQ, middle, U8(32)))
	})
	binaryLoop("maxInt64", 8, func(a, b Register) Register { return larger(a, b, a, b) })
	binaryLoop("minInt64", 8, func(a, b Register) Register { return larger(a, b, b, a) })
	integerComparisons("Int64", 8, VPCMPEQQ, VPCMPGTQ)
	divisions("Int64", 8, loopStep.loadInt64AsDouble, func(x Register) Register {
		return apply(VPSUBQ, apply(VADDPD, x, splatDouble(doubleRounder)), splatDouble(doubleRounder))
	})
}

// loadInt64AsDouble gives up on magnitudes from 2^50 on, so that a quotient is in range too.
func (s loopStep) loadInt64AsDouble(array int) Register {
	x := s.load(array)
	s.giveUpIf(apply(VPADDQ, x, splatQuad(1<<50)), splatQuad(1<<64-1<<51))
	return apply(VSUBPD, apply(VPADDQ, x, splatDouble(doubleRounder)), splatDouble(doubleRounder))
}

// divisions works in float64, where the quotient of integers that it holds never rounds up to a whole number.
func divisions(typeName string, size int, load func(s loopStep, array int) Register, toInteger func(Register) Register) {
	remainder := func(a, b, quotient Register) Register {
		VFNMADD231PD(quotient, b, a)
		return a
	}
	for _, op := range []struct {
		name     string
		rounding U8
		result   func(a, b, quotient Register) Register
	}{
		{"div", towardZero, func(_, _, quotient Register) Register { return quotient }},
		{"rem", towardZero, remainder},
		{"mod", downward, remainder},
	} {
		elementLoop(op.name+typeName, doubleLanes, []int{size, size, size}, func(s loopStep) {
			a, b := load(s, loopA), load(s, loopB)
			isZero := compareDoubles(b, equal, zeros())
			s.giveUpIf(isZero, isZero)
			quotient := apply(VDIVPD, a, b)
			VROUNDPD(op.rounding, quotient, quotient)
			s.store(toInteger(op.result(a, b, quotient)))
		})
	}
}

func conversionLoops() {
	for _, c := range []struct {
		name        string
		to, from    int
		instruction func(...Op)
	}{
		{"uint8ToInt32", 4, 1, VPMOVZXBD}, {"uint8ToInt64", 8, 1, VPMOVZXBQ}, {"int8ToInt32", 4, 1, VPMOVSXBD},
		{"int32ToInt64", 8, 4, VPMOVSXDQ}, {"int32ToFloat32", 4, 4, VCVTDQ2PS}, {"float32ToFloat64", 8, 4, VCVTPS2PD},
		{"int32ToFloat64", 8, 4, VCVTDQ2PD},
	} {
		unrolledLoop(c.name, []int{c.to, c.from}, func(s loopStep) Register { return converted(c.instruction, s.address(loopA)) })
	}
	nonZero := func(name string, size int, equal binaryEmitter) {
		predicateLoop(name, []int{size}, true, func(s loopStep) Register { return equal(s.load(loopA), zeros()) })
	}
	nonZero("uint8ToBool", 1, byInstruction(VPCMPEQB))
	nonZero("int32ToBool", 4, byInstruction(VPCMPEQD))
	nonZero("int64ToBool", 8, byInstruction(VPCMPEQQ))
	nonZero("float32ToBool", 4, func(a, b Register) Register { return compare(a, equal, b) })

	lowBytes := func(name string, words func(s loopStep) Register) {
		elementLoop(name, vectorBytes, []int{1, 4}, func(s loopStep) {
			s.store(s.packedBytes(VPACKUSWB, func(s loopStep) Register { return bitAnd(words(s), splatBits(0xff)) }))
		})
	}
	lowBytes("int32ToInt8", func(s loopStep) Register { return s.load(loopA) })
	lowBytes("float32ToInt8", loopStep.loadTruncated)
	elementLoop("float32ToInt32", lanes, []int{4, 4}, func(s loopStep) { s.store(s.loadTruncated()) })
	elementLoop("float32ToInt64", lanes, []int{8, 4}, func(s loopStep) {
		x, upper := s.loadTruncated(), XMM()
		VEXTRACTI128(U8(1), x, upper)
		s.store(converted(VPMOVSXDQ, x.(Vec).AsX()))
		s.skip(doubleLanes).store(converted(VPMOVSXDQ, upper))
	})
	unrolledLoop("int64ToInt32", []int{4, 8}, func(s loopStep) Register { return lowWords(s.load(loopA), s.skip(doubleLanes).load(loopA)) })
	elementLoop("int64ToFloat64", doubleLanes, []int{8, 8}, func(s loopStep) { s.store(s.loadInt64AsDouble(loopA)) })
	elementLoop("int64ToFloat32", doubleLanes, []int{4, 8}, func(s loopStep) { s.storeNarrowed(s.loadInt64AsDouble(loopA)) })
	elementLoop("float64ToFloat32", doubleLanes, []int{4, 8}, func(s loopStep) { s.storeNarrowed(s.load(loopA)) })
}

// loadTruncated converts floats to int32, and gives up on those that are out of its range.
func (s loopStep) loadTruncated() Register {
	x := converted(VCVTTPS2DQ, s.address(loopA))
	invalid := apply(VPCMPEQD, x, splatBits(signBit))
	s.giveUpIf(invalid, invalid)
	return x
}
