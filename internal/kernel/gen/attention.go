package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	elementsPerPrefetch = 16
	// streamVectors is the width of the widest tile of dotRows and mixRows.
	streamVectors = 4
)

var streamField = fieldOf("streamArgs")

func attention() {
	for _, typeOfB = range append([]weightType{floatWeights}, halfWeights...) {
		bothWidths(dotRows)
		bothWidths(mixRows)
	}
	typeOfB = floatWeights
	bothWidths(expRows)
	rotations()
}

// A streamLoop holds the registers that dotRows and mixRows have in common.
type streamLoop struct {
	lda, ldb, ahead, aheadStep Register
	// b and c are at the tile's first column of the result, of which so many are left.
	b, c, columns Register
}

func streamRegister(field string) Register {
	r := GP64()
	MOVQ(streamField(field), r)
	return r
}

// streamFunction emits body once for each number of rows.
func streamFunction(name string, body func(l streamLoop, rows int)) {
	function(name+typeOfB.name, "func(p *streamArgs)")
	Load(Param("p"), block)
	l := streamLoop{
		lda: streamRegister("lda"), ldb: streamRegister("ldb"), ahead: streamRegister("ahead"), aheadStep: streamRegister("aheadStep"),
		b: streamRegister("b"), c: streamRegister("c"), columns: streamRegister("n"),
	}
	for rows := mostSums() / streamVectors; rows > 1; rows-- {
		CMPQ(streamField("m"), U8(rows))
		unless(JNE, func() {
			body(l, rows)
			leave()
		})
	}
	body(l, 1)
	leave()
}

// prefetch keeps pace with the reading of some vectors of B.
func (l streamLoop) prefetch(vectors int) {
	for range (vectors*lanes + elementsPerPrefetch - 1) / elementsPerPrefetch {
		PREFETCHT0(at(l.ahead))
		ADDQ(l.aheadStep, l.ahead)
	}
}

// rowsOfA addresses up to six rows from two registers, and returns a function that moves them all along.
func (l streamLoop) rowsOfA(rows int) (addresses []Mem, advance func(bytes int)) {
	bases := []Register{streamRegister("a")}
	if rows > 3 {
		fourth := GP64()
		LEAQ(at(bases[0]).Idx(l.lda, 2), fourth)
		ADDQ(l.lda, fourth)
		bases = append(bases, fourth)
	}
	for _, base := range bases {
		addresses = append(addresses, at(base), at(base).Idx(l.lda, 1), at(base).Idx(l.lda, 2))
	}
	return addresses[:rows], func(bytes int) {
		for _, base := range bases {
			ADDQ(U8(bytes), base)
		}
	}
}

// eachRowOfC visits the addresses of a tile's rows.
func (l streamLoop) eachRowOfC(rows int, visit func(row int, address Mem)) {
	pointer := GP64()
	MOVQ(l.c, pointer)
	for r := range rows {
		if r > 0 {
			ADDQ(streamField("ldc"), pointer)
		}
		visit(r, at(pointer))
	}
}

// withPartialVector runs body with the tile's mask set, if any elements are left. Rows of 16 bits are whole vectors.
func withPartialVector(left Register, body func()) {
	if typeOfB.bytes < floatWeights.bytes {
		return
	}
	TESTQ(left, left)
	unless(JE, func() {
		loadMask(tileMask(), left, GP64())
		body()
	})
}

// dotRows keeps a vector of sums for each row of A and each of four rows of B, and then adds up their lanes.
func dotRows() {
	streamFunction("dotRows", func(l streamLoop, rows int) {
		for _, keys := range []int{streamVectors, 1} {
			while(func() { CMPQ(l.columns, U8(keys)) }, JGE, func() {
				t := tile{rows: rows, vectors: keys}
				l.dot(t)
				l.storeTotals(t)
				LEAQ(at(l.b).Idx(l.ldb, uint8(keys)), l.b)
				ADDQ(U8(4*keys), l.c)
				SUBQ(U8(keys), l.columns)
			})
		}
	})
}

func (l streamLoop) dot(t tile) {
	t.clear()
	a, advanceA := l.rowsOfA(t.rows)
	first, triple, left := GP64(), GP64(), streamRegister("k")
	MOVQ(l.b, first)
	LEAQ(at(l.ldb).Idx(l.ldb, 2), triple)
	b := rowsAt(first, l.ldb, triple)[:t.vectors]
	while(func() { CMPQ(left, U8(lanes)) }, JGE, func() {
		l.prefetch(t.vectors)
		for r := range a {
			VMOVUPS(a[r], spare(1+r))
		}
		for v := range b {
			typeOfB.load(b[v], nil, spare(0))
			for r := range a {
				VFMADD231PS(spare(0), spare(1+r), t.sum(r, v))
			}
		}
		advanceA(vectorBytes)
		ADDQ(U8(lanes*typeOfB.bytes), first)
		SUBQ(U8(lanes), left)
	})
	withPartialVector(left, func() {
		l.prefetch(t.vectors)
		for r := range a {
			load(a[r], tileMask(), spare(1))
			for v := range b {
				load(b[v], tileMask(), spare(0))
				VFMADD231PS(spare(0), spare(1), t.sum(r, v))
			}
		}
	})
}

// storeTotals adds up the lanes of each sum. A lone one goes the way of four, and so rounds as they do.
func (l streamLoop) storeTotals(t tile) {
	fold := func(low, high func(...Op), a, b Register) Register {
		return add(apply(low, a, b), apply(high, a, b))
	}
	l.eachRowOfC(t.rows, func(r int, address Mem) {
		pair := func(v int) Register {
			return fold(VUNPCKLPS, VUNPCKHPS, t.sum(r, v%t.vectors), t.sum(r, (v+1)%t.vectors))
		}
		totals := mergeBlocks(fold(VUNPCKLPD, VUNPCKHPD, pair(0), pair(2)), add).(Vec).AsX()
		if t.vectors == 1 {
			VMOVSS(totals, address)
		} else {
			VMOVUPS(totals, address)
		}
	})
}

