package main

// rank passes each row down the places, a column to a lane. Where it beats one, it carries on with what that held.
func rank() {
	const infinity, rowBytes = 0xff << 23, 2 * vectorBytes
	const x, place, rowsLeft, placesLeft register = "R2", "R3", "R4", "R5"
	cmgt := twoSources("cmgt", 0x4ea03400)
	function("rank", "(p *rankArgs)")
	field := fieldOf("rankArgs")
	get(parameter("p"), block)
	get(field("x"), x)
	flip, row := broadcast(hold(), field("flip")), zero.onto(hold())
	one, greatest, nanKey := held(splatBits(1)), held(splatBits(infinity)), held(splatBits(infinity+1))
	key, carriedKey, carriedRow := hold(), hold(), hold()
	repeat(rowsLeft, field("rows"), func() {
		bits := load(vectorBytes, at(x, 0))
		magnitude, sign := fabs.of(bits), signMask.of(bits)
		signed := isub.of(eor.of(magnitude, sign), sign)
		eor.onto(key, bit.onto(signed, nanKey, cmgt.of(magnitude, greatest)), flip)
		mov.onto(carriedKey, key)
		mov.onto(carriedRow, row)
		get(field("keys"), place)
		repeat(placesLeft, field("places"), func() {
			heldKey, heldRow := load(vectorBytes, at(place, 0)), load(vectorBytes, at(place, rowBytes))
			beats := cmgt.of(heldKey, key)
			store(bit.onto(mov.of(heldKey), carriedKey, beats), vectorBytes, at(place, 0))
			store(bit.onto(mov.of(heldRow), carriedRow, beats), vectorBytes, at(place, rowBytes))
			bit.onto(carriedKey, heldKey, beats)
			bit.onto(carriedRow, heldRow, beats)
			advance(place, 2*rowBytes)
		})
		iadd.onto(row, row, one)
		advance(x, rowBytes)
	})
	emit("RET")
}
