package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// chooseLeaves keeps the leaves of all the rows in registers, a byte to each.
func chooseLeaves() {
	const log2Rows = 7
	function("chooseLeaves", "func(p *forkArgs)")
	field := fieldOf("forkArgs")
	fork, column := RSI, RDI
	forkField := func(name string) Mem { return Mem{Symbol: Symbol{Name: "Fork_" + name}, Base: fork} }
	Load(Param("p"), block)
	MOVQ(field("forks"), fork)
	leaves := vecs(0, 1<<log2Rows/vectorBytes)
	for _, leaf := range leaves {
		VPXOR(leaf, leaf, leaf)
	}
	repeat(RCX, field("count"), func() {
		MOVL(forkField("Column"), EDI)
		CMPQ(column, field("columns"))
		unless(JCC, func() {
			SHLQ(U8(log2Rows), column)
			ADDQ(field("bins"), column)
			limit, left, right := newVector(), newVector(), newVector()
			VPBROADCASTB(forkField("Limit"), limit)
			VPBROADCASTB(forkField("Left"), left)
			VPBROADCASTB(forkField("Right"), right)
			for i, leaf := range leaves {
				moves := newVector()
				load(at(column).Offset(i*vectorBytes), nil, moves)
				VPCMPGTB(limit, moves, moves)
				VPAND(apply(VPCMPEQB, leaf, left), moves, moves)
				VPBLENDVB(moves, right, leaf, leaf)
			}
		})
		ADDQ(U8(8), fork)
	})
	MOVQ(field("leaves"), column)
	for i, leaf := range leaves {
		store(leaf, nil, at(column).Offset(i*vectorBytes))
	}
	leave()
}
