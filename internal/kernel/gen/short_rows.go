package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// shortRows emits the kernels that take many rows of n elements. Their strides are in bytes.
func shortRows() {
	rowSums("sumRows", func(d, total Register) { VADDPS(d, total, total) })
	rowSums("sumSquaresOfRows", func(d, total Register) { VFMADD231PS(d, d, total) })
	normalizeRows()
}

// nextBroadcast reads a float into every lane, and moves the pointer past it.
func nextBroadcast(pointer Register) Register {
	x := converted(VBROADCASTSS, at(pointer))
	ADDQ(U8(4), pointer)
	return x
}

func rowSums(name string, fold func(d, total Register)) {
	function(name, "func(totals, centers, x *float32, n, rows, stride int)")
	totals, centers, x, stride := integer("totals"), integer("centers"), integer("x"), integer("stride")
	repeat(GP64(), integer("rows"), func() {
		center := nextBroadcast(centers)
		total := sweepToTotal(4, 0, add, func(c cursor, total Register) { fold(c.orElse(sub(c.load(x), center), 0), total) })
		VMOVSS(total.(Vec).AsX(), at(totals))
		ADDQ(U8(4), totals)
		ADDQ(stride, x)
	})
	leave()
}

func normalizeRows() {
	function("normalizeRows", "func(dst, src, scale, bias, centers, factors *float32, n, rows, dstStride, srcStride int)")
	dst, src, scale, bias := integer("dst"), integer("src"), integer("scale"), integer("bias")
	centers, factors := integer("centers"), integer("factors")
	eachRow := func(finish func(c cursor, y Register) Register) {
		repeat(GP64(), integer("rows"), func() {
			center := nextBroadcast(centers)
			factor := nextBroadcast(factors)
			sweep(2, func(c cursor) {
				standard := mul(sub(c.load(src), center), factor)
				c.store(finish(c, mul(standard, c.load(scale))), dst)
			})
			ADDQ(integer("dstStride"), dst)
			ADDQ(integer("srcStride"), src)
		})
		leave()
	}
	TESTQ(bias, bias)
	unless(JE, func() { eachRow(func(c cursor, y Register) Register { return add(y, c.load(bias)) }) })
	eachRow(func(_ cursor, y Register) Register { return y })
}
