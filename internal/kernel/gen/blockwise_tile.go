package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	blockTileField = fieldOf("blockTileArgs")

	nextLine, blockHeader, roundedStride, roundedTriple = RSI, R12, R10, R11
	// Each of these points to the first of four rounded rows.
	roundedRows = []Register{R8, R9}
)

// The values of a ScaleType of 16 bits.
const float16Scales, bfloat16Scales = 1, 2

// streamAhead is how many bytes before their use weights are fetched.
const streamAhead = 2048

// A blockTile is so many rows, of two vectors each, times codes of so many bits. Its integer sums
// are the first registers. Its float sums are in memory, since they change only once for each run.
type blockTile struct{ rows, bits int }

func mostBlockRows() int { return lanes / 2 }

func (blockTile) line(v int) Register  { return vec(2*mostBlockRows() + v) }
func (blockTile) codes(v int) Register { return vec(2*mostBlockRows() + 2 + v) }
func (blockTile) a() Register          { return vec(2*mostBlockRows() + 4) }
func (blockTile) product() Register    { return vec(2*mostBlockRows() + 5) }
func (blockTile) mask() Register       { return vec(2*mostBlockRows() + 6) }
func (blockTile) ones() Register       { return vec(2*mostBlockRows() + 7) }

// sumsInHalves reports whether each word of a sum is two of 16 bits, until the run ends.
func (t blockTile) sumsInHalves() bool { return t.bits == 4 && isa != vnni }

func blockTiles() {
	function("blockTile", "func(p *blockTileArgs)")
	Load(Param("p"), block)
	MOVQ(blockTileField("panel"), nextLine)
	MOVQ(blockTileField("a"), roundedRows[0])
	loadWithTriple(blockTileField("aStride"), roundedStride, roundedTriple)
	LEAQ(at(roundedRows[0]).Idx(roundedStride, 4), roundedRows[1])
	broadcastBits(0x00010001, blockTile{}.ones())
	for _, bits := range []int{4, 8} {
		CMPQ(blockTileField("bits"), U8(bits))
		unless(JNE, func() {
			broadcastBits(map[int]uint32{4: 0x0f0f0f0f, 8: 0x80808080}[bits], blockTile{}.mask())
			for rows := 1; rows <= mostBlockRows(); rows++ {
				CMPQ(blockTileField("rows"), U8(rows))
				unless(JNE, blockTile{rows, bits}.multiplyPanel)
			}
		})
	}
	leave()
}

