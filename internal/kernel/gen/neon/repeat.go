package main

// repeatRuns counts in bytes. The last store of a run overlaps the one before, or else the next run.
func repeatRuns() {
	function("repeat", "(dst, src *byte, size, run, count, stride int)")
	const counter, to, last register = "R8", "R9", "R10"
	dst, src, size := get(parameter("dst"), "R2"), get(parameter("src"), "R3"), get(parameter("size"), "R4")
	run, stride, x := get(parameter("run"), "R5"), get(parameter("stride"), "R6"), hold()
	emit("SUBS $%d, %s, %s", vectorBytes, run, last)
	emit("CSEL LT, ZR, %s, %[1]s", last)
	emit("ADD %s, %s", dst, last)
	for power, arrangement := range []string{"B16", "H8", "S4", "D2"} {
		unless(is(size, "NE", 1<<power), func() {
			repeat(counter, parameter("count"), func() {
				emit("VLD1R (%s), [V%d.%s]", src, x, arrangement)
				get(dst, to)
				while(is(to, "LO", last), func() {
					store(x, vectorBytes, at(to, 0))
					advance(to, vectorBytes)
				})
				store(x, vectorBytes, at(last, 0))
				emit("ADD %s, %s", stride, src)
				emit("ADD %s, %s", run, dst)
				emit("ADD %s, %s", run, last)
			})
		})
	}
	emit("RET")
}
