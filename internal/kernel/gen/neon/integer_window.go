package main

const windowStart, tapsLeft register = "R8", "R9"

var (
	tapsField = fieldOf("tapsArgs")

	// smlal multiplies the low halves, or the high ones, of two vectors of 16 bits.
	smlal = [2]instruction{{"smlal v%d.4s, v%d.4h, v%d.4h", 0x0e608000}, {"smlal2 v%d.4s, v%d.8h, v%d.8h", 0x4e608000}}
	// These add neighbours into lanes twice as wide, the second onto what is there.
	uaddlp, uadalp = instruction{"uaddlp v%d.8h, v%d.16b", 0x6e202800}, instruction{"uadalp v%d.4s, v%d.8h", 0x6e606800}
	addv           = instruction{"addv s%d, v%d.4s", 0x4eb1b800}
)

// eachWindow points windowStart at each window.
func eachWindow(body func()) {
	get(tapsField("rows"), nextRow)
	repeat(rowCount, tapsField(lengthOf("rows")), func() {
		addField(tapsField("in"), takeOffset(nextRow, windowStart))
		body()
	})
}

// takeTap loads the codes of the next tap.
func takeTap() vector {
	emit("ADD %s, %s", windowStart, takeOffset(nextStep, stepOffset))
	return load(vectorBytes, at(stepOffset, 0))
}

// sumTaps sums a vector of channels.
func sumTaps() {
	const weights, pairStride register = "R5", "R6"
	function("sumTaps", "(p *tapsArgs)")
	get(parameter("p"), block)
	get(tapsField("sums"), rowOfSums)
	get(tapsField("pairStride"), pairStride)
	t := wholeTile(1, panelVectors)
	// The weights of the pair's first tap go to V0 and V2, and those of its second to V1 and V3.
	addTaps := func(count int) {
		for half := range 2 {
			emit("ADD $%d, %s, %s", 2*half*vectorBytes, weights, pointer)
			emit("VLD2 (%s), [V%d.H8, V%d.H8]", pointer, vector(2*half), vector(2*half+1))
		}
		for k := range count {
			codes := takeTap()
			for half, widen := range uxtl {
				x := widen.of(codes)
				smlal[0].onto(t.sum(0, 2*half), x, vector(2*half+k))
				smlal[1].onto(t.sum(0, 2*half+1), x, vector(2*half+k))
			}
		}
		emit("ADD %s, %s", pairStride, weights)
	}
	eachWindow(func() {
		t.clear()
		get(tapsField("taps"), nextStep)
		get(tapsField("weights"), weights)
		consume(get(tapsField(lengthOf("taps")), tapsLeft), 2, func() { addTaps(2) })
		unless(is(tapsLeft, "EQ", 0), func() { addTaps(1) })
		for v := range t.vectors {
			store(t.sum(0, v), vectorBytes, at(rowOfSums, v*vectorBytes))
		}
		advance(rowOfSums, sumRowBytes)
	})
	emit("RET")
}

func maxTaps() {
	const channelsLeft register = "R4"
	function("maxTaps", "(p *tapsArgs)")
	get(parameter("p"), block)
	largest, flip := hold(), everyByte(hold(), tapsField("flip"))
	get(tapsField("out"), dst)
	eachWindow(func() {
		get(tapsField("channels"), channelsLeft)
		while(is(channelsLeft, "GT", 0), func() {
			zero.onto(largest)
			get(tapsField("taps"), nextStep)
			repeat(tapsLeft, tapsField(lengthOf("taps")), func() { native("VUMAX", "B16").onto(largest, largest, takeTap()) })
			store(eor.of(largest, flip), vectorBytes, at(dst, 0))
			advance(dst, vectorBytes)
			advance(windowStart, vectorBytes)
			advance(channelsLeft, -vectorBytes)
		})
		// The last vector may have gone beyond the channels.
		emit("ADD %s, %s", channelsLeft, dst)
	})
	emit("RET")
}

// sumWindows adds up all the bytes of each window, once they have taken flip.
func sumWindows() {
	const left register = "R4"
	function("sumWindows", "(p *tapsArgs)")
	get(parameter("p"), block)
	sum, flip, lastQuad := hold(), everyByte(hold(), tapsField("flip")), loadInto(hold(), 4, tapsField("lastQuad"))
	quadFlip := firstLane.onto(hold(), flip)
	add := func(x vector) { uadalp.onto(sum, uaddlp.of(x)) }
	take := func(bytes int, flip vector) {
		consume(left, bytes, func() {
			add(eor.of(load(bytes, at(stepOffset, 0)), flip))
			advance(stepOffset, bytes)
		})
	}
	get(tapsField("sums"), rowOfSums)
	eachWindow(func() {
		zero.onto(sum)
		get(tapsField("taps"), nextStep)
		repeat(tapsLeft, tapsField(lengthOf("taps")), func() {
			emit("ADD %s, %s", windowStart, takeOffset(nextStep, stepOffset))
			get(tapsField("channels"), left)
			take(vectorBytes, flip)
			take(4, quadFlip)
			unless(is(left, "EQ", 0), func() { add(and.of(eor.of(load(4, at(stepOffset, 0)), flip), lastQuad)) })
		})
		store(addv.of(sum), 4, at(rowOfSums, 0))
		advance(rowOfSums, 4)
	})
	emit("RET")
}
