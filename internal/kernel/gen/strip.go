package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var stripField = fieldOf("stripArgs")

// A strip is some outputs in a row of a depthwise convolution. A row of its filter stays in
// registers, so that each input is loaded once for all the outputs that read it.
type strip struct{ pixels, width, stride int }

func depthwiseStrip() {
	function("depthwiseStrip", "func(p *stripArgs)")
	Load(Param("p"), block)
	for _, width := range []int{3, 5, 7} {
		CMPQ(stripField("width"), U8(width))
		unless(JNE, func() {
			for _, stride := range []int{1, 2} {
				CMPQ(stripField("stride"), U8(stride))
				unless(JNE, func() {
					CMPQ(stripField("pixels"), U8(8))
					unless(JNE, strip{8, width, stride}.channels)
					strip{7, width, stride}.channels()
				})
			}
		})
	}
	leave()
}

func (s strip) channels() {
	t, row, columns, tapStride, pixels := tile{s.pixels, 1, false}, R10, R11, R9, R13
	weights, x := vecs(8, s.width), vec(15)
	MOVQ(stripField("pixelStride"), pixelStride)
	MOVQ(stripField("tapStride"), tapStride)
	MOVQ(stripField("columns"), columns)
	MOVQ(stripField("pixels"), pixels)
	XORQ(channelBytes, channelBytes)
	next := here("vector")
	t.clear()
	MOVQ(stripField("in"), row)
	ADDQ(stripField("start"), row)
	ADDQ(channelBytes, row)
	MOVQ(stripField("weights"), tapWeights)
	ADDQ(channelBytes, tapWeights)
	repeat(RCX, stripField("rows"), func() {
		for _, w := range weights {
			VMOVUPS(at(tapWeights), w)
			ADDQ(tapStride, tapWeights)
		}
		MOVQ(row, tapInput)
		for column := range (s.pixels-1)*s.stride + s.width {
			TESTQ(U32(1<<column), columns)
			unless(JE, func() {
				VMOVUPS(rowsAt(tapInput, pixelStride, nil)[column%2], x)
				for pixel := range s.pixels {
					if tap := column - pixel*s.stride; tap >= 0 && tap < s.width {
						VFMADD231PS(x, weights[tap], t.sum(pixel, 0))
					}
				}
			})
			if column%2 == 1 {
				LEAQ(at(tapInput).Idx(pixelStride, 2), tapInput)
			}
		}
		ADDQ(stripField("rowStride"), row)
	})
	t.finish(placement{row: U32(0), column: channelBytes, rows: pixels, pointer: RBX})
	ADDQ(U8(vectorBytes), channelBytes)
	CMPQ(channelBytes, stripField("channelBytes"))
	JL(next)
	leave()
}
