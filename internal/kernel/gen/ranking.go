package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// rank passes each row down the places, a column to a lane. Where it beats one, it carries on with what that held.
func rank() {
	const infinity = 0xff << 23
	function("rank", "func(p *rankArgs)")
	field := fieldOf("rankArgs")
	Load(Param("p"), block)
	x, place := GP64(), GP64()
	MOVQ(field("x"), x)
	flip, row := newVector(), newVector()
	VPBROADCASTD(field("flip"), flip)
	VPXOR(row, row, row)
	repeat(GP64(), field("rows"), func() {
		bits := newVector()
		load(at(x), nil, bits)
		magnitude := abs(bits)
		isNaN := apply(VPCMPGTD, magnitude, splatBits(infinity))
		signed := newVector()
		VPSIGND(bits, magnitude, signed)
		key := apply(VXORPS, choose(isNaN, splatBits(infinity+1), signed), flip)
		carriedKey, carriedRow := newVector(), newVector()
		VMOVUPS(key, carriedKey)
		VMOVUPS(row, carriedRow)
		MOVQ(field("keys"), place)
		repeat(GP64(), field("places"), func() {
			keys, rows := at(place), at(place).Offset(vectorBytes)
			heldKey, heldRow := newVector(), newVector()
			load(keys, nil, heldKey)
			load(rows, nil, heldRow)
			beats := apply(VPCMPGTD, heldKey, key)
			store(apply(VPMINSD, heldKey, carriedKey), nil, keys)
			store(choose(beats, carriedRow, heldRow), nil, rows)
			VPMAXSD(heldKey, key, carriedKey)
			VBLENDVPS(beats, heldRow, row, carriedRow)
			ADDQ(U8(2*vectorBytes), place)
		})
		VPADDD(splatBits(1), row, row)
		ADDQ(U8(vectorBytes), x)
	})
	leave()
}
