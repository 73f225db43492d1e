package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// This file has the frame of a kernel.Loop, and the loops that only move elements. All are AVX2 alone.

func elementLoops() {
	selections()
	byteLoops()
	int32Loops()
	int64Loops()
	float32Loops()
	float64Loops()
	conversionLoops()
}

// A loopStep is the place of some elements in the arrays of a loop.
type loopStep struct {
	index   Register
	arrays  []Register
	sizes   []int
	skipped int // elements
	exit    LabelRef
}

// The arrays of a loop.
const (
	loopResult = iota
	loopA
	loopB
	loopC
)

// elementLoop emits a loop that takes so many elements at a time, from arrays with elements of the given sizes.
func elementLoop(name string, elements int, sizes []int, body func(s loopStep)) {
	function(name, "func(dst, a, b, c *byte, n int) int")
	s := loopStep{index: GP64(), sizes: sizes, exit: newLabel("exit")}
	for _, array := range []string{"dst", "a", "b", "c"}[:len(sizes)] {
		s.arrays = append(s.arrays, integer(array))
	}
	end := integer("n")
	ANDQ(I8(-elements), end)
	XORQ(s.index, s.index)
	while(func() { CMPQ(s.index, end) }, JL, func() {
		body(s)
		ADDQ(U8(elements), s.index)
	})
	place(s.exit)
	Store(s.index, ReturnIndex(0))
	leave()
}

func (s loopStep) skip(elements int) loopStep {
	s.skipped += elements
	return s
}

func (s loopStep) address(array int) Mem {
	return at(s.arrays[array]).Idx(s.index, uint8(s.sizes[array])).Offset(s.skipped * s.sizes[array])
}

func (s loopStep) load(array int) Register { return converted(VMOVUPS, s.address(array)) }
func (s loopStep) store(x Register)        { VMOVDQU(x, s.address(loopResult)) }

// giveUpIf leaves this step and the rest to the caller if x has any of some bits. Nothing may have been stored yet.
func (s loopStep) giveUpIf(x Register, bits Op) {
	VPTEST(bits, x)
	JNE(s.exit)
}

// converted emits an instruction of one operand into a new vector.
func converted(instruction func(...Op), x Op) Register {
	result := YMM()
	instruction(x, result)
	return result
}

// halved is converted for a result of half a vector.
func halved(instruction func(...Op), x Op) Register {
	result := XMM()
	instruction(x, result)
	return result
}

func zeros() Register {
	x := YMM()
	VPXOR(x, x, x)
	return x
}

func bitAnd(a Register, b Op) Register { return apply(VANDPS, a, b) }
func bitOr(a Register, b Op) Register  { return apply(VORPS, a, b) }
func bitXor(a Register, b Op) Register { return apply(VXORPS, a, b) }

// A binaryEmitter emits a function of two vectors.
type binaryEmitter = func(a, b Register) Register

func byInstruction(instruction func(...Op)) binaryEmitter {
	return func(a, b Register) Register { return apply(instruction, a, b) }
}

func reversed(f binaryEmitter) binaryEmitter { return func(a, b Register) Register { return f(b, a) } }

// unrolledLoop takes two vectors at a time, or one of bytes.
func unrolledLoop(name string, sizes []int, f func(s loopStep) Register) {
	width := vectorBytes / sizes[loopResult]
	elements := min(2*width, vectorBytes)
	elementLoop(name, elements, sizes, func(s loopStep) {
		for first := 0; first < elements; first += width {
			s.skip(first).store(f(s.skip(first)))
		}
	})
}

func unaryLoop(name string, size int, f func(Register) Register) {
	unrolledLoop(name, []int{size, size}, func(s loopStep) Register { return f(s.load(loopA)) })
}

func binaryLoop(name string, size int, f binaryEmitter) {
	unrolledLoop(name, []int{size, size, size}, func(s loopStep) Register { return f(s.load(loopA), s.load(loopB)) })
}

// lowWords joins the low halves of the 64-bit lanes of two vectors.
func lowWords(first, second Register) Register {
	x := YMM()
	VSHUFPS(U8(0b10001000), second, first, x)
	VPERMQ(U8(0b11011000), x, x)
	return x
}

// packedBytes gathers a vector of bytes from those that f gives, whose lanes have the size of the first operand's.
// The lanes must be in the range of pack, which takes 16 bits to 8.
func (s loopStep) packedBytes(pack func(...Op), f func(s loopStep) Register) Register {
	size := s.sizes[loopA]
	if size == 1 {
		return f(s)
	}
	words := func(first int) Register {
		if size == 4 {
			return f(s.skip(first))
		}
		return lowWords(f(s.skip(first)), f(s.skip(first+4)))
	}
	halves := func(first int) Register { return apply(VPACKSSDW, words(first), words(first+8)) }
	// Packing interleaves the two halves of its vectors.
	order := converted(VPMOVZXBD, splatQuad(0x07_03_06_02_05_01_04_00))
	return apply(VPERMD, order, apply(pack, halves(0), halves(16)))
}

// predicateLoop stores a bool for each lane of the masks that f gives, or its opposite.
func predicateLoop(name string, sizes []int, opposite bool, f func(s loopStep) Register) {
	elementLoop(name, vectorBytes, append([]int{1}, sizes...), func(s loopStep) {
		keep := VANDPS
		if opposite {
			keep = VANDNPS
		}
		s.store(apply(keep, s.packedBytes(VPACKSSWB, f), splatBits(0x01010101)))
	})
}

func comparisonLoop(name string, size int, opposite bool, f binaryEmitter) {
	predicateLoop(name, []int{size, size}, opposite, func(s loopStep) Register { return f(s.load(loopA), s.load(loopB)) })
}

func selections() {
	for _, where := range []struct {
		name         string
		size         int
		widen, equal func(...Op)
	}{
		{"where1", 1, VMOVUPS, VPCMPEQB}, {"where2", 2, VPMOVZXBW, VPCMPEQW}, {"where4", 4, VPMOVZXBD, VPCMPEQD}, {"where8", 8, VPMOVZXBQ, VPCMPEQQ},
	} {
		unrolledLoop(where.name, []int{where.size, 1, where.size, where.size}, func(s loopStep) Register {
			isFalse, x := apply(where.equal, converted(where.widen, s.address(loopA)), zeros()), s.load(loopB)
			VPBLENDVB(isFalse, s.address(loopC), x, x)
			return x
		})
	}
}
