package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// blend takes the first width bytes, at least a vector, of runs that lie stride bytes apart.
// The last vector of each may overlap the one before.
func blend() {
	const widest = 4
	function("blend", "func(dst, src *float32, first *int32, weights *float32, count, taps, width, stride int)")
	dst, src, first, weights := integer("dst"), integer("src"), integer("first"), integer("weights")
	taps, width, stride := integer("taps"), integer("width"), integer("stride")
	top, offset := GP64(), GP64()
	strip := func(vectors int) {
		sums := make([]Register, vectors)
		for slot := range sums {
			sums[slot] = zeros()
		}
		row, tap := GP64(), GP64()
		LEAQ(at(top).Idx(offset, 1), row)
		XORQ(tap, tap)
		while(func() { CMPQ(tap, taps) }, JL, func() {
			TESTL(U32(signBit-1), at(weights).Idx(tap, 4))
			unless(JE, func() {
				weight := converted(VBROADCASTSS, at(weights).Idx(tap, 4))
				for slot, sum := range sums {
					VFMADD231PS(at(row).Offset(slot*vectorBytes), weight, sum)
				}
			})
			ADDQ(stride, row)
			INCQ(tap)
		})
		for slot, sum := range sums {
			VMOVUPS(sum, at(dst).Idx(offset, 1).Offset(slot*vectorBytes))
		}
		ADDQ(U32(vectors*vectorBytes), offset)
	}
	count := integer("count")
	repeat(count, count, func() {
		MOVLQSX(at(first), top)
		IMULQ(stride, top)
		ADDQ(src, top)
		XORQ(offset, offset)
		for _, vectors := range []int{widest, 1} {
			while(func() {
				end := GP64()
				LEAQ(at(offset).Offset(vectors*vectorBytes), end)
				CMPQ(end, width)
			}, JLE, func() { strip(vectors) })
		}
		CMPQ(offset, width)
		unless(JE, func() {
			LEAQ(at(width).Offset(-vectorBytes), offset)
			strip(1)
		})
		ADDQ(stride, dst)
		ADDQ(U8(4), first)
		LEAQ(at(weights).Idx(taps, 4), weights)
	})
	leave()
}
