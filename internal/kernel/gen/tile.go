package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A tile keeps its sums in the first three quarters of the registers, and leaves the rest for operands and its mask.
type tile struct {
	rows, vectors int
	masked        bool // the last vector of each row is partial
}

var storeField = fieldOf("storeArgs")

// mostSums is how many registers a tile may fill.
func mostSums() int {
	if wide() {
		return 24
	}
	return 12
}

// spare returns one of the registers after the sums: 4 on AVX2, of which the last is the tile's mask, and 8 on AVX-512.
func spare(i int) Register { return vec(mostSums() + i) }

func tileMask() Register {
	if wide() {
		return K1
	}
	return spare(3)
}

func (t tile) sum(row, vector int) Register { return vec(row*t.vectors + vector) }
func (t tile) sums() []Register             { return vecs(0, t.rows*t.vectors) }

func (t tile) mask(vector int) Register {
	if t.masked && vector == t.vectors-1 {
		return tileMask()
	}
	return nil
}

func (t tile) clear() {
	for _, s := range t.sums() {
		VXORPS(s, s, s)
	}
}

func (t tile) scale() {
	CMPL(storeField("alpha"), U32(0x3f800000))
	unless(JE, func() {
		VBROADCASTSS(storeField("alpha"), spare(0))
		for _, s := range t.sums() {
			VMULPS(spare(0), s, s)
		}
	})
}

// placement says where in the result a tile belongs.
type placement struct {
	row     Op
	column  Op       // in bytes; nil for the first
	rows    Op       // how many of the tile's rows are real; nil for all
	pointer Register // a register that is free for use
}

// locate points p.pointer at the tile's corner in the matrix that the named fields describe.
func (p placement) locate(matrix, stride string) {
	MOVQ(p.row, p.pointer)
	IMULQ(storeField(stride), p.pointer)
	ADDQ(storeField(matrix), p.pointer)
	if p.column != nil {
		ADDQ(p.column, p.pointer)
	}
}

// eachVector visits the tile's sums with their addresses in a matrix.
func (t tile) eachVector(p placement, matrix, stride string, visit func(sum, mask Register, address Mem)) {
	done := newLabel("rowsDone")
	p.locate(matrix, stride)
	for r := range t.rows {
		if r > 0 {
			if p.rows != nil {
				CMPQ(p.rows, U8(r))
				JE(done)
			}
			ADDQ(storeField(stride), p.pointer)
		}
		for v := range t.vectors {
			visit(t.sum(r, v), t.mask(v), at(p.pointer).Offset(v*vectorBytes))
		}
	}
	place(done)
}

// finish adds the bias and the residual, clips, and stores the tile.
func (t tile) finish(p placement) {
	CMPQ(storeField("bias"), U8(0))
	unless(JE, func() { t.addBias(p) })
	CMPQ(storeField("residual"), U8(0))
	unless(JE, func() {
		t.eachVector(p, "residual", "residualStride", func(sum, mask Register, address Mem) {
			VADDPS(operand(address, mask, spare(0)), sum, sum)
		})
	})
	CMPB(storeField("clip"), U8(0))
	unless(JE, func() {
		VBROADCASTSS(storeField("low"), spare(0))
		VBROADCASTSS(storeField("high"), spare(1))
		for _, s := range t.sums() {
			VMAXPS(s, spare(0), s)
			VMINPS(s, spare(1), s)
		}
	})
	t.eachVector(p, "out", "outStride", store)
}

func (t tile) addBias(p placement) {
	MOVQ(storeField("bias"), p.pointer)
	if p.column != nil {
		ADDQ(p.column, p.pointer)
	}
	for v := range t.vectors {
		load(at(p.pointer).Offset(v*vectorBytes), t.mask(v), spare(0))
		for r := range t.rows {
			VADDPS(spare(0), t.sum(r, v), t.sum(r, v))
		}
	}
}
