package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var sparseField = fieldOf("sparseArgs")

func sparse() {
	for _, vectors := range []int{1, 2, 4} {
		sparseKernel("sparseGather", vectors, sparseWalk.gather)
		sparseKernel("sparseScatter", vectors, sparseWalk.scatter)
		sparseKernel("sparseSample", vectors, sparseWalk.sample)
	}
	for _, vectors := range []int{1, 2} {
		sparseKernel("sparseBlocks", vectors, sparseWalk.blocks)
	}
}

// A sparseWalk goes along a run, over dense rows of so many vectors.
type sparseWalk struct {
	vectors                             int
	columns, values, panel, left, limit Register
	// source is the offset in the panel, or the address, of the current column's rows.
	source  GPPhysical
	outside LabelRef
}

func sparseKernel(name string, vectors int, body func(sparseWalk)) {
	function(fmt.Sprint(name, vectors), "func(p *sparseArgs) bool")
	Load(Param("p"), block)
	w := sparseWalk{vectors, RSI, RDI, R8, RCX, R9, RDX, newLabel("outside")}
	MOVQ(sparseField("columns"), w.columns)
	MOVQ(sparseField("values"), w.values)
	MOVQ(sparseField("panel"), w.panel)
	MOVQ(sparseField("count"), w.left)
	MOVQ(sparseField("limit"), w.limit)
	answer := func(ok U8) {
		MOVB(ok, DL)
		Store(DL, ReturnIndex(0))
		leave()
	}
	body(w)
	answer(1)
	place(w.outside)
	answer(0)
}

// readColumn puts a column that is ahead by so many in source, or leaves if it is outside the panel.
func (w sparseWalk) readColumn(ahead int) {
	MOVWQZX(at(w.columns).Offset(2*ahead), w.source)
	CMPQ(w.source, w.limit)
	JAE(w.outside)
}

// eachElement visits the remaining elements, so many at a time, with the value in Y12.
func (w sparseWalk) eachElement(ways int, visit func(way, vector int, panel Mem)) {
	while(func() { CMPQ(w.left, U8(ways)) }, JGE, func() {
		for way := range ways {
			w.readColumn(way)
			SHLQ(U8(bits.TrailingZeros(uint(w.vectors*vectorBytes))), w.source)
			VBROADCASTSS(at(w.values).Offset(4*way), Y12)
			for v := range w.vectors {
				visit(way, v, at(w.panel).Idx(w.source, 1).Offset(v*vectorBytes))
			}
		}
		ADDQ(U8(2*ways), w.columns)
		ADDQ(U8(4*ways), w.values)
		SUBQ(U8(ways), w.left)
	})
}

// eachBlock visits the blocks, with the address of their rows of the panel in source.
func (w sparseWalk) eachBlock(visit func()) {
	repeat(w.left, sparseField("count"), func() {
		w.readColumn(0)
		IMULQ(sparseField("panelStep"), w.source)
		ADDQ(w.panel, w.source)
		visit()
		ADDQ(U8(2), w.columns)
		ADDQ(sparseField("valueStep"), w.values)
	})
}

// loadRow reads the row into the first of the sums' registers.
func (w sparseWalk) loadRow() []Register {
	MOVQ(sparseField("row"), RBX)
	for v := range w.vectors {
		VMOVUPS(at(RBX).Offset(v*vectorBytes), vec(v))
	}
	return vecs(0, w.vectors)
}

// gather keeps several sets of sums, to hide the latency of the additions.
func (w sparseWalk) gather() {
	t := tile{rows: min(4, 8/w.vectors), vectors: w.vectors}
	t.clear()
	add := func(way, v int, panel Mem) { VFMADD231PS(panel, Y12, t.sum(way, v)) }
	w.eachElement(t.rows, add)
	w.eachElement(1, add)
	MOVQ(sparseField("row"), RBX)
	for v := range w.vectors {
		for way := 1; way < t.rows; way++ {
			VADDPS(t.sum(way, v), t.sum(0, v), t.sum(0, v))
		}
		addTo(at(RBX).Offset(v*vectorBytes), t.sum(0, v))
	}
}

// addTo adds x to memory, and overwrites it.
func addTo(total Mem, x Register) {
	VADDPS(total, x, x)
	VMOVUPS(x, total)
}

func (w sparseWalk) scatter() {
	row := w.loadRow()
	w.eachElement(1, func(_, v int, panel Mem) {
		VMOVUPS(panel, Y13)
		VFMADD231PS(row[v], Y12, Y13)
		VMOVUPS(Y13, panel)
	})
}

// sample updates one row of each block.
func (w sparseWalk) sample() {
	row, value := w.loadRow(), R10
	w.eachBlock(func() {
		MOVQ(w.values, value)
		repeat(R11, sparseField("edge"), func() {
			VMULPS(at(w.source), row[0], Y12)
			for v := 1; v < w.vectors; v++ {
				VFMADD231PS(at(w.source).Offset(v*vectorBytes), row[v], Y12)
			}
			VEXTRACTF128(U8(1), Y12, X13)
			VADDPS(X13, X12, X12)
			VMOVHLPS(X12, X12, X13)
			VADDPS(X13, X12, X12)
			VMOVSHDUP(X12, X13)
			VADDSS(X13, X12, X12)
			VADDSS(at(value), X12, X12)
			VMOVSS(X12, at(value))
			ADDQ(U8(4), value)
			ADDQ(sparseField("stride"), w.source)
		})
	})
}

// blocks adds to four rows of the result what all the blocks give them.
func (w sparseWalk) blocks() {
	const unrolled = 4
	t := tile{rows: 4, vectors: w.vectors}
	value, depth, outStep, outTriple, sumStep, stride := R10, R11, R12, R13, R14, RBX
	loadWithTriple(sparseField("outStep"), outStep, outTriple)
	MOVQ(sparseField("sumStep"), sumStep)
	MOVQ(sparseField("stride"), stride)
	ahead := R15
	MOVQ(sparseField("ahead"), ahead)
	t.clear()
	operands := []Register{Y12, Y13}[:w.vectors]
	w.eachBlock(func() {
		MOVQ(w.values, value)
		MOVQ(sparseField("edge"), depth)
		top := here("depth")
		PREFETCHT1(at(ahead))
		ADDQ(sparseField("aheadStep"), ahead)
		for range unrolled {
			for v, x := range operands {
				VMOVUPS(at(w.source).Offset(v*vectorBytes), x)
			}
			for r, weight := range rowsAt(value, outStep, outTriple) {
				VBROADCASTSS(weight, Y14)
				for v, x := range operands {
					VFMADD231PS(x, Y14, t.sum(r, v))
				}
			}
			ADDQ(sumStep, value)
			ADDQ(stride, w.source)
		}
		SUBQ(U8(unrolled), depth)
		JG(top)
	})
	MOVQ(ahead, sparseField("ahead"))
	MOVQ(sparseField("row"), value)
	for r := range t.rows {
		for v := range w.vectors {
			addTo(at(value).Offset(v*vectorBytes), t.sum(r, v))
		}
		ADDQ(stride, value)
	}
}
