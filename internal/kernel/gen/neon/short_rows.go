package main

// shortRows emits the kernels that take many rows of n elements. Their strides are in bytes.
func shortRows() {
	rowSums("sumRows", func(d, total vector) { fadd.onto(total, total, d) })
	rowSums("sumSquaresOfRows", func(d, total vector) { fmla.onto(total, d, d) })
	normalizeRows()
}

// nextBroadcast reads a float into every lane of v, and moves the pointer past it.
func nextBroadcast(v vector, pointer register) {
	broadcast(v, at(pointer, 0))
	advance(pointer, floatBytes)
}

func rowSums(name string, fold func(d, total vector)) {
	function(name, "(totals, centers, x *float32, n, rows, stride int)")
	totals, centers, row := get(parameter("totals"), "R8"), get(parameter("centers"), "R9"), get(parameter("x"), "R10")
	center := hold()
	repeat("R11", parameter("rows"), func() {
		nextBroadcast(center, centers)
		get(row, arrays["x"])
		total := adding.sweepToTotal(2*unroll, func(c cursor, total vector) { fold(c.padded(firstLane, fsub.of(c.load("x"), center)), total) })
		store(total, floatBytes, at(totals, 0))
		advance(totals, floatBytes)
		addField(parameter("stride"), row)
	})
	emit("RET")
}

func normalizeRows() {
	function("normalizeRows", "(dst, src, scale, bias, centers, factors *float32, n, rows, dstStride, srcStride int)")
	dst, src := get(parameter("dst"), "R8"), get(parameter("src"), "R9")
	centers, factors := get(parameter("centers"), "R10"), get(parameter("factors"), "R11")
	center, factor := hold(), hold()
	eachRow := func(finish func(c cursor, standard vector) vector) {
		repeat("R12", parameter("rows"), func() {
			nextBroadcast(center, centers)
			nextBroadcast(factor, factors)
			get(dst, arrays["dst"])
			get(src, arrays["src"])
			open("scale", "bias")
			sweep(func(c cursor) { c.store(finish(c, fmul.of(fsub.of(c.load("src"), center), factor))) })
			addField(parameter("dstStride"), dst)
			addField(parameter("srcStride"), src)
		})
		emit("RET")
	}
	unless(isZero("MOVD", parameter("bias")), func() {
		eachRow(func(c cursor, standard vector) vector { return fmla.onto(c.load("bias"), standard, c.load("scale")) })
	})
	eachRow(func(c cursor, standard vector) vector { return fmul.of(standard, c.load("scale")) })
}
