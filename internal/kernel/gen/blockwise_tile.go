package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	blockTileField = fieldOf("blockTileArgs")

	nextLine, blockHeader, preparedStride, preparedTriple = RSI, R12, R10, R11
	// Each of these points to the first of four prepared rows.
	preparedRows = []Register{R8, R9}
)

// The values of a ScaleType of 16 bits.
const float16Scales, bfloat16Scales = 1, 2

// streamAhead is how many bytes before their use weights are fetched. On a Zen 5, half or twice this is slower.
const streamAhead = 4096

// A blockTile is so many rows, of two vectors each, times codes of so many bits. The sums of
// a run are the first registers. The totals are in memory, since they change only once for each run.
type blockTile struct{ rows, bits int }

func mostBlockRows() int { return lanes / 2 }

func (blockTile) line(v int) Register  { return vec(2*mostBlockRows() + v) }
func (blockTile) codes(v int) Register { return vec(2*mostBlockRows() + 2 + v) }
func (blockTile) a() Register          { return vec(2*mostBlockRows() + 4) }
func (blockTile) mask() Register       { return vec(2*mostBlockRows() + 5) }
func (blockTile) spare(i int) Register { return vec(2*mostBlockRows() + 6 + i) }

// codesPerStep is those of a column in one line of 4-bit codes, or in two of 8-bit ones.
const codesPerStep = 8

// blockArithmetic is how a tile sums a run, in integers or in floats.
type blockArithmetic interface {
	// setUp fills the registers that last for a whole panel.
	setUp()
	startRun(length Register)
	// step multiplies the next codes, and moves on in the rows.
	step()
	// finishRun scales the sums, and adds them to the totals.
	finishRun()
}

// blockTiles emits a function with a body for each height of tile and width of code.
func blockTiles(name string, arithmetic func(blockTile) blockArithmetic) {
	function(name, "func(p *blockTileArgs)")
	Load(Param("p"), block)
	MOVQ(blockTileField("panel"), nextLine)
	MOVQ(blockTileField("a"), preparedRows[0])
	loadWithTriple(blockTileField("aStride"), preparedStride, preparedTriple)
	LEAQ(at(preparedRows[0]).Idx(preparedStride, 4), preparedRows[1])
	for _, bits := range []int{4, 8} {
		CMPQ(blockTileField("bits"), U8(bits))
		unless(JNE, func() {
			for rows := 1; rows <= mostBlockRows(); rows++ {
				t := blockTile{rows, bits}
				CMPQ(blockTileField("rows"), U8(rows))
				unless(JNE, func() { t.multiplyPanel(arithmetic(t)) })
			}
		})
	}
	leave()
}

func (t blockTile) multiplyPanel(arithmetic blockArithmetic) {
	stepBytes := t.bits / 4 * 2 * vectorBytes
	arithmetic.setUp()
	VXORPS(t.a(), t.a(), t.a())
	t.eachTotal(func(_, _ int, total Mem) { VMOVUPS(t.a(), total) })
	repeat(RBX, blockTileField("blocks"), func() {
		MOVQ(nextLine, blockHeader)
		fetchLines(blockHeader, 2*vectorBytes)
		ADDQ(blockTileField("codesStart"), nextLine)
		repeat(RDX, blockTileField("runsPerBlock"), func() {
			MOVQ(blockTileField("runLength"), RCX)
			arithmetic.startRun(RCX)
			top := here("step")
			fetchLines(nextLine, stepBytes)
			arithmetic.step()
			ADDQ(U32(stepBytes), nextLine)
			SUBQ(U8(codesPerStep), RCX)
			JG(top)
			arithmetic.finishRun()
		})
	})
	leave()
}

// fetchLines fetches the bytes that will be read streamAhead later than so many from a register on.
func fetchLines(from Register, bytes int) {
	for line := 0; line < bytes; line += 64 {
		PREFETCHT0(at(from).Offset(streamAhead + line))
	}
}

func (t blockTile) advanceRows(bytes int) {
	for _, rows := range preparedRows[:(t.rows+3)/4] {
		ADDQ(U8(bytes), rows)
	}
}

func preparedRow(row int) Mem {
	return rowsAt(preparedRows[row/4], preparedStride, preparedTriple)[row%4]
}

// eachSum visits the sums, with a word from so far into their row in every lane of t.a().
func (t blockTile) eachSum(offset int, visit func(v int, sum Register)) {
	for row := range t.rows {
		VBROADCASTSS(preparedRow(row).Offset(offset), t.a())
		for v := range 2 {
			visit(v, vec(2*row+v))
		}
	}
}

func (t blockTile) eachTotal(visit func(row, v int, total Mem)) {
	sums := RDI
	MOVQ(blockTileField("sums"), sums)
	for row := range t.rows {
		if row > 0 {
			ADDQ(blockTileField("sumStride"), sums)
		}
		for v := range 2 {
			visit(row, v, at(sums).Offset(v*vectorBytes))
		}
	}
}

// loadScales puts the block's scales in t.line.
func (t blockTile) loadScales() {
	loaded := newLabel("loaded")
	widen := func(scaleType int, load func(from Mem, to Register)) {
		CMPQ(blockTileField("scaleType"), U8(scaleType))
		unless(JNE, func() {
			for v := range 2 {
				load(at(blockHeader).Offset(v*vectorBytes/2), t.line(v))
			}
			JMP(loaded)
		})
	}
	widen(bfloat16Scales, func(from Mem, to Register) {
		VPMOVZXWD(from, to)
		VPSLLD(U8(16), to, to)
	})
	widen(float16Scales, func(from Mem, to Register) { VCVTPH2PS(from, to) })
	for v := range 2 {
		VMOVUPS(at(blockHeader).Offset(v*vectorBytes), t.line(v))
	}
	place(loaded)
}

// loadZeros reads a vector of the block's zero points, less the middle code.
func loadZeros(v int, to Register) {
	MOVQ(blockTileField("zerosStart"), RDI)
	VPMOVSXBD(at(blockHeader).Idx(RDI, 1).Offset(v*lanes), to)
}

func withZeros(body func()) {
	CMPB(blockTileField("hasZeros"), U8(0))
	unless(JE, body)
}
