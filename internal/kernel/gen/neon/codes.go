package main

// fmaxnm takes a number over a quiet NaN.
var fmaxnm = twoSources("fmaxnm", 0x4e20c400)

// everyByte fills a vector with the byte at an address.
func everyByte(v vector, from string) vector {
	emit("MOVBU %s, %s", from, scratch)
	emit("VDUP %s, V%d.B16", scratch, v)
	return v
}

// An encoder turns floats into codes as a codeArgs says. It takes V12 to V15.
type encoder struct{ least, high, zero, flip vector }

func newEncoder() encoder {
	field := fieldOf("codeArgs")
	least := isub.of(broadcast(temporary(), field("low")), broadcast(temporary(), field("zero")))
	return encoder{scvtf.onto(12, least), broadcast(13, field("high")), everyByte(14, field("zero")), everyByte(15, field("flip"))}
}

// encode returns the codes of one vector or of four.
func (e encoder) encode(x []vector) vector {
	for v := range x {
		x[v] = fcvtns.of(fmin.of(fmaxnm.of(x[v], e.least), e.high))
	}
	halve, word := native("VUZP1", "B16"), func(v int) vector { return x[v%len(x)] }
	codes := halve.of(halve.of(word(0), word(1)), halve.of(word(2), word(3)))
	return eor.of(native("VADD", "B16").of(codes, e.zero), e.flip)
}

// codePairTerms holds the fields of a codePairArgs.
type codePairTerms struct{ a, b, scale, offset vector }

// combineCodes emits an operator on two tensors, given what combines a vector of each, as floats.
func combineCodes(name string, combine func(terms codePairTerms, a, b vector) vector) {
	const a, b register = "R5", "R6"
	function(name, "(p *codePairArgs, dst, a, b *byte, n int)")
	get(parameter("p"), block)
	term := func(name string) vector { return broadcast(hold(), fieldOf("codePairArgs")(name)) }
	e, spread, terms := newEncoder(), newSpreader(), codePairTerms{term("aTerm"), term("bTerm"), term("scale"), term("offset")}
	get(parameter("dst"), dst)
	get(parameter("a"), a)
	get(parameter("b"), b)
	consume(get(parameter("n"), "R4"), codeRun, func() {
		left, right := eor.of(load(vectorBytes, at(a, 0)), e.flip), eor.of(load(vectorBytes, at(b, 0)), e.flip)
		x := make([]vector, len(spread))
		for v := range x {
			x[v] = combine(terms, scvtf.of(tbl.of(left, spread[v])), scvtf.of(tbl.of(right, spread[v])))
		}
		store(e.encode(x), vectorBytes, at(dst, 0))
		for _, codes := range []register{dst, a, b} {
			advance(codes, codeRun)
		}
	})
	emit("RET")
}

func addCodes() {
	combineCodes("addCodes", func(terms codePairTerms, a, b vector) vector {
		return fmla.onto(fmla.onto(mov.of(terms.offset), b, terms.b), a, terms.a)
	})
}

func multiplyCodes() {
	combineCodes("multiplyCodes", func(terms codePairTerms, a, b vector) vector {
		return fadd.of(fmul.of(fmul.of(fsub.of(a, terms.a), fsub.of(b, terms.b)), terms.scale), terms.offset)
	})
}

func quantizeFloats() {
	function("quantizeFloats", "(p *codeArgs, dst *byte, src *float32, n int, scale float32)")
	get(parameter("p"), block)
	e, scale := newEncoder(), heldParameter("scale")
	eachCodeRun(1, floatBytes, func() {
		x := make([]vector, codeRun/lanes)
		for v := range x {
			x[v] = fdiv.of(load(vectorBytes, at(src, v*vectorBytes)), scale)
		}
		store(e.encode(x), vectorBytes, at(dst, 0))
	})
	emit("RET")
}

func flipBytes() {
	function("flipBytes", "(dst, src *byte, n int, flip uint32)")
	flip := flips("B16")
	eachCodeRun(1, 1, func() { store(eor.of(load(vectorBytes, at(src, 0)), flip), vectorBytes, at(dst, 0)) })
	emit("RET")
}

// lookUpCodes holds the table in V0 to V15, and looks in each quarter. TBL gives zero for an index beyond one.
func lookUpCodes() {
	function("lookUpCodes", "(dst, src, table *byte, n int)")
	get(parameter("table"), scratch)
	for v := range vector(16) {
		loadInto(v, vectorBytes, at(scratch, int(v)*vectorBytes))
	}
	quarter := held(splatBits(0x40404040))
	lookUp := instruction{format: "VTBL V%[2]d.B16, [V%[3]d.B16, V%[4]d.B16, V%[5]d.B16, V%[6]d.B16], V%[1]d.B16"}
	eachCodeRun(1, 1, func() {
		index := load(vectorBytes, at(src, 0))
		result := lookUp.of(index, 0, 1, 2, 3)
		for first := vector(4); first < 16; first += 4 {
			index = native("VSUB", "B16").of(index, quarter)
			result = orr.of(result, lookUp.of(index, first, first+1, first+2, first+3))
		}
		store(result, vectorBytes, at(dst, 0))
	})
	emit("RET")
}
