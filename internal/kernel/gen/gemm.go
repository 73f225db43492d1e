package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	panelColumns = 16
	tileRows     = 6
	depthStep    = 4 // how far the loop over k is unrolled
)

var (
	tileField = fieldOf("tileArgs")

	rowsOfA           = []Register{R8, R9, R10, R11, R12, R13}
	rowOfB, strideOfB = RSI, RDI
	depth             = RCX
	ahead             = RDX // what to prefetch next

	// The strides to the second and the fourth panel, for a tile that spans several.
	nextPanel, lastPanel = R15, RBP
)

// tileLoop is the state of the loop down a panel.
type tileLoop struct {
	placement
	runsLeft, lastStep Mem
	prefetchSkip       Mem // from the last panel of one prefetch to the first of the next
}

// panelVectors is how many vectors a row of a panel fills.
func panelVectors() int { return panelColumns / lanes }

// vectorOfB addresses a vector in the current row of B, over up to four panels.
func vectorOfB(v int) Mem {
	return rowsAt(rowOfB, nextPanel, lastPanel)[v/panelVectors()].Offset(v % panelVectors() * lanes * typeOfB.bytes)
}

// gemmTiles multiplies all the rows of A by as many columns of B as a tile holds: one panel on AVX2, and four on AVX-512.
func gemmTiles() {
	function("gemmTiles"+typeOfB.name, "func(p *tileArgs)")
	Load(Param("p"), block)
	l := tileLoop{placement{row: R14, rows: AllocLocal(8), pointer: RBX}, AllocLocal(8), AllocLocal(8), AllocLocal(8)}
	XORQ(l.row, l.row)
	MOVQ(tileField("ldb"), strideOfB)
	MOVQ(tileField("b"), ahead)
	ADDQ(tileField("prefetch"), ahead)
	MOVQ(tileField("k"), RBX)
	SUBQ(U8(depthStep), RBX)
	MOVQ(RBX, l.lastStep)

	loadWithTriple(tileField("panelStride"), nextPanel, lastPanel)

	widest := mostSums() / tileRows
	if typeOfB.bytes < floatWeights.bytes {
		l.panel(tile{tileRows, widest, false})
		return
	}
	MOVQ(tileField("n"), RBX)
	for vectors := widest; vectors > 0; vectors-- {
		CMPQ(RBX, U8(vectors*lanes))
		unless(JNE, func() { l.panel(tile{tileRows, vectors, false}) })
	}
	MOVQ(RBX, RCX)
	ANDQ(U8(lanes-1), RCX)
	loadMask(tileMask(), RCX, R8)
	for vectors := widest; vectors > 1; vectors-- {
		CMPQ(RBX, U8((vectors-1)*lanes))
		unless(JL, func() { l.panel(tile{tileRows, vectors, true}) })
	}
	l.panel(tile{tileRows, 1, true})
}

// panels returns how many panels the tile spans.
func (t tile) panels() int { return (t.vectors + panelVectors() - 1) / panelVectors() }

func (l tileLoop) panel(t tile) {
	IMUL3Q(I8(1-t.panels()), tileField("prefetchPanel"), RBX)
	ADDQ(tileField("prefetchStep"), RBX)
	MOVQ(RBX, l.prefetchSkip)
	next, finish := here("tile"), newLabel("finish")
	l.prefetchResult(t)
	t.clear()
	l.chooseRows()
	for rows := tileRows; rows > 1; rows-- {
		CMPQ(RBX, U8(rows))
		unless(JNE, func() {
			l.multiply(tile{rows, t.vectors, t.masked})
			JMP(finish)
		})
	}
	l.multiply(tile{1, t.vectors, t.masked})
	place(finish)
	t.scale()
	t.finish(l.placement)
	ADDQ(l.rows, l.row)
	CMPQ(l.row, tileField("m"))
	JL(next)
	leave()
}

// chooseRows sets RBX and l.rows to the height of the next tile. The last rows are shared
// evenly, because a tile of fewer than four has too few sums to hide the latency of FMA.
func (l tileLoop) chooseRows() {
	chosen := newLabel("chosen")
	MOVQ(tileField("m"), RCX)
	SUBQ(l.row, RCX)
	for _, rule := range []struct{ left, rows int }{{15, 6}, {13, 5}, {11, 6}, {9, 5}, {7, 4}} {
		MOVQ(U32(rule.rows), RBX)
		CMPQ(RCX, U8(rule.left))
		JGE(chosen)
	}
	MOVQ(RCX, RBX)
	place(chosen)
	MOVQ(RBX, l.rows)
}

func (l tileLoop) prefetchResult(t tile) {
	prefetch := func(matrix, stride string) {
		l.locate(matrix, stride)
		for r := range tileRows {
			if r > 0 {
				ADDQ(storeField(stride), l.pointer)
			}
			for panel := range t.panels() {
				PREFETCHT0(at(l.pointer).Offset((panel+1)*4*panelColumns - 1))
			}
		}
	}
	prefetch("out", "outStride")
	CMPQ(storeField("residual"), U8(0))
	unless(JE, func() { prefetch("residual", "residualStride") })
}

