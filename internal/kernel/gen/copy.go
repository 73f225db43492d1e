package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var planeField = fieldOf("planeArgs")

// move copies a power of two of bytes, up to a vector.
func move(size int, from, to Mem) {
	instruction, temp := VMOVUPS, Register(Y0)
	binary := func(mov func(a, b Op)) func(...Op) { return func(ops ...Op) { mov(ops[0], ops[1]) } }
	switch size {
	case 1:
		instruction, temp = binary(MOVB), BL
	case 2:
		instruction, temp = binary(MOVW), BX
	case 4:
		instruction, temp = binary(MOVL), EBX
	case 8:
		instruction, temp = binary(MOVQ), RBX
	case 16:
		temp = X0
	}
	instruction(from, temp)
	instruction(temp, to)
}

// copyRuns copies runs of bytes under two loops.
func copyRuns() {
	function("copyRuns", "func(p *planeArgs)")
	Load(Param("p"), block)
	dst, src := RDI, RSI
	forEachRunLength(planeField("run"), dst, src, func(copyRun func()) {
		MOVQ(planeField("dst"), R8)
		MOVQ(planeField("src"), R9)
		MOVQ(planeField("innerDst"), R10)
		MOVQ(planeField("innerSrc"), R11)
		repeat(R12, planeField("outerSize"), func() {
			MOVQ(R8, dst)
			MOVQ(R9, src)
			repeat(RCX, planeField("innerSize"), func() {
				copyRun()
				ADDQ(R10, dst)
				ADDQ(R11, src)
			})
			ADDQ(planeField("outerDst"), R8)
			ADDQ(planeField("outerSrc"), R9)
		})
		leave()
	})
}

// forEachRunLength emits a loop, which must return, for each range of lengths of a run, and picks among
// them. A length that is no power of two is covered by moves that overlap. It uses BX, DX, R13 and R14.
func forEachRunLength(length Mem, dst, src Register, loop func(copyRun func())) {
	run, offset := RDX, R14
	moveAt := func(size int, index Register, displacement int) {
		move(size, at(src).Idx(index, 1).Offset(displacement), at(dst).Idx(index, 1).Offset(displacement))
	}
	MOVQ(length, run)
	CMPQ(run, U8(2*vectorBytes))
	unless(JLE, func() {
		LEAQ(at(run).Offset(-2*vectorBytes), R13)
		loop(func() {
			XORQ(offset, offset)
			while(func() { CMPQ(offset, R13) }, JL, func() {
				moveAt(vectorBytes, offset, 0)
				moveAt(vectorBytes, offset, vectorBytes)
				ADDQ(U8(2*vectorBytes), offset)
			})
			moveAt(vectorBytes, R13, 0)
			moveAt(vectorBytes, R13, vectorBytes)
		})
	})
	for size := vectorBytes; size > 1; size /= 2 {
		whole := func() { move(size, at(src), at(dst)) }
		CMPQ(run, U8(size))
		unless(JNE, func() { loop(whole) })
		unless(JL, func() {
			loop(func() {
				whole()
				moveAt(size, run, -size)
			})
		})
	}
	loop(func() { move(1, at(src), at(dst)) })
}

// transpose copies 4-byte elements that are adjacent in dst along the inner loop and in src
// along the outer. Both loops have at least eight steps, and their last blocks may overlap.
func transpose() {
	function("transpose", "func(p *planeArgs)")
	Load(Param("p"), block)
	dstStride, dstTriple, srcStride, srcTriple := R8, R9, R10, R11
	loadWithTriple(planeField("outerDst"), dstStride, dstTriple)
	loadWithTriple(planeField("innerSrc"), srcStride, srcTriple)
	eightRows := func(matrix string, row, column, stride, triple Register) []Mem {
		MOVQ(row, RSI)
		IMULQ(stride, RSI)
		ADDQ(planeField(matrix), RSI)
		LEAQ(at(RSI).Idx(column, 4), RSI)
		LEAQ(at(RSI).Idx(stride, 4), RDI)
		return append(rowsAt(RSI, stride, triple), rowsAt(RDI, stride, triple)...)
	}
	outer, inner := RCX, RDX
	inEights(outer, R12, planeField("outerSize"), func() {
		inEights(inner, R13, planeField("innerSize"), func() {
			src := eightRows("src", inner, outer, srcStride, srcTriple)
			columns := append(fourColumns(src, 0), fourColumns(src, vectorBytes/2)...)
			for i, row := range eightRows("dst", outer, inner, dstStride, dstTriple) {
				VMOVUPS(columns[i], row)
			}
		})
	})
	leave()
}

// inEights steps index through size by eight, pulling the last step back so that it fits.
func inEights(index, last Register, size Mem, body func()) {
	MOVQ(size, last)
	SUBQ(U8(lanes), last)
	XORQ(index, index)
	top := here("block")
	CMPQ(index, last)
	CMOVQGT(last, index)
	body()
	ADDQ(U8(lanes), index)
	CMPQ(index, size)
	JL(top)
}

// fourColumns reads four adjacent columns of eight rows.
func fourColumns(rows []Mem, offset int) []Register {
	var paired [4]Register
	for i := range paired {
		x := YMM()
		VBROADCASTF128(rows[i].Offset(offset), x)
		VINSERTF128(U8(1), rows[i+4].Offset(offset), x, x)
		paired[i] = x
	}
	var columns []Register
	for _, unpack := range []func(...Op){VUNPCKLPS, VUNPCKHPS} {
		top, bottom := apply(unpack, paired[0], paired[1]), apply(unpack, paired[2], paired[3])
		columns = append(columns, apply(VUNPCKLPD, top, bottom), apply(VUNPCKHPD, top, bottom))
	}
	return columns
}
