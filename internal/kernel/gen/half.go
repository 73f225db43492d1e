package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A weightType is how the B of a product is stored.
type weightType struct {
	name  string // ends the names of its kernels
	bytes int
	load  func(from Mem, mask, to Register)
}

var (
	floatWeights = weightType{"", 4, load}
	// Weights of 16 bits come only in whole tiles, so they take no mask.
	halfWeights = []weightType{
		{"Float16", 2, func(from Mem, _, to Register) { VCVTPH2PS(from, to) }},
		{"BFloat16", 2, loadBFloat16},
	}

	// typeOfB belongs to the kernel that is being emitted.
	typeOfB = floatWeights
)

// loadBFloat16 takes one vector operation on AVX2, where a second slows a tile by a tenth.
func loadBFloat16(from Mem, _, to Register) {
	if wide() {
		VPMOVZXWD(from, to)
		VPSLLD(U8(16), to, to)
		return
	}
	VBROADCASTI128(from, to)
	VPSHUFB(toUpperHalves(), to, to)
}

// toUpperHalves returns the shuffle that puts word i in the upper half of lane i, and clears the lower.
func toUpperHalves() Mem {
	const name, cleared = "toUpperHalves", 0x8080
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i := range avx2.lanes {
			DATA(4*i, U32((2*i+1)<<24|2*i<<16|cleared))
		}
	}
	return tables[name]
}

// halfProducts emits the kernels of products again, for weights that they widen in registers.
func halfProducts() {
	for _, typeOfB = range halfWeights {
		bothWidths(gemmTiles)
		bothWidths(gemmThin)
	}
	typeOfB = floatWeights
}
