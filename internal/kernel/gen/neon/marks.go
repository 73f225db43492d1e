package main

// markOutside writes a byte of marks for each two vectors.
func markOutside() {
	const marks, x, left register = "R2", "R3", "R4"
	function("markOutside", "(marks *uint64, x *float32, n int, low, high float32)")
	get(parameter("marks"), marks)
	get(parameter("x"), x)
	get(parameter("n"), left)
	low, high := heldParameter("low"), heldParameter("high")
	firstBits, lastBits := held(pooled([lanes]uint32{1, 2, 4, 8})), held(pooled([lanes]uint32{16, 32, 64, 128}))
	inside := func(offset int, bits vector) vector {
		elements := load(vectorBytes, at(x, offset))
		return and.of(and.of(fcmge.of(elements, low), fcmge.of(high, elements)), bits)
	}
	addLanes := instruction{format: "VADDV V%[2]d.S4, V%[1]d"}
	consume(left, 2*lanes, func() {
		emit("FMOVS F%d, %s", addLanes.of(orr.of(inside(0, firstBits), inside(vectorBytes, lastBits))), scratch)
		emit("MVN %s, %[1]s", scratch)
		emit("MOVB %s, %s", scratch, at(marks, 0))
		advance(marks, 1)
		advance(x, 2*vectorBytes)
	})
	emit("RET")
}
