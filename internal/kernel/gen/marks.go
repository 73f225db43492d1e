package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// markOutside writes a byte of marks for each vector. It is bound by memory, so it has one width.
func markOutside() {
	const greaterOrUnordered = U8(0x16)
	function("markOutside", "func(marks *uint64, x *float32, n int, low, high float32)")
	marks, x, left := integer("marks"), integer("x"), integer("n")
	low, high := broadcast("low"), broadcast("high")
	top := here("vector")
	elements, signs := newVector(), GP32()
	load(at(x), nil, elements)
	VMOVMSKPS(apply(VORPS, compare(elements, lessOrUnordered, low), compare(elements, greaterOrUnordered, high)), signs)
	MOVB(signs.As8(), at(marks))
	ADDQ(U8(vectorBytes), x)
	INCQ(marks)
	SUBQ(U8(lanes), left)
	JG(top)
	leave()
}
