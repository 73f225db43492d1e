package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	finishField = fieldOf("finishArgs")

	firstColumn, columnsLeft, rowOfSums, rowOut = R8, R9, RSI, RDI
)

func finishers() {
	subtractZeros()
	scaleSums()
	requantizeSums()
}

// eachStrip loops over strips of so many columns, and sets the pointers to their first row.
func eachStrip(columns, outBytes int, body func()) {
	XORQ(firstColumn, firstColumn)
	MOVQ(finishField("columns"), columnsLeft)
	top := here("strip")
	MOVQ(finishField("sums"), rowOfSums)
	LEAQ(at(rowOfSums).Idx(firstColumn, 4), rowOfSums)
	MOVQ(finishField("out"), rowOut)
	LEAQ(at(rowOut).Idx(firstColumn, uint8(outBytes)), rowOut)
	body()
	ADDQ(U8(columns), firstColumn)
	SUBQ(U8(columns), columnsLeft)
	JG(top)
}

func eachRowOfSums(body func()) {
	repeat(RCX, finishField("rows"), func() {
		body()
		ADDQ(U32(sumRowBytes), rowOfSums)
		ADDQ(finishField("outStride"), rowOut)
	})
}

// ofStrip addresses a vector of the strip in an array that has an entry for each column.
func ofStrip(name string, v int) Mem {
	return finishField(name).Idx(firstColumn, 4).Offset(v * vectorBytes)
}

// floatSums converts a vector of the row's sums.
func floatSums(v int, start Op, x Register) {
	VMOVUPS(at(rowOfSums).Offset(v*vectorBytes), x)
	VPADDD(start, x, x)
	VCVTDQ2PS(x, x)
}

func subtractZeros() {
	function("subtractZeros", "func(p *finishArgs)")
	Load(Param("p"), block)
	rowSum, x, product := vec(0), vec(1), vec(2)
	eachStrip(2*lanes, 4, func() {
		MOVQ(finishField("rowSums"), RBX)
		eachRowOfSums(func() {
			VPBROADCASTD(at(RBX), rowSum)
			for v := range 2 {
				sums := at(rowOfSums).Offset(v * vectorBytes)
				VPMULLD(ofStrip("zero", v), rowSum, product)
				VMOVUPS(sums, x)
				VPSUBD(product, x, x)
				VMOVUPS(x, sums)
			}
			ADDQ(U8(4), RBX)
		})
	})
	leave()
}

func scaleSums() {
	function("scaleSums", "func(p *finishArgs)")
	Load(Param("p"), block)
	x, addend, residual := vec(0), vec(1), RDX
	scale := func(v int, mask Register) {
		floatSums(v, ofStrip("start", v), x)
		VMULPS(ofStrip("scale", v), x, x)
		VADDPS(ofStrip("bias", v), x, x)
		CMPQ(finishField("residual"), U8(0))
		unless(JE, func() { VADDPS(operand(at(residual).Idx(firstColumn, 4).Offset(v*vectorBytes), mask, addend), x, x) })
		store(x, mask, at(rowOut).Offset(v*vectorBytes))
	}
	rows := func(vectors int, mask Register) {
		MOVQ(finishField("residual"), residual)
		eachRowOfSums(func() {
			for v := range vectors {
				scale(v, mask)
			}
			ADDQ(finishField("residualStride"), residual)
		})
	}
	done := newLabel("done")
	eachStrip(lanes, 4, func() {
		CMPQ(columnsLeft, U8(sumRowBytes/4))
		unless(JL, func() {
			rows(sumRowBytes/vectorBytes, nil)
			JMP(done)
		})
		mask := newMask()
		MOVQ(U32(lanes), RBX)
		CMPQ(columnsLeft, RBX)
		CMOVQLT(columnsLeft, RBX)
		loadMask(mask, RBX, RCX)
		rows(1, mask)
	})
	place(done)
	leave()
}

func requantizeSums() {
	function("requantizeSums", "func(p *finishArgs)")
	Load(Param("p"), block)
	e, x, scales := newEncoder(11), vecs(0, 4), vecs(4, 4)
	rows := func(vectors int, store func(codes Register)) {
		eachRowOfSums(func() {
			for v := range vectors {
				floatSums(v, ofStrip("start", v), x[v])
				VFMADD213PS(ofStrip("bias", v), scales[v], x[v])
			}
			store(e.encode(x[:vectors]))
		})
	}
	done := newLabel("done")
	eachStrip(vectorBytes, 1, func() {
		for v, scale := range scales {
			VMOVUPS(ofStrip("scale", v), scale)
		}
		CMPQ(columnsLeft, U8(vectorBytes/2))
		unless(JG, func() {
			rows(2, storeSomeCodes)
			JMP(done)
		})
		CMPQ(columnsLeft, U8(vectorBytes))
		unless(JGE, func() {
			rows(4, storeSomeCodes)
			JMP(done)
		})
		rows(4, func(codes Register) { VMOVUPS(codes, at(rowOut)) })
	})
	place(done)
	leave()
}

// storeSomeCodes stores columnsLeft bytes of the first register, which are less than all.
func storeSomeCodes(codes Register) {
	if wide() {
		MOVQ(I32(-1), RBX)
		BZHIQ(columnsLeft, RBX, RBX)
		KMOVQ(RBX, K1)
		VMOVDQU8(codes, K1, at(rowOut))
		return
	}
	stores := map[int]func(){
		16: func() { VMOVDQU(X0, at(RBX)) },
		8:  func() { VMOVQ(X0, at(RBX)) },
		4:  func() { VMOVD(X0, at(RBX)) },
		2:  func() { VPEXTRW(U8(0), X0, at(RBX)) },
		1:  func() { VPEXTRB(U8(0), X0, at(RBX)) },
	}
	stored := newLabel("stored")
	MOVQ(rowOut, RBX)
	for bytes := 16; bytes > 0; bytes /= 2 {
		TESTQ(U32(bytes), columnsLeft)
		unless(JE, func() {
			stores[bytes]()
			TESTQ(U32(bytes-1), columnsLeft)
			JE(stored)
			ADDQ(U8(bytes), RBX)
			if bytes == 16 {
				VEXTRACTI128(U8(1), codes, X0)
			} else {
				VPSRLDQ(U8(bytes), X0, X0)
			}
		})
	}
	place(stored)
}
