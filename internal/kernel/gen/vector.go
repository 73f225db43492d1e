package main

import (
	"log"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// cursor is one vector's place in a sweep over arrays of floats.
type cursor struct {
	index Register
	slot  int      // which vector of an unrolled step
	mask  Register // nil but for the last, partial vector
}

func (c cursor) address(array Register) Mem {
	return at(array).Idx(c.index, 4).Offset(c.slot * vectorBytes)
}

func (c cursor) load(array Register) Register {
	x := newVector()
	load(c.address(array), c.mask, x)
	return x
}

func (c cursor) store(x, array Register) { store(x, c.mask, c.address(array)) }

// orElse replaces the lanes past the end of the arrays.
func (c cursor) orElse(x Register, filler float64) Register {
	if c.mask == nil {
		return x
	}
	return choose(c.mask, x, constant(filler))
}

// sweep runs body over as many elements as the parameter n says.
func sweep(unroll int, body func(cursor)) {
	index, left := GP64(), integer("n")
	XORQ(index, index)
	steps := func(vectors int) {
		while(func() { CMPQ(left, U8(vectors*lanes)) }, JGE, func() {
			for slot := range vectors {
				body(cursor{index, slot, nil})
			}
			ADDQ(U8(vectors*lanes), index)
			SUBQ(U8(vectors*lanes), left)
		})
	}
	if unroll > 1 {
		steps(unroll)
	}
	steps(1)
	TESTQ(left, left)
	unless(JE, func() {
		mask := newMask()
		loadMask(mask, left, GP64())
		body(cursor{index, 0, mask})
	})
}

// integer loads a parameter that is an int or a pointer.
func integer(name string) Register { return Load(Param(name), GP64()) }

func broadcast(name string) Register {
	parameter, err := Param(name).Resolve()
	if err != nil {
		log.Fatal(err)
	}
	x := newVector()
	VBROADCASTSS(parameter.Addr, x)
	return x
}

func unaries() {
	for _, op := range []struct {
		name string
		f    func(Register) Register
	}{
		{"exp", exp}, {"log", logarithm}, {"sqrt", squareRoot}, {"erf", erf}, {"tanh", tanh}, {"sigmoid", sigmoid},
		{"silu", silu}, {"gelu", gelu}, {"geluTanh", geluTanh}, {"hardSwish", hardSwish},
	} {
		function(op.name, "func(dst, src *float32, n int)")
		mapVectors(1, op.f)
	}
	function("clip", "func(dst, src *float32, n int, low, high float32)")
	low, high := broadcast("low"), broadcast("high")
	mapVectors(4, func(x Register) Register { return apply(VMINPS, high, apply(VMAXPS, low, x)) })
}

func mapVectors(unroll int, f func(Register) Register) {
	dst, src := integer("dst"), integer("src")
	sweep(unroll, func(c cursor) { c.store(f(c.load(src)), dst) })
	leave()
}

func extreme(instruction func(...Op)) func(Register, Op) Register {
	return func(a Register, b Op) Register {
		return apply(VORPS, allOnes(compare(a, unordered, a)), apply(instruction, a, b))
	}
}

func binaries() {
	for _, op := range []struct {
		name string
		f    func(Register, Op) Register
	}{{"add", add}, {"sub", sub}, {"mul", mul}, {"div", div}, {"max", extreme(VMAXPS)}, {"min", extreme(VMINPS)}} {
		function(op.name, "func(dst, a, b *float32, n, aStep, bStep int)")
		dst := integer("dst")
		withOperand("a", func(a func(cursor) Register) {
			withOperand("b", func(b func(cursor) Register) {
				sweep(2, func(c cursor) { c.store(op.f(a(c), b(c)), dst) })
				leave()
			})
		})
	}
	function("axpy", "func(dst, x *float32, n int, alpha float32)")
	dst, x, alpha := integer("dst"), integer("x"), broadcast("alpha")
	sweep(4, func(c cursor) {
		y := c.load(dst)
		VFMADD231PS(c.load(x), alpha, y)
		c.store(y, dst)
	})
	leave()
}

// withOperand emits body, which must return, for an operand that is an array and for a scalar.
func withOperand(name string, body func(read func(cursor) Register)) {
	array := integer(name)
	CMPQ(integer(name+"Step"), U8(0))
	unless(JE, func() { body(func(c cursor) Register { return c.load(array) }) })
	scalar := newVector()
	VBROADCASTSS(at(array), scalar)
	body(func(cursor) Register { return scalar })
}

// sweepToTotal sweeps with several running totals, and then merges their lanes.
func sweepToTotal(unroll int, start float64, merge func(Register, Op) Register, step func(c cursor, total Register)) Register {
	totals := make([]Register, unroll)
	for i := range totals {
		totals[i] = constant(start)
	}
	sweep(unroll, func(c cursor) { step(c, totals[c.slot]) })
	for len(totals) > 1 {
		totals = append(totals[2:], merge(totals[0], totals[1]))
	}
	return mergeLanes(totals[0], merge)
}

// reduce ends a function with the result of sweepToTotal.
func reduce(unroll int, start float64, merge func(Register, Op) Register, step func(c cursor, total Register)) {
	total := sweepToTotal(unroll, start, merge, step)
	VZEROUPPER()
	Store(total.(Vec).AsX(), ReturnIndex(0))
	RET()
}

func reductions() {
	const centered = "func(x *float32, n int, center float32) float32"
	deviations := func(fold func(d, total Register)) {
		x, center := integer("x"), broadcast("center")
		reduce(4, 0, add, func(c cursor, total Register) { fold(c.orElse(sub(c.load(x), center), 0), total) })
	}
	function("sum", centered)
	deviations(func(d, total Register) { VADDPS(d, total, total) })
	function("sumSquares", centered)
	deviations(func(d, total Register) { VFMADD231PS(d, d, total) })

	function("dot", "func(a, b *float32, n int) float32")
	a, b := integer("a"), integer("b")
	reduce(4, 0, add, func(c cursor, total Register) { VFMADD231PS(c.load(a), c.load(b), total) })

	function("maxOf", "func(x *float32, n int) float32")
	x := integer("x")
	reduce(4, math.Inf(-1), extreme(VMAXPS), func(c cursor, total Register) {
		keepingNaN(VMAXPS, c.orElse(c.load(x), math.Inf(-1)), total)
	})
}

func rows() {
	function("expAndSum", "func(dst, src *float32, n int, largest float32) float32")
	dst, src, largest := integer("dst"), integer("src"), broadcast("largest")
	reduce(1, 0, add, func(c cursor, total Register) {
		e := decay(sub(c.load(src), largest))
		c.store(e, dst)
		VADDPS(c.orElse(e, 0), total, total)
	})

	function("normalize", "func(dst, src, scale, bias *float32, n int, center, factor float32)")
	dst, src = integer("dst"), integer("src")
	scale, bias, center, factor := integer("scale"), integer("bias"), broadcast("center"), broadcast("factor")
	scaled := func(c cursor) Register { return mul(mul(sub(c.load(src), center), factor), c.load(scale)) }
	TESTQ(bias, bias)
	unless(JE, func() {
		sweep(2, func(c cursor) { c.store(add(scaled(c), c.load(bias)), dst) })
		leave()
	})
	sweep(2, func(c cursor) { c.store(scaled(c), dst) })
	leave()

	standardize()
}

func standardize() {
	function("standardize", "func(dst, src, center, factor, shift *float32, n, step int, low, high float32)")
	dst, src, low, high := integer("dst"), integer("src"), broadcast("low"), broadcast("high")
	center, factor, shift := integer("center"), integer("factor"), integer("shift")
	sweepWith := func(read func(c cursor, array Register) Register) {
		sweep(2, func(c cursor) {
			y := sub(c.load(src), read(c, center))
			VFMADD213PS(read(c, shift), read(c, factor), y)
			c.store(apply(VMINPS, high, apply(VMAXPS, low, y)), dst)
		})
		leave()
	}
	CMPQ(integer("step"), U8(0))
	unless(JE, func() { sweepWith(cursor.load) })
	scalars := map[Register]Register{}
	for _, array := range []Register{center, factor, shift} {
		scalars[array] = newVector()
		VBROADCASTSS(at(array), scalars[array])
	}
	sweepWith(func(_ cursor, array Register) Register { return scalars[array] })
}

// conversions emits the kernels between float32 and the 16-bit formats, for whole vectors only.
func conversions() {
	convert := func(name, signature string, dstSize, srcSize uint8, body func(dst, src Mem, x VecVirtual)) {
		function(name, signature)
		dst, src, n, index := integer("dst"), integer("src"), integer("n"), GP64()
		XORQ(index, index)
		while(func() { CMPQ(index, n) }, JL, func() {
			body(at(dst).Idx(index, dstSize), at(src).Idx(index, srcSize), YMM())
			ADDQ(U8(lanes), index)
		})
		leave()
	}
	const widen, narrow = "func(dst *float32, src *uint16, n int)", "func(dst *uint16, src *float32, n int)"
	convert("widenFloat16", widen, 4, 2, func(dst, src Mem, x VecVirtual) {
		VCVTPH2PS(src, x)
		VMOVUPS(x, dst)
	})
	convert("narrowFloat16", narrow, 2, 4, func(dst, src Mem, x VecVirtual) {
		const toNearestEven = U8(0)
		VMOVUPS(src, x)
		VCVTPS2PH(toNearestEven, x, dst)
	})
	convert("widenBFloat16", widen, 4, 2, func(dst, src Mem, x VecVirtual) {
		VPMOVZXWD(src, x)
		VMOVUPS(apply(VPSLLD, x, U8(16)), dst)
	})
	convert("narrowBFloat16", narrow, 2, 4, func(dst, src Mem, x VecVirtual) {
		VMOVUPS(src, x)
		lastKept := apply(VANDPS, apply(VPSRLD, x, U8(16)), splatBits(1))
		rounded := apply(VPADDD, apply(VPADDD, x, splatBits(0x7fff)), lastKept)
		quieted := apply(VORPS, x, splatBits(1<<22))
		VPSRLD(U8(16), choose(compare(x, unordered, x), quieted, rounded), x)
		upper := XMM()
		VEXTRACTI128(U8(1), x, upper)
		VPACKUSDW(upper, x.AsX(), upper)
		VMOVDQU(upper, dst)
	})
}
