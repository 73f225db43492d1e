package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func lookups() {
	indexedRuns("takeRuns", false)
	indexedRuns("putRuns", true)
	markOutside()
	rank()
	chooseLeaves()
}

// indexedRuns copies runs of bytes between evenly spaced values and a table.
func indexedRuns(name string, puts bool) {
	function(name, "func(p *indexedArgs)")
	field := fieldOf("indexedArgs")
	value, row, table, offsets, step, last := RDI, RSI, R8, R9, R10, R11
	Load(Param("p"), block)
	MOVQ(field("values"), value)
	MOVQ(field("table"), table)
	MOVQ(field("offsets"), offsets)
	MOVQ(field("step"), step)
	MOVQ(field("last"), last)
	dst, src := value, row
	if puts {
		dst, src = row, value
	}
	forEachRunLength(field("run"), dst, src, func(copyRun func()) {
		repeat(RCX, field("count"), func() {
			MOVQ(at(offsets), row)
			CMPQ(row, last)
			unless(JHI, func() {
				ADDQ(table, row)
				copyRun()
			})
			ADDQ(U8(8), offsets)
			ADDQ(step, value)
		})
		leave()
	})
}
