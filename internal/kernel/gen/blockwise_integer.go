package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// An integerBlockTile multiplies rows that are rounded to bytes.
type integerBlockTile struct{ blockTile }

func integerBlockTiles() {
	blockTiles("integerBlockTile", func(t blockTile) blockArithmetic { return integerBlockTile{t} })
}

func (t integerBlockTile) product() Register { return t.spare(0) }
func (t integerBlockTile) ones() Register    { return t.spare(1) }

func hasDotProducts() bool { return isa == vnni || isa == avxVNNI }

// sumsInHalves reports whether each word of a sum is two of 16 bits, until the run ends.
func (t integerBlockTile) sumsInHalves() bool { return t.bits == 4 && !hasDotProducts() }

func (t integerBlockTile) setUp() {
	broadcastBits(0x00010001, t.ones())
	broadcastBits(map[int]uint32{4: 0x0f0f0f0f, 8: 0x80808080}[t.bits], t.mask())
}

// startRun reads the footers, which lie so many bytes on.
func (t integerBlockTile) startRun(runLength Register) {
	footers := RDI
	for row := range t.rows {
		if row%4 == 0 {
			LEAQ(at(preparedRows[row/4]).Idx(runLength, 1), footers)
		}
		VBROADCASTSS(rowsAt(footers, preparedStride, preparedTriple)[row%4].Offset(footerStart), vec(2*row))
		VMOVAPS(vec(2*row), vec(2*row+1))
	}
}

func (t integerBlockTile) step() {
	for quad := range 2 {
		for v := range 2 {
			t.decode(quad, v)
		}
		t.eachSum(4*quad, t.multiply)
	}
	t.advanceRows(codesPerStep)
}

// decode puts unsigned bytes in t.codes(v).
func (t integerBlockTile) decode(quad, v int) {
	from := at(nextLine).Offset((2*quad + v) * vectorBytes)
	switch {
	case t.bits == 4 && quad == 0:
		VMOVUPS(from, t.line(v))
		VANDPS(t.mask(), t.line(v), t.codes(v))
	case t.bits == 4:
		VPSRLW(U8(4), t.line(v), t.codes(v))
		VANDPS(t.mask(), t.codes(v), t.codes(v))
	case hasDotProducts():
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

func (t integerBlockTile) multiply(v int, sum Register) {
	switch {
	case hasDotProducts():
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

func (t integerBlockTile) finishRun() {
	if t.sumsInHalves() {
		for _, sum := range vecs(0, 2*t.rows) {
			VPMADDWD(t.ones(), sum, sum)
		}
	}
	withZeros(t.subtractZeros)
	t.loadScales()
	t.eachTotal(func(row, v int, total Mem) {
		if v == 0 {
			VBROADCASTSS(preparedRow(row).Offset(footerScale), t.a())
		}
		sum := vec(2*row + v)
		VCVTDQ2PS(sum, sum)
		VMULPS(t.a(), t.line(v), t.product())
		VFMADD213PS(total, t.product(), sum)
		VMOVUPS(sum, total)
	})
	t.advanceRows(footerBytes)
}

func (t integerBlockTile) subtractZeros() {
	for v := range 2 {
		loadZeros(v, t.line(v))
	}
	t.eachSum(footerNegatedSum, func(v int, sum Register) {
		VPMADDWD(t.a(), t.line(v), t.product())
		VPADDD(t.product(), sum, sum)
	})
}
