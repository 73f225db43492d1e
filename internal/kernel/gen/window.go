package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	windowField = fieldOf("windowArgs")

	tapInput, tapWeights     = RSI, RDI
	pixelStride, pixelTriple = R8, R9
	tapCounters              = []Register{R10, R11, R12}
	pixelIndex, channelBytes = R13, R14
)

// windowOp is a way to combine the taps of a window.
type windowOp struct {
	name    string
	start   float64
	group   int                                         // the rows of weights for each tap: 0 for pools, and else the channels in a group
	combine func(x Mem, member int, mask, sum Register) // with the weights, if any, in spare(1)
}

// windows emits the kernels for a run of output pixels whose windows have the same taps.
func windows() {
	for _, op := range []windowOp{
		{"groupsOf4", 0, 4, func(x Mem, member int, mask, sum Register) {
			VPERMILPS(U8(member*0b01010101), operand(x, mask, spare(0)), spare(0))
			VFMADD231PS(spare(0), spare(1), sum)
		}},
		{"groupsOf8", 0, 8, func(x Mem, member int, mask, sum Register) {
			if wide() {
				VPERMPS(operand(x, mask, spare(0)), memberLanes(member), spare(0))
			} else {
				VBROADCASTSS(x.Offset(4*member), spare(0))
			}
			VFMADD231PS(spare(0), spare(1), sum)
		}},
		{"depthwise", 0, 1, func(x Mem, _ int, mask, sum Register) { VFMADD231PS(operand(x, mask, spare(0)), spare(1), sum) }},
		{"sumPool", 0, 0, func(x Mem, _ int, mask, sum Register) { VADDPS(operand(x, mask, spare(0)), sum, sum) }},
		{"maxPool", math.Inf(-1), 0, func(x Mem, _ int, mask, sum Register) {
			load(x, mask, spare(0))
			keepingNaN(VMAXPS, spare(0), sum)
		}},
	} {
		function(op.name, "func(p *windowArgs)")
		Load(Param("p"), block)
		loadWithTriple(windowField("pixelStride"), pixelStride, pixelTriple)
		MOVQ(windowField("channelBytes"), RCX)
		SHRQ(U8(2), RCX)
		ANDQ(U8(lanes-1), RCX)
		loadMask(tileMask(), RCX, RBX)
		if wide() && op.group == 8 {
			loadMemberLanes()
		}
		XORQ(pixelIndex, pixelIndex)
		op.pixels(4, 2, 1)
		op.pixels(2, 4, 1)
		op.pixels(1, 8, 4, 1)
		leave()
	}
}

// memberLanes is the register whose lanes each have the index of one member of their group of 8. Tiles leave it free.
func memberLanes(member int) Register { return vec(16 + member) }

func loadMemberLanes() {
	for member := range 8 {
		indexes := table(fmt.Sprintf("members%d", member), uint32(member), uint32(8+member))
		VMOVUPS(indexes, memberLanes(member))
	}
}

// pixels computes groups of so many pixels while they last, in tiles of the given widths.
func (op windowOp) pixels(rows int, widths ...int) {
	fits := func(index Register, step int, limit string) func() {
		return func() {
			LEAQ(at(index).Offset(step), RBX)
			CMPQ(RBX, windowField(limit))
		}
	}
	while(fits(pixelIndex, rows, "pixels"), JLE, func() {
		XORQ(channelBytes, channelBytes)
		for _, vectors := range widths {
			while(fits(channelBytes, vectors*vectorBytes, "channelBytes"), JLE, func() {
				op.tile(tile{rows, vectors, false})
				ADDQ(U32(vectors*vectorBytes), channelBytes)
			})
		}
		CMPQ(channelBytes, windowField("channelBytes"))
		unless(JE, func() { op.tile(tile{rows, 1, true}) })
		ADDQ(U8(rows), pixelIndex)
	})
}

func (op windowOp) tile(t tile) {
	for _, s := range t.sums() {
		if op.start == 0 {
			VXORPS(s, s, s)
		} else {
			VMOVUPS(splat(op.start), s)
		}
	}
	MOVQ(pixelIndex, tapInput)
	IMULQ(pixelStride, tapInput)
	ADDQ(windowField("in"), tapInput)
	ADDQ(channelBytes, tapInput)
	if op.group > 0 {
		MOVQ(windowField("weights"), tapWeights)
		ADDQ(channelBytes, tapWeights)
	}
	CMPQ(windowField("taps"), U8(0))
	unless(JE, func() { op.taps(t, 0) })
	t.finish(placement{row: pixelIndex, column: channelBytes, pointer: RBX})
}

// taps loops over dimension d of the window and those within it.
func (op windowOp) taps(t tile, d int) {
	if d == len(tapCounters) {
		op.tap(t)
		return
	}
	repeat(tapCounters[d], windowField("taps").Offset(8*d), func() {
		op.taps(t, d+1)
		ADDQ(windowField("inSkip").Offset(8*d), tapInput)
		if op.group > 0 {
			ADDQ(windowField("weightSkip").Offset(8*d), tapWeights)
		}
	})
}

func (op windowOp) tap(t tile) {
	pixels := rowsAt(tapInput, pixelStride, pixelTriple)
	weights := Register(tapWeights)
	if op.group > 1 {
		weights = RDX
		MOVQ(tapWeights, weights)
	}
	for member := range max(op.group, 1) {
		if member > 0 {
			ADDQ(windowField("weightRow"), weights)
		}
		for v := range t.vectors {
			if op.group > 0 {
				load(at(weights).Offset(v*vectorBytes), t.mask(v), spare(1))
			}
			for r := range t.rows {
				op.combine(pixels[r].Offset(v*vectorBytes), member, t.mask(v), t.sum(r, v))
			}
		}
	}
}
