package main

const (
	dst, src           register = "R2", "R3"
	outer, inner       register = "R4", "R5"
	dstStep, srcStep   register = "R6", "R7"
	dstRow, srcRow     register = "R8", "R9"
	runBytes, lastMove register = "R10", "R11"
)

var planeField = fieldOf("planeArgs")

// move copies a power of two of bytes, up to four vectors.
func move(size int, from, to register) {
	if size < floatBytes {
		mnemonic := map[int]string{1: "MOVBU", 2: "MOVHU"}[size]
		emit("%s (%s), %s", mnemonic, from, scratch)
		emit("%s %s, (%s)", mnemonic, scratch, to)
		return
	}
	piece := min(size, vectorBytes)
	interleave(size/piece, func(i int) { store(load(piece, at(from, i*piece)), piece, at(to, i*piece)) })
}

// moveAt is move at an offset from src and dst.
func moveAt(size int, offset register) {
	const from, to register = "R12", "R13"
	emit("ADD %s, %s, %s", offset, src, from)
	emit("ADD %s, %s, %s", offset, dst, to)
	move(size, from, to)
}

// eachRun points dst and src at each run of a plane, and returns.
func eachRun(copyRun func()) {
	repeat(outer, planeField("outerSize"), func() {
		get(dstRow, dst)
		get(srcRow, src)
		repeat(inner, planeField("innerSize"), func() {
			copyRun()
			emit("ADD %s, %s", dstStep, dst)
			emit("ADD %s, %s", srcStep, src)
		})
		addField(planeField("outerDst"), dstRow)
		addField(planeField("outerSrc"), srcRow)
	})
	emit("RET")
}

// copyRuns copies runs of bytes under two loops.
func copyRuns() {
	function("copyRuns", "(p *planeArgs)")
	get(parameter("p"), block)
	get(planeField("dst"), dstRow)
	get(planeField("src"), srcRow)
	get(planeField("innerDst"), dstStep)
	get(planeField("innerSrc"), srcStep)
	forEachRunLength(planeField("run"), eachRun)
}

// forEachRunLength emits a loop, which must return, for each range of lengths of a run, and picks
// among them. A length that is no power of two is covered by moves that overlap.
func forEachRunLength(length string, loop func(copyRun func())) {
	const longest = 4 * vectorBytes
	get(length, runBytes)
	for size := longest; size > 1; size /= 2 {
		unless(is(runBytes, "NE", size), func() { loop(func() { move(size, src, dst) }) })
		unless(is(runBytes, "LT", size), func() {
			emit("SUB $%d, %s, %s", size, runBytes, lastMove)
			loop(func() {
				move(size, src, dst)
				if size == longest {
					offset := register("R14")
					emit("MOVD $%d, %s", size, offset)
					while(is(offset, "LT", lastMove), func() {
						moveAt(size, offset)
						advance(offset, size)
					})
				}
				moveAt(size, lastMove)
			})
		})
	}
	loop(func() { move(1, src, dst) })
}

// transpose copies 4-byte elements that are adjacent in dst along the inner loop and in src
// along the outer. Both loops have at least four steps, and their last blocks may overlap.
func transpose() {
	function("transpose", "(p *planeArgs)")
	get(parameter("p"), block)
	get(planeField("dst"), dst)
	get(planeField("src"), src)
	get(planeField("outerDst"), dstStep)
	get(planeField("innerSrc"), srcStep)
	rows := []register{"R12", "R13", "R14", "R15"}
	pointAtRows := func(matrix, row, column, stride register) {
		emit("MADD %s, %s, %s, %s", stride, matrix, row, rows[0])
		emit("ADD %s<<2, %s", column, rows[0])
		spaceRows(rows, stride)
	}
	inFours(outer, "R8", planeField("outerSize"), func() {
		inFours(inner, "R9", planeField("innerSize"), func() {
			pointAtRows(src, inner, outer, srcStep)
			var x [lanes]vector
			for i, row := range rows {
				x[i] = load(vectorBytes, at(row, 0))
			}
			pointAtRows(dst, outer, inner, dstStep)
			for i, column := range shuffled(shuffled(x)) {
				store(column, vectorBytes, at(rows[i], 0))
			}
		})
	})
	emit("RET")
}

// shuffled interleaves the first half of sixteen elements with the second. Twice makes a transposition.
func shuffled(x [lanes]vector) [lanes]vector {
	low, high := native("VZIP1", "S4"), native("VZIP2", "S4")
	return [lanes]vector{low.of(x[0], x[2]), high.of(x[0], x[2]), low.of(x[1], x[3]), high.of(x[1], x[3])}
}

// inFours steps index through size by four, pulling the last step back so that it fits.
func inFours(index, last register, size string, body func()) {
	advance(get(size, last), -lanes)
	get("ZR", index)
	top := here("block")
	body()
	unless(is(index, "EQ", last), func() {
		advance(index, lanes)
		is(index, "LE", last)(top)
		get(last, index)
		emit("B %s", top)
	})
}
