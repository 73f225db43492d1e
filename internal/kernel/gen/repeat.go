package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// repeatRuns counts in bytes. The last store of a run overlaps the one before, or else the next run.
func repeatRuns() {
	function("repeat", "func(dst, src *byte, size, run, count, stride int)")
	dst, src, size, run, count, stride := integer("dst"), integer("src"), integer("size"), integer("run"), integer("count"), integer("stride")
	last, offset := GP64(), GP64()
	LEAQ(at(run).Offset(-vectorBytes), last)
	for power, spread := range []func(...Op){VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ} {
		runs := func(fill func(x Op)) {
			repeat(GP64(), count, func() {
				x := YMM()
				spread(at(src), x)
				fill(x)
				ADDQ(stride, src)
				ADDQ(run, dst)
			})
			leave()
		}
		CMPQ(size, U8(1<<power))
		unless(JNE, func() {
			TESTQ(last, last)
			unless(JG, func() { runs(func(x Op) { VMOVDQU(x, at(dst)) }) })
			runs(func(x Op) {
				XORQ(offset, offset)
				while(func() { CMPQ(offset, last) }, JL, func() {
					VMOVDQU(x, at(dst).Idx(offset, 1))
					ADDQ(U8(vectorBytes), offset)
				})
				VMOVDQU(x, at(dst).Idx(last, 1))
			})
		})
	}
	RET()
}
