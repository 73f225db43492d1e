package main

// chooseLeaves keeps the leaves of all the rows in registers, a byte to each.
func chooseLeaves() {
	const log2Rows = 7
	const fork, column, bins, columns, count register = "R2", "R3", "R4", "R5", "R6"
	cmgt := instruction{"cmgt v%d.16b, v%d.16b, v%d.16b", 0x4e203400}
	cmeq := native("VCMEQ", "B16")
	function("chooseLeaves", "(p *forkArgs)")
	field := fieldOf("forkArgs")
	get(parameter("p"), block)
	get(field("forks"), fork)
	get(field("bins"), bins)
	get(field("columns"), columns)
	var leaves [1 << log2Rows / vectorBytes]vector
	for i := range leaves {
		leaves[i] = zero.onto(hold())
	}
	broadcastField := func(name string) vector {
		v := temporary()
		emit("ADD $Fork_%s, %s, %s", name, fork, scratch)
		emit("VLD1R (%s), [V%d.B16]", scratch, v)
		return v
	}
	repeat(count, field("count"), func() {
		emit("MOVWU (Fork_Column)(%s), %s", fork, column)
		unless(is(column, "HS", columns), func() {
			emit("ADD %s<<%d, %s, %[1]s", column, log2Rows, bins)
			limit, left, right := broadcastField("Limit"), broadcastField("Left"), broadcastField("Right")
			for i, leaf := range leaves {
				isAbove := cmgt.of(load(vectorBytes, at(column, i*vectorBytes)), limit)
				bit.onto(leaf, right, and.of(isAbove, cmeq.of(leaf, left)))
			}
		})
		emit("ADD $Fork__size, %s", fork)
	})
	get(field("leaves"), column)
	for i, leaf := range leaves {
		store(leaf, vectorBytes, at(column, i*vectorBytes))
	}
	emit("RET")
}
