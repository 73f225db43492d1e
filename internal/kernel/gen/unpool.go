package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// addAtMax finds the number of each channel's tap in one pass over the taps, and adds to it in a second.
func addAtMax() {
	const greater, unordered, tapBytes = 0x1e, 0x03, 16
	function("addAtMax", "func(sums, gradient, values *float32, taps *int, count, bytes int)")
	sums, gradient, values, taps := integer("sums"), integer("gradient"), integer("values"), integer("taps")
	count, bytes := integer("count"), integer("bytes")
	tap, left, offset := GP64(), GP64(), GP64()
	eachTap := func(body func(number Op)) {
		number := zeros()
		MOVQ(taps, tap)
		repeat(left, count, func() {
			body(number)
			VPADDD(splatBits(1), number, number)
			ADDQ(U8(tapBytes), tap)
		})
	}
	while(func() { TESTQ(bytes, bytes) }, JG, func() {
		greatest, chosen, x, wins, isNaN := newVector(), zeros(), newVector(), newVector(), newVector()
		VMOVUPS(splat(math.Inf(-1)), greatest)
		eachTap(func(number Op) {
			MOVQ(at(tap), offset)
			VMOVUPS(at(values).Idx(offset, 4), x)
			VCMPPS(U8(greater), greatest, x, wins)
			VCMPPS(U8(unordered), x, x, isNaN)
			VORPS(isNaN, wins, wins)
			VBLENDVPS(wins, x, greatest, greatest)
			VBLENDVPS(wins, number, chosen, chosen)
		})
		eachTap(func(number Op) {
			MOVQ(at(tap).Offset(8), offset)
			TESTQ(offset, offset)
			unless(JS, func() {
				VPCMPEQD(number, chosen, x)
				VANDPS(at(gradient), x, x)
				VADDPS(at(sums).Idx(offset, 4), x, x)
				VMOVUPS(x, at(sums).Idx(offset, 4))
			})
		})
		for _, pointer := range []Op{sums, gradient, values} {
			ADDQ(U8(vectorBytes), pointer)
		}
		SUBQ(U8(vectorBytes), bytes)
	})
	leave()
}
