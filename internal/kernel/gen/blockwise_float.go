package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A floatBlockTile multiplies rows of floats by each code less its zero point.
type floatBlockTile struct{ blockTile }

func floatBlockTiles() {
	blockTiles("floatBlockTile", func(t blockTile) blockArithmetic { return floatBlockTile{t} })
}

func (t floatBlockTile) zeros(v int) Register { return t.spare(v) }

func (t floatBlockTile) setUp() { broadcastBits(1<<t.bits-1, t.mask()) }

func (t floatBlockTile) startRun(Register) {
	for _, sum := range vecs(0, 2*t.rows) {
		VXORPS(sum, sum, sum)
	}
	for v := range 2 {
		broadcastBits(1<<(t.bits-1), t.zeros(v))
	}
	withZeros(func() {
		for v := range 2 {
			loadZeros(v, t.line(v))
			VPADDD(t.line(v), t.zeros(v), t.zeros(v))
		}
	})
}

func (t floatBlockTile) step() {
	for k := range codesPerStep {
		for v := range 2 {
			t.decode(k, v)
		}
		t.eachSum(4*k, func(v int, sum Register) { VFMADD231PS(t.a(), t.codes(v), sum) })
	}
	t.advanceRows(4 * codesPerStep)
}

func (t floatBlockTile) decode(k, v int) {
	line, shift, codes := k*t.bits/32, k*t.bits%32, t.codes(v)
	if shift == 0 {
		VMOVUPS(at(nextLine).Offset((2*line+v)*vectorBytes), t.line(v))
		VANDPS(t.mask(), t.line(v), codes)
	} else {
		VPSRLD(U8(shift), t.line(v), codes)
		if shift+t.bits < 32 {
			VANDPS(t.mask(), codes, codes)
		}
	}
	VPSUBD(t.zeros(v), codes, codes)
	VCVTDQ2PS(codes, codes)
}

func (t floatBlockTile) finishRun() {
	t.loadScales()
	t.eachTotal(func(row, v int, total Mem) {
		VFMADD213PS(total, t.line(v), vec(2*row+v))
		VMOVUPS(vec(2*row+v), total)
	})
}
