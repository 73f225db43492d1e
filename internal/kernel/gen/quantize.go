package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// codeRun is how many elements the loops over quantised data take at a time.
const codeRun = 16

func quantized() {
	integerKernels()
	dotColumns()
	decodeColumn()
	roundBlocks()
	forEach(integerBlockTiles, avx2, avxVNNI, avx512, vnni)
	bothWidths(floatBlockTiles)
	roundFloats()
	saturate()
	floatBytes()
	widenBytes()
	rangeOf()
}

// eachRun loops over whole runs of the parameters dst and src, whose elements have the given sizes.
func eachRun(dstBytes, srcBytes int, body func(dst, src Mem)) {
	dst, src, n := Load(Param("dst"), RDI), Load(Param("src"), RSI), Load(Param("n"), RCX)
	top := here("run")
	body(at(dst), at(src))
	ADDQ(U32(dstBytes*codeRun), dst)
	ADDQ(U32(srcBytes*codeRun), src)
	SUBQ(U8(codeRun), n)
	JG(top)
}

func roundFloats() {
	const toNearestQuietly = U8(8)
	function("roundFloats", "func(dst, src *float32, n int)")
	eachRun(4, 4, func(dst, src Mem) {
		for v := range 2 {
			VROUNDPS(toNearestQuietly, src.Offset(v*vectorBytes), Y0)
			VMOVUPS(Y0, dst.Offset(v*vectorBytes))
		}
	})
	leave()
}

func saturate() {
	function("saturate", "func(dst *byte, src *float32, n int, least float32)")
	least, greatest := Y14, Y15
	VBROADCASTSS(Load(Param("least"), X0), least)
	VADDPS(splat(255), least, greatest)
	eachRun(1, 4, func(dst, src Mem) {
		for v, x := range []Register{Y0, Y1} {
			VMOVUPS(src.Offset(v*vectorBytes), x)
			VMAXPS(least, x, x) // gives its first operand for NaN
			VMINPS(greatest, x, x)
			VCVTPS2DQ(x, x)
		}
		VPACKSSDW(Y1, Y0, Y0)
		VPAND(splatBits(0x00ff00ff), Y0, Y0)
		VEXTRACTI128(U8(1), Y0, X1)
		VPACKUSWB(X1, X0, X0)
		VPSHUFD(U8(0b11_01_10_00), X0, X0) // packing works on each half apart
		VMOVDQU(X0, dst)
	})
	leave()
}

func loadFlip() { VMOVD(Load(Param("flip"), EAX), X15) }

func floatBytes() {
	function("floatBytes", "func(dst *float32, src *byte, n int, flip uint32)")
	loadFlip()
	VPBROADCASTD(X15, Y15)
	eachRun(4, 1, func(dst, src Mem) {
		for v := range 2 {
			VPMOVZXBD(src.Offset(v*lanes), Y0)
			VPXOR(Y15, Y0, Y0)
			VPSUBD(Y15, Y0, Y0)
			VCVTDQ2PS(Y0, Y0)
			VMOVUPS(Y0, dst.Offset(v*vectorBytes))
		}
	})
	leave()
}

func widenBytes() {
	function("widenBytes", "func(dst *uint16, src *byte, n int, flip uint32)")
	loadFlip()
	VPBROADCASTW(X15, Y15)
	eachRun(2, 1, func(dst, src Mem) {
		VPMOVZXBW(src, Y0)
		VPXOR(Y15, Y0, Y0)
		VMOVDQU(Y0, dst)
	})
	leave()
}

// rangeOf updates a run of least values in dst, and a run of greatest ones after it.
func rangeOf() {
	function("rangeOf", "func(dst, src *float32, n int)")
	bounds, saved := []Register{Y2, Y3, Y4, Y5}, at(Load(Param("dst"), RAX))
	for v, bound := range bounds {
		VMOVUPS(saved.Offset(v*vectorBytes), bound)
	}
	eachRun(0, 4, func(_, src Mem) {
		for v := range 2 {
			VMOVUPS(src.Offset(v*vectorBytes), Y0)
			VMINPS(bounds[v], Y0, bounds[v])
			VMAXPS(bounds[2+v], Y0, bounds[2+v])
		}
	})
	for v, bound := range bounds {
		VMOVUPS(bound, saved.Offset(v*vectorBytes))
	}
	leave()
}
