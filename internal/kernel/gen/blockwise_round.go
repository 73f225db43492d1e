package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The fields of a runFooter, and its size.
const (
	footerScale = 4 * iota
	footerStart
	footerNegatedSum
	footerBytes
)

// roundedOrder returns the shuffle that puts 16 integers, as packing two vectors leaves them, in the order for codes of some bits.
func roundedOrder(bits int) Mem {
	afterPacking := []int{0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15}
	order := GLOBL(fmt.Sprint("roundedOrder", bits), RODATA|NOPTR)
	for to := range codeRun {
		from := to
		if bits == 4 {
			from = to&8 | to&3<<1 | to&4>>2
		}
		DATA(to, U8(afterPacking[from]))
	}
	return order
}

// foldWords merges the eight words of a vector into each of the four of its low half.
func foldWords(merge func(...Op), whole, low, temp Register) {
	VEXTRACTI128(U8(1), whole, temp)
	merge(temp, low, low)
	for _, order := range []U8{0b01001110, 0b10110001} {
		VPSHUFD(order, low, temp)
		merge(temp, low, low)
	}
}

func roundBlocks() {
	field := fieldOf("roundBlocksArgs")
	planField := func(name string) Mem { return field("plan+runPlan_" + name) }
	dst, src, blockEnd, next, blocks, left := RDI, RSI, R8, R9, RDX, RCX
	scale, factor, magnitudes, order, limit := X5, Y6, Y13, X14, X15

	function("roundBlocks", "func(p *roundBlocksArgs)")
	Load(Param("p"), block)
	MOVQ(field("dst"), dst)
	MOVQ(field("src"), src)
	broadcastBits(1<<31-1, magnitudes)
	VMOVUPS(splat(127), limit)
	VMOVDQU(roundedOrder(8), order)
	CMPQ(field("bits"), U8(4))
	unless(JNE, func() { VMOVDQU(roundedOrder(4), order) })

	// As integers, magnitudes keep their order, and NaN is the greatest.
	findScale := func() {
		VPXOR(Y2, Y2, Y2)
		MOVQ(src, next)
		top := here("greatest")
		for v, x := range []Register{Y0, Y1} {
			VPAND(at(next).Offset(v*vectorBytes), magnitudes, x)
		}
		VPMAXUD(Y0, Y1, Y0)
		VPMAXUD(Y0, Y2, Y2)
		ADDQ(U8(2*vectorBytes), next)
		CMPQ(next, blockEnd)
		JB(top)
		foldWords(VPMAXUD, Y2, X2, X0)
		VMAXSS(splat(0x1p-120), X2, X0)
		VDIVSS(X0, limit, X0)
		VBROADCASTSS(X0, factor)
		VDIVSS(limit, X2, scale)
		VSUBSS(X2, X2, X2) // NaN for an infinity
		VADDSS(X2, scale, scale)
	}
	roundRun := func() {
		VPXOR(Y2, Y2, Y2)
		MOVQ(planField("length"), left)
		top := here("round")
		for v, x := range []Register{Y0, Y1} {
			VMULPS(at(src).Offset(v*vectorBytes), factor, x)
			VCVTPS2DQ(x, x)
			VPSUBD(x, Y2, Y2)
		}
		VPACKSSDW(Y1, Y0, Y0)
		VEXTRACTI128(U8(1), Y0, X1)
		VPACKSSWB(X1, X0, X0)
		VPSHUFB(order, X0, X0)
		VMOVDQU(X0, at(dst))
		ADDQ(U8(2*vectorBytes), src)
		ADDQ(U8(codeRun), dst)
		SUBQ(U8(codeRun), left)
		JG(top)
		foldWords(VPADDD, Y2, X2, X0)
		VMOVSS(scale, at(dst).Offset(footerScale))
		VMOVD(X2, EBX)
		MOVWLZX(BX, ECX)
		MOVL(ECX, at(dst).Offset(footerNegatedSum))
		IMULL(planField("middle"), EBX)
		ANDL(planField("startMask"), EBX)
		MOVL(EBX, at(dst).Offset(footerStart))
		ADDQ(U8(footerBytes), dst)
	}
	repeat(blocks, field("blocks"), func() {
		MOVQ(field("blockSize"), blockEnd)
		LEAQ(at(src).Idx(blockEnd, 4), blockEnd)
		findScale()
		top := here("run")
		roundRun()
		CMPQ(src, blockEnd)
		JB(top)
	})
	leave()
}
