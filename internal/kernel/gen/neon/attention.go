package main

const (
	elementsPerPrefetch = 16
	// streamVectors is the width of the widest tile of dotRows and mixRows.
	streamVectors = 4

	// These are at the tile's first column of the result, of which so many are left.
	cornerOfB, cornerOfC, resultsLeft register = "R2", "R4", "R14"
)

var (
	streamField = fieldOf("streamArgs")
	rowsOfB     = []register{rowOfB, "R15", "R19", "R20"}
)

func attention() {
	for _, typeOfB = range append([]weightType{{}}, halfWeights...) {
		dotRows()
		mixRows()
	}
	typeOfB = weightType{}
	expRows()
	rotations()
}

// streamFunction emits body once for each number of rows.
func streamFunction(name string, body func(rows int)) {
	function(name+typeOfB.name, "(p *streamArgs)")
	get(parameter("p"), block)
	get(streamField("b"), cornerOfB)
	get(streamField("c"), cornerOfC)
	get(streamField("n"), resultsLeft)
	get(streamField("ldb"), strideOfB)
	get(streamField("ahead"), ahead)
	get(streamField("aheadStep"), aheadStep)
	for rows := tileRows; rows > 1; rows-- {
		unless(is(get(streamField("m"), scratch), "NE", rows), func() {
			body(rows)
			emit("RET")
		})
	}
	body(1)
	emit("RET")
}

func (t tile) startRowsOfA() {
	get(streamField("a"), rowsOfA[0])
	spaceRows(rowsOfA[:t.rows], get(streamField("lda"), scratch))
}

// eachRowOfC points pointer at each of a tile's rows.
func (t tile) eachRowOfC(visit func(row int)) {
	get(cornerOfC, pointer)
	for r := range t.rows {
		if r > 0 {
			addField(streamField("ldc"), pointer)
		}
		visit(r)
	}
}

// stepsAlongB returns how many elements of a row may be loaded at once. Rows of 16 bits are whole vectors.
func stepsAlongB() []int {
	if typeOfB.widen != nil {
		return []int{lanes}
	}
	return []int{lanes, 1}
}

// dotRows keeps a vector of sums for each row of A and each of four rows of B, and then adds up their lanes.
func dotRows() {
	streamFunction("dotRows", func(rows int) {
		for _, keys := range []int{streamVectors, 1} {
			consume(resultsLeft, keys, func() {
				t := wholeTile(rows, keys)
				t.dot()
				t.eachRowOfC(func(r int) {
					pair := func(v int) vector { return faddp.of(t.sum(r, v%keys), t.sum(r, (v+1)%keys)) }
					store(faddp.of(pair(0), pair(2)), keys*floatBytes, at(pointer, 0))
				})
				advance(cornerOfC, keys*floatBytes)
			})
		}
	})
}

// dot leaves cornerOfB at the row after its own.
func (t tile) dot() {
	t.clear()
	t.startRowsOfA()
	b := rowsOfB[:t.vectors]
	get(cornerOfB, b[0])
	spaceRows(b, strideOfB)
	emit("ADD %s, %s, %s", strideOfB, b[len(b)-1], cornerOfB)
	get(streamField("k"), depth)
	for _, step := range stepsAlongB() {
		t.bytes = step * floatBytes
		consume(depth, step, func() {
			if step*t.vectors == elementsPerPrefetch {
				prefetchAhead()
			}
			a := t.takeFromRows(t.bytes)
			for v, row := range b {
				t.accumulate(fmla, v, t.loadB(row, 0), a)
				advance(row, step*typeOfB.bytes())
			}
		})
	}
}

// mixRows goes down B once for each strip of columns.
func mixRows() {
	streamFunction("mixRows", func(rows int) {
		for _, step := range append([]int{streamVectors * lanes}, stepsAlongB()...) {
			t := tile{rows: rows, vectors: max(step/lanes, 1), bytes: min(step, lanes) * floatBytes}
			consume(resultsLeft, step, func() {
				t.mix()
				advance(cornerOfB, step*typeOfB.bytes())
				advance(cornerOfC, step*floatBytes)
			})
		}
	})
}