func (t blockTile) multiplyPanel() {
	const codesPerStep = 8
	VXORPS(t.a(), t.a(), t.a())
	t.eachFloatSum(func(_, _ int, sum Mem) { VMOVUPS(t.a(), sum) })
	repeat(RBX, blockTileField("blocks"), func() {
		MOVQ(nextLine, blockHeader)
		fetchLines(blockHeader, 2*vectorBytes)
		ADDQ(blockTileField("codesStart"), nextLine)
		repeat(RDX, blockTileField("runsPerBlock"), func() {
			MOVQ(blockTileField("runLength"), RCX)
			t.startSums(RCX)
			top := here("step")
			t.step()
			t.advanceRows(codesPerStep)
			SUBQ(U8(codesPerStep), RCX)
			JG(top)
			t.finishRun()
			t.advanceRows(footerBytes)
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
	for _, rows := range roundedRows[:(t.rows+3)/4] {
		ADDQ(U8(bytes), rows)
	}
}

func roundedRow(row int) Mem { return rowsAt(roundedRows[row/4], roundedStride, roundedTriple)[row%4] }

// startSums reads the footers, which lie so many bytes on.
func (t blockTile) startSums(runLength Register) {
	footers := RDI
	for row := range t.rows {
		if row%4 == 0 {
			LEAQ(at(roundedRows[row/4]).Idx(runLength, 1), footers)
		}
		VBROADCASTSS(rowsAt(footers, roundedStride, roundedTriple)[row%4].Offset(footerStart), vec(2*row))
		VMOVAPS(vec(2*row), vec(2*row+1))
	}
}

// eachSum visits the integer sums, with a word from so far into their row in every lane of t.a().
func (t blockTile) eachSum(offset int, visit func(v int, sum Register)) {
	for row := range t.rows {
		VBROADCASTSS(roundedRow(row).Offset(offset), t.a())
		for v := range 2 {
			visit(v, vec(2*row+v))
		}
	}
}

func (t blockTile) eachFloatSum(visit func(row, v int, sum Mem)) {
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

// step multiplies eight codes of each column, which are one line of 4-bit codes or two of 8-bit ones.
func (t blockTile) step() {
	bytes := t.bits / 4 * 2 * vectorBytes
	fetchLines(nextLine, bytes)
	for quad := range 2 {
		for v := range 2 {
			t.decode(quad, v)
		}
		t.eachSum(4*quad, t.multiply)
	}
	ADDQ(U32(bytes), nextLine)
}

// decode puts unsigned bytes in t.codes(v).
func (t blockTile) decode(quad, v int) {
	from := at(nextLine).Offset((2*quad + v) * vectorBytes)
	switch {
	case t.bits == 4 && quad == 0:
		VMOVUPS(from, t.line(v))
		VANDPS(t.mask(), t.line(v), t.codes(v))
	case t.bits == 4:
		VPSRLW(U8(4), t.line(v), t.codes(v))
		VANDPS(t.mask(), t.codes(v), t.codes(v))
	case isa == vnni:
		VMOVUPS(from, t.codes(v))
	default:
		// A pair of products of whole bytes could saturate. So the middle code is taken off, and the signs go to the row.
		VXORPS(from, t.mask(), t.line(v))
		VPABSB(t.line(v), t.codes(v))
		if wide() {
			VPMOVB2M(t.line(v), signsOf(v))
			VXORPS(t.line(v), t.line(v), t.line(v))
		}
	}
}

func signsOf(v int) Register { return []Register{K1, K2}[v] }

func (t blockTile) multiply(v int, sum Register) {
	switch {
	case isa == vnni:
		VPDPBUSD(t.a(), t.codes(v), sum)
	case t.sumsInHalves():
		VPMADDUBSW(t.a(), t.codes(v), t.product())
		VPADDW(t.product(), sum, sum)
	default:
		if wide() {
			VMOVAPS(t.a(), t.product())
			VPSUBB(t.a(), t.line(v), signsOf(v), t.product())
		} else {
			VPSIGNB(t.line(v), t.a(), t.product())
		}
		VPMADDUBSW(t.product(), t.codes(v), t.product())
		VPMADDWD(t.ones(), t.product(), t.product())
		VPADDD(t.product(), sum, sum)
	}
}

// finishRun scales the integer sums, and adds them to the float ones.
func (t blockTile) finishRun() {
	if t.sumsInHalves() {
		for _, sum := range vecs(0, 2*t.rows) {
			VPMADDWD(t.ones(), sum, sum)
		}
	}
	CMPB(blockTileField("hasZeros"), U8(0))
	unless(JE, t.subtractZeros)
	t.loadScales()
	t.eachFloatSum(func(row, v int, total Mem) {
		if v == 0 {
			VBROADCASTSS(roundedRow(row).Offset(footerScale), t.a())
		}
		sum := vec(2*row + v)
		VCVTDQ2PS(sum, sum)
		VMULPS(t.a(), t.line(v), t.product())
		VFMADD213PS(total, t.product(), sum)
		VMOVUPS(sum, total)
	})
}

func (t blockTile) subtractZeros() {
	MOVQ(blockTileField("zerosStart"), RDI)
	for v := range 2 {
		VPMOVSXBD(at(blockHeader).Idx(RDI, 1).Offset(v*lanes), t.line(v))
	}
	t.eachSum(footerNegatedSum, func(v int, sum Register) {
		VPMADDWD(t.a(), t.line(v), t.product())
		VPADDD(t.product(), sum, sum)
	})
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