// mixRows goes down B once for each strip of columns.
func mixRows() {
	streamFunction("mixRows", func(l streamLoop, rows int) {
		for vectors := streamVectors; vectors > 0; vectors /= 2 {
			while(func() { CMPQ(l.columns, U8(vectors*lanes)) }, JGE, func() {
				l.mix(tile{rows: rows, vectors: vectors})
				ADDQ(U32(vectors*lanes*typeOfB.bytes), l.b)
				ADDQ(U32(vectors*vectorBytes), l.c)
				SUBQ(U8(vectors*lanes), l.columns)
			})
		}
		withPartialVector(l.columns, func() { l.mix(tile{rows: rows, vectors: 1, masked: true}) })
	})
}

func (l streamLoop) mix(t tile) {
	eachSum := func(visit func(sum, mask Register, address Mem)) {
		l.eachRowOfC(t.rows, func(r int, row Mem) {
			for v := range t.vectors {
				visit(t.sum(r, v), t.mask(v), row.Offset(v*vectorBytes))
			}
		})
	}
	eachSum(func(sum, mask Register, address Mem) { load(address, mask, sum) })
	a, advanceA := l.rowsOfA(t.rows)
	weights := vecs(t.rows*t.vectors, t.rows+1)
	x, row := weights[t.rows], GP64()
	MOVQ(l.b, row)
	repeat(GP64(), streamField("k"), func() {
		l.prefetch(t.vectors)
		for r := range a {
			VBROADCASTSS(a[r], weights[r])
		}
		for v := range t.vectors {
			typeOfB.load(at(row).Offset(v*lanes*typeOfB.bytes), t.mask(v), x)
			for r := range a {
				VFMADD231PS(x, weights[r], t.sum(r, v))
			}
		}
		advanceA(4)
		ADDQ(l.ldb, row)
	})
	eachSum(store)
}

// expRows need not keep a NaN in the maximum, since it reaches the total by itself.
func expRows() {
	function("expRows", "func(x, largest, totals *float32, n, rows, stride int)")
	x, largest, totals := integer("x"), integer("largest"), integer("totals")
	greater := func(a Register, b Op) Register { return apply(VMAXPS, a, b) }
	repeat(GP64(), integer("rows"), func() {
		before := newVector()
		VBROADCASTSS(at(largest), before)
		shift := greater(before, sweepToTotal(4, math.Inf(-1), greater, func(c cursor, total Register) {
			VMAXPS(c.orElse(c.load(x), math.Inf(-1)), total, total)
		}))
		total := sweepToTotal(2, 0, add, func(c cursor, total Register) {
			e := decay(sub(c.load(x), shift))
			c.store(e, x)
			VADDPS(c.orElse(e, 0), total, total)
		})
		VMOVSS(shift.(Vec).AsX(), at(largest))
		VMOVSS(total.(Vec).AsX(), at(totals))
		ADDQ(U8(4), largest)
		ADDQ(U8(4), totals)
		ADDQ(integer("stride"), x)
	})
	leave()
}

// rotations have one width, and take whole vectors of pairs. Their strides are in bytes.
func rotations() {
	const signature = "func(dst, src, cos, sin *float32, pairs, rows, dstStride, srcStride"
	function("rotateHalves", signature+", apart int)")
	apart := integer("apart")
	eachPairs(lanes, func(from Mem) Register { return converted(VMOVUPS, from) }, func(dst, src Mem, cos, sin Register) {
		a, b := converted(VMOVUPS, src), converted(VMOVUPS, src.Idx(apart, 1))
		first, second := mul(a, cos), mul(b, cos)
		VFNMADD231PS(b, sin, first)
		VFMADD231PS(a, sin, second)
		VMOVUPS(first, dst)
		VMOVUPS(second, dst.Idx(apart, 1))
	})

	function("rotateNeighbours", signature+" int)")
	twiceEach := func(from Mem) Register { return converted(VMOVSLDUP, converted(VPMOVZXDQ, from)) }
	eachPairs(lanes/2, twiceEach, func(dst, src Mem, cos, sin Register) {
		x := converted(VMOVUPS, src)
		y := mul(apply(VPERMILPS, x, swapNeighbours), sin)
		VFMADDSUB231PS(x, cos, y)
		VMOVUPS(y, dst)
	})
}

// eachPairs takes some pairs at a time down all the rows, and then moves a vector along them.
func eachPairs(pairs int, angles func(from Mem) Register, turn func(dst, src Mem, cos, sin Register)) {
	dst, src, cosines, sines, left := integer("dst"), integer("src"), integer("cos"), integer("sin"), integer("pairs")
	dstStride, srcStride := integer("dstStride"), integer("srcStride")
	while(func() { TESTQ(left, left) }, JG, func() {
		cos, sin := angles(at(cosines)), angles(at(sines))
		to, from := GP64(), GP64()
		MOVQ(dst, to)
		MOVQ(src, from)
		repeat(GP64(), integer("rows"), func() {
			turn(at(to), at(from), cos, sin)
			ADDQ(dstStride, to)
			ADDQ(srcStride, from)
		})
		ADDQ(U8(vectorBytes), dst)
		ADDQ(U8(vectorBytes), src)
		ADDQ(U8(4*pairs), cosines)
		ADDQ(U8(4*pairs), sines)
		SUBQ(U8(pairs), left)
	})
	leave()
}