// multiply adds up a tile over all runs. Without a table there is one run, of evenly spaced rows.
func (l tileLoop) multiply(t tile) {
	run, done := newLabel("run"), newLabel("multiplied")
	MOVQ(tileField("b"), rowOfB)
	MOVQ(tileField("runs"), RBX)
	MOVQ(RBX, l.runsLeft)
	MOVQ(tileField("table"), RBX)
	TESTQ(RBX, RBX)
	unless(JNE, func() {
		MOVQ(tileField("lda"), RBX)
		MOVQ(l.row, rowsOfA[0])
		IMULQ(RBX, rowsOfA[0])
		ADDQ(tileField("a"), rowsOfA[0])
		for r := 1; r < t.rows; r++ {
			LEAQ(at(rowsOfA[r-1]).Idx(RBX, 1), rowsOfA[r])
		}
		JMP(run)
	})
	LEAQ(at(RBX).Idx(R14, 8), RBX)
	lookUp := here("lookUp")
	for r := range t.rows {
		MOVQ(at(RBX).Offset(8*r), rowsOfA[r])
	}
	place(run)
	l.multiplyRun(t)
	DECQ(l.runsLeft)
	JE(done)
	MOVQ(tileField("m"), RCX)
	LEAQ(at(RBX).Idx(RCX, 8), RBX)
	JMP(lookUp)
	place(done)
}

func (l tileLoop) multiplyRun(t tile) {
	XORQ(depth, depth)
	while(func() { CMPQ(depth, l.lastStep) }, JLE, func() {
		l.prefetchNext(t)
		for k := range depthStep {
			t.addOuterProduct(k)
		}
		ADDQ(U8(depthStep), depth)
	})
	while(func() { CMPQ(depth, tileField("k")) }, JL, func() {
		t.addOuterProduct(0)
		INCQ(depth)
	})
}

func (l tileLoop) prefetchNext(t tile) {
	PREFETCHT1(at(ahead))
	for range t.panels() - 1 {
		ADDQ(tileField("prefetchPanel"), ahead)
		PREFETCHT1(at(ahead))
	}
	ADDQ(l.prefetchSkip, ahead)
}

func (t tile) addOuterProduct(k int) {
	b, a := vecs(mostSums(), t.vectors), spare(t.vectors)
	for v := range t.vectors {
		typeOfB.load(vectorOfB(v), t.mask(v), b[v])
	}
	ADDQ(strideOfB, rowOfB)
	for r := range t.rows {
		VBROADCASTSS(at(rowsOfA[r]).Idx(depth, 4).Offset(4*k), a)
		for v := range t.vectors {
			VFMADD231PS(b[v], a, t.sum(r, v))
		}
		// So many panels do not stay in L1 from one tile to the next.
		if t.panels() > 2 && r < t.panels() {
			PREFETCHT0(vectorOfB(r).Offset(depthStep * vectorBytes))
		}
	}
}

// gemmThin multiplies one row of A by four whole panels of B, or two or three rows by as many as fit: two on AVX2, and four on AVX-512.
func gemmThin() {
	function("gemmThin"+typeOfB.name, "func(p *tileArgs)")
	Load(Param("p"), block)
	MOVQ(tileField("b"), rowOfB)
	MOVQ(tileField("ldb"), strideOfB)
	MOVQ(tileField("a"), rowsOfA[0])
	MOVQ(tileField("lda"), RBX)
	LEAQ(at(rowsOfA[0]).Idx(RBX, 1), rowsOfA[1])
	LEAQ(at(rowsOfA[0]).Idx(RBX, 2), rowsOfA[2])
	loadWithTriple(tileField("panelStride"), nextPanel, lastPanel)
	several := min(4*panelVectors(), mostSums()/3)
	for _, t := range []tile{{1, 4 * panelVectors(), false}, {2, several, false}} {
		CMPQ(tileField("m"), U8(t.rows))
		unless(JNE, t.streamPanels)
	}
	tile{3, several, false}.streamPanels()
}

func (t tile) streamPanels() {
	a, b := vecs(mostSums(), 3), spare(3)
	t.clear()
	XORQ(depth, depth)
	while(func() { CMPQ(depth, tileField("k")) }, JL, func() {
		for r := range t.rows {
			VBROADCASTSS(at(rowsOfA[r]).Idx(depth, 4), a[r])
		}
		for v := range t.vectors {
			typeOfB.load(vectorOfB(v), nil, b)
			for r := range t.rows {
				VFMADD231PS(b, a[r], t.sum(r, v))
			}
		}
		ADDQ(strideOfB, rowOfB)
		INCQ(depth)
	})
	t.scale()
	t.finish(placement{row: U32(0), pointer: RBX})
	leave()
}

// fmaPeak does rounds of twelve independent FMAs: the yardstick of the benchmarks.
func fmaPeak() {
	function("fmaPeak", "func(rounds int)")
	t := tile{tileRows, 2, false}
	t.clear()
	VXORPS(spare(0), spare(0), spare(0))
	repeat(RCX, Load(Param("rounds"), RAX), func() {
		for _, s := range t.sums() {
			VFMADD231PS(spare(0), spare(0), s)
		}
	})
	leave()
}
