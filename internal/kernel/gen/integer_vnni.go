package main

import (
	"math/bits"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// With VNNI there are registers for a tile as wide as a block of sums, so it is finished without a visit to memory.
// These kernels have a finishArgs as their block, and the description of their operands in another register.

const blockVectors = sumRowBytes / 64

var operands, tileOut = RBP, R14

// operandsOf is fieldOf for the description of the operands.
func operandsOf(structName string) func(string) Mem {
	return func(name string) Mem {
		field := fieldOf(structName)(name)
		field.Base = operands
		return field
	}
}

// startBlock sets K1 to the block's columns.
func startBlock() {
	Load(Param("f"), block)
	Load(Param("p"), operands)
	MOVQ(finishField("columns"), RBX)
	loadMask(K1, RBX, RCX)
}

// A columnTerms addresses a vector of the start, the scale or the bias.
type columnTerms func(name string, v int) Mem

func termsInBlock(name string, v int) Mem { return finishField(name).Offset(v * vectorBytes) }

func (t tile) startSums(terms columnTerms) {
	for v := range t.vectors {
		VMOVUPS(terms("start", v), t.sum(0, v))
		for r := 1; r < t.rows; r++ {
			VMOVAPS(t.sum(0, v), t.sum(r, v))
		}
	}
}

// requantize stores the tile as codes, given what packs a row.
func (t tile) requantize(terms columnTerms, pack func(encoder, []Register) Register) {
	scale, bias := spare(0), spare(1)
	for v := range t.vectors {
		VMOVUPS(terms("scale", v), scale)
		VMOVUPS(terms("bias", v), bias)
		for r := range t.rows {
			VCVTDQ2PS(t.sum(r, v), t.sum(r, v))
			VFMADD213PS(bias, scale, t.sum(r, v))
		}
	}
	e := newEncoder(mostSums())
	for row := range slices.Chunk(t.sums(), t.vectors) {
		VMOVDQU8(pack(e, row), K1, at(tileOut))
		ADDQ(finishField("outStride"), tileOut)
	}
}

// dottedBlock multiplies rows of A by the one or two panels that hold a block's columns.
func dottedBlock() {
	function("dottedBlock", "func(p *integerPanelArgs, f *finishArgs)")
	startBlock()
	field, done := operandsOf("integerPanelArgs"), AllocLocal(8)
	MOVQ(field("panelStride"), nextPanel)
	MOVQ(field("b"), ahead)
	LEAQ(at(ahead).Idx(nextPanel, 2), ahead)
	MOVQ(finishField("out"), tileOut)
	CMPB(field("requantizes"), U8(0))
	unless(JNE, func() { MOVQ(finishField("sums"), tileOut) })
	for vectors := blockVectors; vectors > 0; vectors-- {
		CMPQ(finishField("columns"), U8((vectors-1)*lanes))
		unless(JLE, func() {
			eachTileOfRows(field("a"), field("rows"), done, func(rows int) { tile{rows: rows, vectors: vectors}.multiplyQuads(field) })
			leave()
		})
	}
	leave()
}

func (t tile) multiplyQuads(field func(string) Mem) {
	t.startSums(termsInBlock)
	MOVQ(field("b"), stepOfB)
	MOVQ(field("steps"), nextStep)
	endOfList(field("steps"), lastStep)
	b, a := vecs(mostSums(), t.vectors), spare(t.vectors)
	eachStep(func() {
		PREFETCHT1(at(ahead))
		ADDQ(field("prefetchStep"), ahead)
		MOVQ(at(nextStep), stepOffset)
		for v := range b {
			VMOVUPS(rowsAt(stepOfB, nextPanel, nil)[v/2].Offset(v%2*vectorBytes), b[v])
		}
		for r, row := range rowsOfA[:t.rows] {
			VBROADCASTSS(at(row).Idx(stepOffset, 1), a)
			for v := range b {
				VPDPBUSD(b[v], a, t.sum(r, v))
			}
		}
	})
	stored := newLabel("stored")
	CMPB(field("requantizes"), U8(0))
	unless(JE, func() {
		t.requantize(termsInBlock, encoder.encode)
		JMP(stored)
	})
	for v := range t.vectors {
		VMOVUPS(termsInBlock("start", v), a)
		for r := range t.rows {
			VPSUBD(a, t.sum(r, v), t.sum(r, v))
			VMOVUPS(t.sum(r, v), at(tileOut).Offset(r*sumRowBytes+v*vectorBytes))
		}
	}
	ADDQ(U32(t.rows*sumRowBytes), tileOut)
	place(stored)
}

// requantizeTaps is sumTaps and then requantizeSums. Packing undoes the order in which the channels were widened.
func requantizeTaps() {
	framedFunction("requantizeTaps", "func(p *tapsArgs, f *finishArgs)")
	startBlock()
	field, done, terms := operandsOf("tapsArgs"), AllocLocal(8), widenedTerms()
	MOVQ(finishField("out"), tileOut)
	eachTileOfRows(field("in"), field("rows"), done, func(rows int) {
		t := tile{rows: rows, vectors: blockVectors}
		t.startSums(terms)
		t.multiplyTaps(field)
		t.requantize(terms, encoder.pack)
	})
	leave()
}

// widenedTerms copies the block's terms into the order of DepthwiseWeights.
func widenedTerms() columnTerms {
	copies, x, y := map[string]Mem{}, vecs(0, 4), vecs(4, 4)
	for _, name := range []string{"start", "scale", "bias"} {
		copies[name] = AllocLocal(sumRowBytes)
		for v := range x {
			VMOVUPS(termsInBlock(name, v), x[v])
		}
		// Two rounds of dealing even and odd quarters transpose them.
		for range bits.TrailingZeros(blockVectors) {
			for v := range y {
				VSHUFF32X4([]U8{0x88, 0xdd}[v/2], x[v%2*2+1], x[v%2*2], y[v])
			}
			x, y = y, x
		}
		for v := range x {
			VMOVUPS(x[v], copies[name].Offset(v*vectorBytes))
		}
	}
	return func(name string, v int) Mem { return copies[name].Offset(v * vectorBytes) }
}

func (t tile) multiplyTaps(field func(string) Mem) {
	weights, first, pairs, x, zero := vecs(mostSums(), 4), spare(4), spare(5), spare(6), spare(7)
	secondOffset := R15
	interleaves := []func(...Op){VPUNPCKLBW, VPUNPCKHBW}
	addPair := func(second func(row Register) Op) {
		MOVQ(at(nextStep), stepOffset)
		for v := range weights {
			VMOVUPS(at(stepOfB).Offset(v*vectorBytes), weights[v])
		}
		for r, row := range rowsOfA[:t.rows] {
			VMOVUPS(at(row).Idx(stepOffset, 1), first)
			for v := range weights {
				if v%2 == 0 {
					interleaves[v/2](second(row), first, pairs)
				}
				interleaves[v%2](zero, pairs, x)
				VPDPWSSD(weights[v], x, t.sum(r, v))
			}
		}
	}
	VXORPS(zero, zero, zero)
	MOVQ(field("weights"), stepOfB)
	MOVQ(field("taps"), nextStep)
	endOfList(field("taps"), lastStep)
	SUBQ(U8(8), lastStep)
	while(func() { CMPQ(nextStep, lastStep) }, JB, func() {
		MOVQ(at(nextStep).Offset(8), secondOffset)
		addPair(func(row Register) Op { return at(row).Idx(secondOffset, 1) })
		ADDQ(field("pairStride"), stepOfB)
		ADDQ(U8(2*8), nextStep)
	})
	unless(JNE, func() { addPair(func(Register) Op { return zero }) })
}
