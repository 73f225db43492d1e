package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// broadcastBits fills a register with a word.
func broadcastBits(word uint32, to Register) {
	VBROADCASTSS(table(fmt.Sprintf("splat%08x", word), word), to)
}

// An encoder turns floats into codes as a codeArgs says. It takes five registers.
type encoder struct{ high, zero, low, flip, order Register }

func newEncoder(first int) encoder {
	field, e := fieldOf("codeArgs"), encoder{vec(first), vec(first + 1), vec(first + 2), vec(first + 3), vec(first + 4)}
	VBROADCASTSS(field("high"), e.high)
	VPBROADCASTW(field("zero"), e.zero)
	VPBROADCASTB(field("low"), e.low)
	VPBROADCASTB(field("flip"), e.flip)
	VMOVUPS(packedOrder(), e.order)
	return e
}

// packedOrder returns the permutation that follows packing.
func packedOrder() Mem {
	name := fmt.Sprint("packedOrder", lanes)
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for word := range lanes {
			DATA(4*word, U32(word%(lanes/4)*4+word/(lanes/4)))
		}
	}
	return tables[name]
}

// encode leaves the codes of up to four vectors in the first, which it returns.
func (e encoder) encode(x []Register) Register {
	codes := e.pack(x)
	VPERMD(codes, e.order, codes)
	return codes
}

// pack is encode, but leaves a word of every vector in each 16 bytes.
func (e encoder) pack(x []Register) Register {
	last := len(x) - 1
	for _, v := range x {
		VMINPS(v, e.high, v) // keeps NaN, which converts to the least integer
		VCVTPS2DQ(v, v)
	}
	for i := 0; i < len(x); i += 2 {
		VPACKSSDW(x[min(i+1, last)], x[i], x[i])
		VPADDSW(e.zero, x[i], x[i])
	}
	codes := x[0]
	VPACKUSWB(x[last&^1], codes, codes)
	VPMAXUB(e.low, codes, codes)
	VXORPS(e.flip, codes, codes)
	return codes
}

// eachVectorOfCodes loops over the parameter n, and passes the index of a vector of bytes.
func eachVectorOfCodes(body func(index Register)) {
	n := Load(Param("n"), RCX)
	XORQ(RBX, RBX)
	top := here("codes")
	body(RBX)
	ADDQ(U8(vectorBytes), RBX)
	CMPQ(RBX, n)
	JL(top)
}

// codePairTerms holds the fields of a codePairArgs.
type codePairTerms struct{ a, b, scale, offset Register }

// combineCodes emits an operator on two tensors, given what combines a vector of each, as floats, into the second.
func combineCodes(name string, combine func(terms codePairTerms, a, b Register)) {
	function(name, "func(p *codePairArgs, dst, a, b *byte, n int)")
	Load(Param("p"), block)
	dst, a, b := Load(Param("dst"), RDI), Load(Param("a"), RSI), Load(Param("b"), RDX)
	field, e, x := fieldOf("codePairArgs"), newEncoder(11), vecs(0, 4)
	left, flip, terms := vec(4), vec(5), codePairTerms{vec(6), vec(7), vec(8), vec(9)}
	VBROADCASTSS(fieldOf("codeArgs")("flip"), flip)
	VBROADCASTSS(field("aTerm"), terms.a)
	VBROADCASTSS(field("bTerm"), terms.b)
	VBROADCASTSS(field("scale"), terms.scale)
	VBROADCASTSS(field("offset"), terms.offset)
	eachVectorOfCodes(func(index Register) {
		for v, right := range x {
			decode := func(codes, to Register) {
				VPMOVZXBD(at(codes).Idx(index, 1).Offset(v*lanes), to)
				VXORPS(flip, to, to)
				VCVTDQ2PS(to, to)
			}
			decode(a, left)
			decode(b, right)
			combine(terms, left, right)
		}
		VMOVUPS(e.encode(x), at(dst).Idx(index, 1))
	})
	leave()
}

func addCodes() {
	combineCodes("addCodes", func(terms codePairTerms, a, b Register) {
		VFMADD213PS(terms.offset, terms.b, b)
		VFMADD231PS(a, terms.a, b)
	})
}

func multiplyCodes() {
	combineCodes("multiplyCodes", func(terms codePairTerms, a, b Register) {
		VSUBPS(terms.a, a, a)
		VSUBPS(terms.b, b, b)
		VMULPS(a, b, b)
		VMULPS(terms.scale, b, b)
		VADDPS(terms.offset, b, b)
	})
}

func quantizeFloats() {
	function("quantizeFloats", "func(p *codeArgs, dst *byte, src *float32, n int, scale float32)")
	Load(Param("p"), block)
	dst, src := Load(Param("dst"), RDI), Load(Param("src"), RSI)
	scale, x := vec(4), vecs(0, 4)
	VBROADCASTSS(Load(Param("scale"), X0), scale)
	e := newEncoder(11)
	eachVectorOfCodes(func(index Register) {
		for v, quotient := range x {
			VMOVUPS(at(src).Idx(index, 4).Offset(v*vectorBytes), quotient)
			VDIVPS(scale, quotient, quotient)
		}
		VMOVUPS(e.encode(x), at(dst).Idx(index, 1))
	})
	leave()
}

func flipBytes() {
	function("flipBytes", "func(dst, src *byte, n int, flip uint32)")
	loadFlip()
	VPBROADCASTB(X15, Y15)
	dst, src := Load(Param("dst"), RDI), Load(Param("src"), RSI)
	eachVectorOfCodes(func(index Register) {
		VPXOR(at(src).Idx(index, 1), Y15, Y0)
		VMOVDQU(Y0, at(dst).Idx(index, 1))
	})
	leave()
}

// lookUpCodes shuffles each 16 entries of the table. VPSHUFB gives zero for a negative index, so a code
// meets the rows of its half of the table up to its own. They are stored as differences, which cancel.
func lookUpCodes() {
	const halfRows = 8
	framedFunction("lookUpCodes", "func(dst, src, table *byte, n int)")
	dst, src, entries := Load(Param("dst"), RDI), Load(Param("src"), RSI), Load(Param("table"), RDX)
	code, row, sixteen, sign, result := vec(0), vec(1), vec(2), vec(3), vec(4)
	// AVX-512 has registers for the differences, and AVX2 keeps them in memory.
	differences, broadcastRow := make([]Op, 2*halfRows), func(from, to Op) { VBROADCASTI32X4(from, to) }
	if !wide() {
		broadcastRow = VBROADCASTI128
	}
	for i := range differences {
		if wide() {
			differences[i] = vec(2*halfRows + i)
		} else {
			differences[i] = AllocLocal(vectorBytes)
		}
		broadcastRow(at(entries).Offset(16*i), row)
		if i%halfRows > 0 {
			broadcastRow(at(entries).Offset(16*(i-1)), code)
			VXORPS(code, row, row)
		}
		VMOVUPS(row, differences[i])
	}
	broadcastBits(0x10101010, sixteen)
	broadcastBits(0x80808080, sign)
	eachVectorOfCodes(func(index Register) {
		VXORPS(result, result, result)
		for i, difference := range differences {
			switch i {
			case 0:
				VMOVUPS(at(src).Idx(index, 1), code)
			case halfRows:
				VXORPS(at(src).Idx(index, 1), sign, code)
			default:
				VPSUBSB(sixteen, code, code)
			}
			VMOVUPS(difference, row)
			VPSHUFB(code, row, row)
			VXORPS(row, result, result)
		}
		VMOVUPS(result, at(dst).Idx(index, 1))
	})
	leave()
}
