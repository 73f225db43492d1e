package main

const (
	tileRows     = 6
	panelVectors = 4

	rowOfB, strideOfB register = "R5", "R6"
	depth             register = "R7" // how much is left
	height            register = "R14"
	rowCount          register = "R15"
	runsLeft, entries register = "R19", "R20"
	ahead, aheadStep  register = "R21", "R22" // what to prefetch next
)

var (
	tileField = fieldOf("tileArgs")
	rowsOfA   = []register{"R8", "R9", "R10", "R11", "R12", "R13"}
)

// gemmTiles multiplies all the rows of A by one panel of B. A panel of fewer than four columns
// takes a register for each, and another narrow one overlaps its last vector.
func gemmTiles() {
	const columns = depth
	function("gemmTiles"+typeOfB.name, "(p *tileArgs)")
	get(parameter("p"), block)
	get("ZR", firstRow)
	get(tileField("m"), rowCount)
	get(tileField("ldb"), strideOfB)
	get(tileField("prefetchStep"), aheadStep)
	addField(tileField("prefetch"), get(tileField("b"), ahead))

	if typeOfB.widen != nil {
		wholeTile(tileRows, panelVectors).panel()
		return
	}
	get(tileField("n"), columns)
	unless(is(columns, "NE", panelVectors*lanes), wholeTile(tileRows, panelVectors).panel)
	emit("LSL $2, %s, %s", columns, lastOffset)
	advance(lastOffset, -vectorBytes)
	for vectors := panelVectors; vectors > 1; vectors-- {
		unless(is(columns, "LE", (vectors-1)*lanes), tile{tileRows, vectors, vectorBytes, true}.panel)
	}
	for n := 1; n < lanes; n++ {
		unless(is(columns, "NE", n), tile{tileRows, n, floatBytes, false}.panel)
	}
	wholeTile(tileRows, 1).panel()
}

// panel runs down the rows of A, and returns.
func (t tile) panel() {
	p := placement{field: storeField, rows: height}
	next, finish := here("tile"), newLabel("finish")
	chooseHeight()
	if t == wholeTile(tileRows, panelVectors) {
		t.eachRow(p, "out", func(int) { emit("PRFM (%s), PSTL1KEEP", pointer) })
	}
	t.clear()
	for short := t; short.rows > 0; short.rows-- {
		unless(is(height, "NE", short.rows), func() {
			short.multiply()
			emit("B %s", finish)
		})
	}
	place(finish)
	t.scale()
	t.finish(p)
	emit("ADD %s, %s", height, firstRow)
	is(firstRow, "LT", rowCount)(next)
	emit("RET")
}

// chooseHeight shares the rows of the last two tiles evenly, because a low tile has too few
// sums to hide the latency of FMLA.
func chooseHeight() {
	emit("SUB %s, %s, %s", firstRow, rowCount, height)
	unless(is(height, "LE", tileRows), func() {
		advance(height, 1)
		emit("LSR $1, %s", height)
		unless(is(height, "LE", tileRows), func() { emit("MOVD $%d, %s", tileRows, height) })
	})
}

// multiply adds up a tile over all runs. Without a table there is one run, of evenly spaced rows.
func (t tile) multiply() {
	run, done := newLabel("run"), newLabel("multiplied")
	get(tileField("b"), rowOfB)
	get(tileField("runs"), runsLeft)
	unless(is(get(tileField("table"), entries), "NE", 0), func() {
		t.pointAtRows(tileField)
		emit("B %s", run)
	})
	emit("ADD %s<<3, %s", firstRow, entries)
	lookUp := here("lookUp")
	for r := range t.rows {
		get(at(entries, 8*r), rowsOfA[r])
	}
	place(run)
	consume(get(tileField("k"), depth), lanes, func() {
		prefetchAhead()
		t.addOuterProducts(lanes)
	})
	consume(depth, 1, func() { t.addOuterProducts(1) })
	emit("SUBS $1, %s", runsLeft)
	emit("BEQ %s", done)
	emit("ADD %s<<3, %s", rowCount, entries)
	emit("B %s", lookUp)
	place(done)
}

func prefetchAhead() {
	emit("PRFM (%s), PLDL2KEEP", ahead)
	emit("ADD %s, %s", aheadStep, ahead)
}

func (t tile) pointAtRows(field func(string) string) {
	emit("MADD %s, %s, %s, %[2]s", get(field("lda"), scratch), get(field("a"), rowsOfA[0]), firstRow)
	spaceRows(rowsOfA[:t.rows], scratch)
}

// takeFromRows loads the next bytes of each of the tile's rows of A.
func (t tile) takeFromRows(bytes int) []vector {
	a := make([]vector, t.rows)
	for r := range a {
		a[r] = temporary()
		emit("%s.P %s, F%d", moves[bytes], at(rowsOfA[r], bytes), a[r])
	}
	return a
}

// accumulate multiplies a vector of B by each row of A, into the sums of column v.
func (t tile) accumulate(byLane instruction, v int, b vector, a []vector) {
	for r := range t.rows {
		byLane.onto(t.sum(r, v), b, a[r])
	}
}

// addOuterProducts takes some steps along k. A full tile leaves two registers for B, so each
// vector is loaded while the one before it is used.
func (t tile) addOuterProducts(steps int) {
	a, next := t.takeFromRows(steps*floatBytes), t.loadB(rowOfB, 0)
	for i := range steps * t.vectors {
		b, following := next, (i+1)%t.vectors
		if following == 0 {
			emit("ADD %s, %s", strideOfB, rowOfB)
		}
		if i+1 < steps*t.vectors {
			next = t.loadB(rowOfB, following)
		}
		t.accumulate(fmlaByLane(i/t.vectors), i%t.vectors, b, a)
	}
}

// gemmThin multiplies one row of A by four whole panels of B, or two or three rows by two.
func gemmThin() {
	function("gemmThin"+typeOfB.name, "(p *tileArgs)")
	get(parameter("p"), block)
	get("ZR", firstRow)
	get(tileField("m"), rowCount)
	get(tileField("ldb"), strideOfB)
	unless(is(rowCount, "NE", 1), wholeTile(1, 4*panelVectors).streamPanels)
	unless(is(rowCount, "NE", 2), wholeTile(2, 2*panelVectors).streamPanels)
	wholeTile(3, 2*panelVectors).streamPanels()
}

func (t tile) streamPanels() {
	panels := []register{"R19", "R20", "R21", "R22"}[:t.vectors/panelVectors]
	get(tileField("b"), panels[0])
	spaceRows(panels, get(tileField("panelStride"), scratch))
	t.pointAtRows(tileField)
	t.clear()
	repeat(depth, tileField("k"), func() {
		a := t.takeFromRows(floatBytes)
		for i, panel := range panels {
			for v := range panelVectors {
				t.accumulate(fmlaByLane(0), i*panelVectors+v, t.loadB(panel, v), a)
			}
			emit("ADD %s, %s", strideOfB, panel)
		}
	})
	t.scale()
	t.finish(placement{field: storeField})
	emit("RET")
}

// fmaPeak does rounds of a whole tile of independent FMLAs: the yardstick of the benchmarks.
func fmaPeak() {
	function("fmaPeak", "(rounds int)")
	t, x := wholeTile(tileRows, panelVectors), zero.onto(0)
	t.clear()
	repeat(depth, parameter("rounds"), func() { t.eachSum(func(sum vector) { fmla.onto(sum, x, x) }) })
	emit("RET")
}
