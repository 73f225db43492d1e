package main

// The fields of a runFooter, and its size.
const (
	footerScale = 4 * iota
	footerStart
	footerNegatedSum
	footerBytes
)

func roundBlocks() {
	const (
		dst, src, blockEnd, next, blocks, left, word register = "R2", "R3", "R4", "R5", "R6", "R7", "R8"
		greatest, scale, factor, sum                 vector   = 0, 1, 2, 3
	)
	var (
		umax  = native("VUMAX", "S4")
		umaxv = instruction{"umaxv s%d, v%d.4s", 0x6eb0a800}
		addv  = instruction{"addv s%d, v%d.4s", 0x4eb1b800}
		field = fieldOf("roundBlocksArgs")
	)
	planField := func(name string) string { return field("plan+runPlan_" + name) }

	function("roundBlocks", "(p *roundBlocksArgs)")
	get(parameter("p"), block)
	get(field("dst"), dst)
	get(field("src"), src)
	limit, leastRange := held(splat(127)), held(splat(0x1p-120))
	order := held(pooled([lanes]uint32{0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c}))
	unless(is(get(field("bits"), scratch), "NE", 4), func() {
		loadInto(order, vectorBytes, pooled([lanes]uint32{0x06040200, 0x07050301, 0x0e0c0a08, 0x0f0d0b09}))
	})

	// As integers, magnitudes keep their order, and NaN is the greatest.
	findScale := func() {
		zero.onto(greatest)
		get(src, next)
		top := here("greatest")
		var x [codeRun / lanes]vector
		interleave(len(x), func(v int) { x[v] = fabs.of(load(vectorBytes, at(next, v*vectorBytes))) })
		umax.onto(greatest, greatest, umax.of(umax.of(x[0], x[1]), umax.of(x[2], x[3])))
		advance(next, codeRun*floatBytes)
		is(next, "LO", blockEnd)(top)
		dup.onto(greatest, umaxv.of(greatest))
		fdiv.onto(factor, limit, fmax.of(greatest, leastRange))
		fadd.onto(scale, fdiv.of(greatest, limit), fsub.of(greatest, greatest)) // NaN for an infinity
	}
	roundRun := func() {
		zero.onto(sum)
		get(planField("length"), left)
		top := here("round")
		var x [codeRun / lanes]vector
		interleave(len(x), func(v int) { x[v] = fcvtns.of(fmul.of(load(vectorBytes, at(src, v*vectorBytes)), factor)) })
		isub.onto(sum, sum, iadd.of(iadd.of(x[0], x[1]), iadd.of(x[2], x[3])))
		lowHalves := native("VUZP1", "H8")
		lowBytes := native("VUZP1", "B16").of(lowHalves.of(x[0], x[1]), lowHalves.of(x[2], x[3]))
		store(tbl.of(lowBytes, order), vectorBytes, at(dst, 0))
		advance(src, codeRun*floatBytes)
		advance(dst, codeRun)
		emit("SUBS $%d, %s", codeRun, left)
		emit("BGT %s", top)
		store(scale, floatBytes, at(dst, footerScale))
		emit("FMOVS F%d, %s", addv.of(sum), word)
		emit("MOVHU %s, %s", word, scratch)
		emit("MOVW %s, %s", scratch, at(dst, footerNegatedSum))
		emit("MOVWU %s, %s", planField("middle"), scratch)
		emit("MULW %s, %s", scratch, word)
		emit("MOVWU %s, %s", planField("startMask"), scratch)
		emit("ANDW %s, %s", scratch, word)
		emit("MOVW %s, %s", word, at(dst, footerStart))
		advance(dst, footerBytes)
	}
	repeat(blocks, field("blocks"), func() {
		emit("ADD %s<<2, %s, %s", get(field("blockSize"), scratch), src, blockEnd)
		findScale()
		top := here("run")
		roundRun()
		is(src, "LO", blockEnd)(top)
	})
	emit("RET")
}