func (t tile) mix() {
	eachSum := func(visit func(sum vector, address string)) {
		t.eachRowOfC(func(r int) {
			for v := range t.vectors {
				visit(t.sum(r, v), t.address(pointer, v))
			}
		})
	}
	eachSum(func(sum vector, address string) { loadInto(sum, t.bytes, address) })
	t.startRowsOfA()
	get(cornerOfB, rowOfB)
	repeat(depth, streamField("k"), func() {
		if t.vectors*lanes == elementsPerPrefetch {
			prefetchAhead()
		}
		a := t.takeFromRows(floatBytes)
		for v := range t.vectors {
			t.accumulate(fmlaByLane(0), v, t.loadB(rowOfB, v), a)
		}
		emit("ADD %s, %s", strideOfB, rowOfB)
	})
	eachSum(func(sum vector, address string) { store(sum, t.bytes, address) })
}

func expRows() {
	function("expRows", "(x, largest, totals *float32, n, rows, stride int)")
	row, largest, totals := get(parameter("x"), "R8"), get(parameter("largest"), "R9"), get(parameter("totals"), "R10")
	shift := hold()
	repeat("R11", parameter("rows"), func() {
		get(row, arrays["x"])
		found := greatest.sweepToTotal(unroll, func(c cursor, total vector) { fmax.onto(total, total, c.padded(dup, c.load("x"))) })
		dup.onto(shift, fmax.of(found, load(floatBytes, at(largest, 0))))
		get(row, arrays["x"])
		total := adding.sweepToTotal(unroll, func(c cursor, total vector) {
			e := decay(fsub.of(c.load("x"), shift))
			c.storeSized(e, "x", floatBytes)
			fadd.onto(total, total, c.padded(firstLane, e))
		})
		store(shift, floatBytes, at(largest, 0))
		store(total, floatBytes, at(totals, 0))
		advance(largest, floatBytes)
		advance(totals, floatBytes)
		addField(parameter("stride"), row)
	})
	emit("RET")
}

// rotations take whole vectors of pairs. Their strides are in bytes.
func rotations() {
	const signature = "(dst, src, cos, sin *float32, pairs, rows, dstStride, srcStride"
	same := func(a, b vector) (vector, vector) { return a, b }
	function("rotateHalves", signature+", apart int)")
	turnPairs(parameter("apart"), vectorBytes, same, same)

	shuffled := func(name string) func(a, b vector) (vector, vector) {
		return func(a, b vector) (vector, vector) {
			return native(name+"1", "S4").of(a, b), native(name+"2", "S4").of(a, b)
		}
	}
	function("rotateNeighbours", signature+" int)")
	turnPairs("$16", 2*vectorBytes, shuffled("VUZP"), shuffled("VZIP"))
}

// turnPairs takes two vectors, some bytes apart, down all the rows, and then moves so many bytes along them.
func turnPairs(distance string, step int, split, join func(a, b vector) (vector, vector)) {
	dst, src := get(parameter("dst"), "R2"), get(parameter("src"), "R3")
	cosines, sines, apart := get(parameter("cos"), "R4"), get(parameter("sin"), "R5"), get(distance, "R6")
	second := func(row register) string {
		emit("ADD %s, %s, %s", apart, row, scratch)
		return at(scratch, 0)
	}
	cos, sin := hold(), hold()
	consume(get(parameter("pairs"), "R7"), lanes, func() {
		loadInto(cos, vectorBytes, at(cosines, 0))
		loadInto(sin, vectorBytes, at(sines, 0))
		to, from := get(dst, "R8"), get(src, "R9")
		repeat("R10", parameter("rows"), func() {
			a, b := split(load(vectorBytes, at(from, 0)), load(vectorBytes, second(from)))
			a, b = join(fmls.onto(fmul.of(a, cos), b, sin), fmla.onto(fmul.of(b, cos), a, sin))
			store(a, vectorBytes, at(to, 0))
			store(b, vectorBytes, second(to))
			addField(parameter("dstStride"), to)
			addField(parameter("srcStride"), from)
		})
		advance(dst, step)
		advance(src, step)
		advance(cosines, vectorBytes)
		advance(sines, vectorBytes)
	})
	emit("RET")
}
