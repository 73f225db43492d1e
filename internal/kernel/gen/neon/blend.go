package main

// blend takes the first width bytes, at least a vector, of runs that lie stride bytes apart.
// The last vector of each may overlap the one before.
func blend() {
	function("blend", "(dst, src *float32, first *int32, weights *float32, count, taps, width, stride int)")
	const runs, tapsLeft, top, offset, left, row, weight register = "R8", "R9", "R10", "R11", "R12", "R13", "R14"
	dst, src, first := get(parameter("dst"), "R2"), get(parameter("src"), "R3"), get(parameter("first"), "R4")
	weights, width, stride := get(parameter("weights"), "R5"), get(parameter("width"), "R6"), get(parameter("stride"), "R7")
	sums := [unroll]vector{hold(), hold(), hold(), hold()}
	strip := func(vectors int) {
		for _, sum := range sums[:vectors] {
			zero.onto(sum)
		}
		emit("SUB %s, %s, %s", left, width, offset)
		emit("ADD %s, %s, %s", offset, top, row)
		get(weights, weight)
		repeat(tapsLeft, parameter("taps"), func() {
			unless(func(label string) {
				emit("MOVWU %s, %s", at(weight, 0), scratch)
				emit("LSLW $1, %s", scratch) // drops the sign
				emit("CBZW %s, %s", scratch, label)
			}, func() {
				w := broadcast(temporary(), at(weight, 0))
				for slot, sum := range sums[:vectors] {
					fmla.onto(sum, load(vectorBytes, at(row, slot*vectorBytes)), w)
				}
			})
			emit("ADD %s, %s", stride, row)
			advance(weight, floatBytes)
		})
		emit("ADD %s, %s, %s", offset, dst, row)
		for slot, sum := range sums[:vectors] {
			store(sum, vectorBytes, at(row, slot*vectorBytes))
		}
	}
	repeat(runs, parameter("count"), func() {
		emit("MOVW %s, %s", at(first, 0), top)
		emit("MUL %s, %s", stride, top)
		emit("ADD %s, %s", src, top)
		get(width, left)
		for _, vectors := range []int{unroll, 1} {
			consume(left, vectors*vectorBytes, func() { strip(vectors) })
		}
		unless(is(left, "EQ", 0), func() {
			emit("MOVD $%d, %s", vectorBytes, left)
			strip(1)
		})
		emit("ADD %s, %s", stride, dst)
		advance(first, 4)
		get(weight, weights)
	})
	emit("RET")
}
