package main

func lookups() {
	indexedRuns("takeRuns", dst, src)
	indexedRuns("putRuns", src, dst)
	markOutside()
	rank()
	chooseLeaves()
}

// indexedRuns copies runs of bytes between evenly spaced values and the rows of a table, which are dst and src in some order.
func indexedRuns(name string, value, row register) {
	const left, table, offsets, step, last register = "R4", "R5", "R6", "R7", "R8"
	function(name, "(p *indexedArgs)")
	field := fieldOf("indexedArgs")
	get(parameter("p"), block)
	get(field("values"), value)
	get(field("table"), table)
	get(field("offsets"), offsets)
	get(field("step"), step)
	get(field("last"), last)
	forEachRunLength(field("run"), func(copyRun func()) {
		repeat(left, field("count"), func() {
			get(at(offsets, 0), row)
			unless(is(row, "HI", last), func() {
				emit("ADD %s, %s", table, row)
				copyRun()
			})
			advance(offsets, 8)
			emit("ADD %s, %s", step, value)
		})
		emit("RET")
	})
}
