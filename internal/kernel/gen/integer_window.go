package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	tapsField = fieldOf("tapsArgs")

	windowStart, nextTap, endOfTaps = RSI, RDX, R10
)

// eachWindow points windowStart at each window, and endOfTaps beyond the list of taps.
func eachWindow(body func()) {
	endOfList(tapsField("taps"), endOfTaps)
	MOVQ(tapsField("rows"), R8)
	repeat(R9, tapsField("rows").Offset(sliceLength), func() {
		MOVQ(at(R8), windowStart)
		ADDQ(tapsField("in"), windowStart)
		body()
		ADDQ(U8(8), R8)
	})
}

// tapAt addresses the codes of a tap, so many after the next.
func tapAt(k int) Mem {
	MOVQ(at(nextTap).Offset(8*k), RBX)
	return at(windowStart).Idx(RBX, 1)
}

// sumTaps sums a vector of channels. It interleaves the codes of two taps, which VPMADDWD multiplies and adds.
func sumTaps() {
	function("sumTaps", "func(p *tapsArgs)")
	Load(Param("p"), block)
	sums, first, second, pairs, x, zero := vecs(0, 4), vec(4), vec(5), vec(6), vec(7), vec(8)
	weights, lastTap, out := RCX, R11, RDI
	interleaves := []func(...Op){VPUNPCKLBW, VPUNPCKHBW}
	addPair := func(second Register) {
		for v, sum := range sums {
			if v%2 == 0 {
				interleaves[v/2](second, first, pairs)
			}
			interleaves[v%2](zero, pairs, x)
			VPMADDWD(at(weights).Offset(v*vectorBytes), x, x)
			VPADDD(x, sum, sum)
		}
	}
	VXORPS(zero, zero, zero)
	MOVQ(tapsField("sums"), out)
	eachWindow(func() {
		for _, sum := range sums {
			VXORPS(sum, sum, sum)
		}
		MOVQ(tapsField("taps"), nextTap)
		MOVQ(tapsField("weights"), weights)
		LEAQ(at(endOfTaps).Offset(-8), lastTap)
		while(func() { CMPQ(nextTap, lastTap) }, JB, func() {
			VMOVUPS(tapAt(0), first)
			VMOVUPS(tapAt(1), second)
			addPair(second)
			ADDQ(tapsField("pairStride"), weights)
			ADDQ(U8(2*8), nextTap)
		})
		unless(JNE, func() {
			VMOVUPS(tapAt(0), first)
			addPair(zero)
		})
		storeInterleaved(sums, x, out)
		ADDQ(U32(sumRowBytes), out)
	})
	leave()
}

// storeInterleaved stores the first 16 bytes of each of four vectors, then the second, and so on.
func storeInterleaved(vectors []Register, temp, out Register) {
	if wide() {
		for i := range 16 {
			VEXTRACTI32X4(U8(i/4), vectors[i%4], at(out).Offset(16*i))
		}
		return
	}
	for i, halves := range []U8{0x20, 0x20, 0x31, 0x31} {
		VPERM2I128(halves, vectors[i%2*2+1], vectors[i%2*2], temp)
		VMOVUPS(temp, at(out).Offset(i*vectorBytes))
	}
}

func maxTaps() {
	function("maxTaps", "func(p *tapsArgs)")
	Load(Param("p"), block)
	largest, flip, channel, out := Y0, Y1, RCX, RDI
	VPBROADCASTB(tapsField("flip"), flip)
	MOVQ(tapsField("out"), out)
	eachWindow(func() {
		XORQ(channel, channel)
		channels := here("channels")
		VPXOR(largest, largest, largest)
		MOVQ(tapsField("taps"), nextTap)
		taps := here("taps")
		VPMAXUB(tapAt(0), largest, largest)
		ADDQ(U8(8), nextTap)
		CMPQ(nextTap, endOfTaps)
		JB(taps)
		VPXOR(flip, largest, largest)
		VMOVDQU(largest, at(out).Idx(channel, 1))
		ADDQ(U8(vectorBytes), windowStart)
		ADDQ(U8(vectorBytes), channel)
		CMPQ(channel, tapsField("channels"))
		JL(channels)
		ADDQ(tapsField("channels"), out)
	})
	leave()
}

// sumWindows adds up all the bytes of each window, which are unsigned.
func sumWindows() {
	function("sumWindows", "func(p *tapsArgs)")
	Load(Param("p"), block)
	sum, x, zero, left, out := Y0, Y1, Y2, RCX, RDI
	add := func() {
		VPSADBW(zero, x, x)
		VPADDD(x, sum, sum)
	}
	take := func(bytes int, load func()) {
		while(func() { CMPQ(left, U8(bytes)) }, JGE, func() {
			load()
			add()
			ADDQ(U8(bytes), RBX)
			SUBQ(U8(bytes), left)
		})
	}
	VPXOR(zero, zero, zero)
	VMOVD(tapsField("lastQuad"), X3)
	MOVQ(tapsField("sums"), out)
	eachWindow(func() {
		VPXOR(sum, sum, sum)
		MOVQ(tapsField("taps"), nextTap)
		taps := here("taps")
		codes := tapAt(0)
		MOVQ(tapsField("channels"), left)
		take(vectorBytes, func() { VMOVDQU(codes, x) })
		take(4, func() { VMOVD(codes, X1) })
		TESTQ(left, left)
		unless(JE, func() {
			VMOVD(codes, X1)
			VPAND(X3, X1, X1)
			add()
		})
		ADDQ(U8(8), nextTap)
		CMPQ(nextTap, endOfTaps)
		JB(taps)
		VEXTRACTI128(U8(1), sum, X1)
		VPADDD(X1, X0, X0)
		VPSRLDQ(U8(8), X0, X1)
		VPADDD(X1, X0, X0)
		VMOVD(X0, at(out))
		ADDQ(U8(4), out)
	})
	leave()
}
