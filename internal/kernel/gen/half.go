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
		{"BFloat16", 2, func(from Mem, _, to Register) {
			VPMOVZXWD(from, to)
			VPSLLD(U8(16), to, to)
		}},
	}

	// typeOfB belongs to the kernel that is being emitted.
	typeOfB = floatWeights
)

// halfProducts emits the kernels of products again, for weights that they widen in registers.
func halfProducts() {
	for _, typeOfB = range halfWeights {
		bothWidths(gemmTiles)
		bothWidths(gemmThin)
	}
	typeOfB = floatWeights
}
