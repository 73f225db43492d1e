package main

const nextLine, blockHeader, floatSums register = "R2", "R3", "R4"

var (
	blockTileField = fieldOf("blockTileArgs")
	roundedRows    = []register{"R9", "R10", "R11", "R12"}
)

// The values of a ScaleType of 16 bits.
const float16Scales, bfloat16Scales = 1, 2

// streamAhead is how many bytes before their use weights are fetched.
const streamAhead = 2048

// A blockTile is so many rows of a panel, times codes of so many bits. A run is a whole block.
// Its float sums are in memory, since they change only once for each.
type blockTile struct {
	rows, bits int
	// dotted is set if there is SDOT. Otherwise a column's integer sum is in two lanes until the block ends.
	dotted bool
	mask   vector
}

func blockTiles() {
	blockTile{dotted: true}.function("dottedBlockTile", 4)
	blockTile{}.function("multipliedBlockTile", 2)
}

func (t blockTile) function(name string, mostRows int) {
	function(name, "(p *blockTileArgs)")
	get(parameter("p"), block)
	get(blockTileField("panel"), nextLine)
	get(blockTileField("a"), roundedRows[0])
	spaceRows(roundedRows[:mostRows], get(blockTileField("aStride"), scratch))
	t.mask = hold()
	for _, t.bits = range []int{4, 8} {
		unless(is(get(blockTileField("bits"), scratch), "NE", t.bits), func() {
			loadInto(t.mask, vectorBytes, splatBits(map[int]uint32{4: 0x0f0f0f0f, 8: 0x80808080}[t.bits]))
			for t.rows = 1; t.rows <= mostRows; t.rows++ {
				unless(is(get(blockTileField("rows"), scratch), "NE", t.rows), t.multiplyPanel)
			}
		})
	}
	emit("RET")
}

// sums returns the registers that hold the integer sums of a vector of columns.
func (t blockTile) sums(row, v int) []vector {
	first := vector(row*panelVectors + v)
	if t.dotted {
		return []vector{first}
	}
	return []vector{2 * first, 2*first + 1}
}

// scales returns a register that follows the sums.
func (blockTile) scales(v int) vector { return vector(4*panelVectors + v) }

func (t blockTile) eachFloatSum(visit func(row, v int, address string)) {
	get(blockTileField("sums"), floatSums)
	for row := range t.rows {
		if row > 0 {
			addField(blockTileField("sumStride"), floatSums)
		}
		for v := range panelVectors {
			visit(row, v, at(floatSums, v*vectorBytes))
		}
	}
}

func (t blockTile) multiplyPanel() {
	const codesPerStep = 8
	nothing := zero.of()
	t.eachFloatSum(func(_, _ int, address string) { store(nothing, vectorBytes, address) })
	repeat(blocksLeft, blockTileField("blocks"), func() {
		get(nextLine, blockHeader)
		emit("PRFM %s, PLDL1KEEP", at(blockHeader, streamAhead))
		addField(blockTileField("codesStart"), nextLine)
		t.startSums(get(blockTileField("runLength"), codesLeft))
		top := here("step")
		t.step()
		t.advanceRows(codesPerStep)
		emit("SUBS $%d, %s", codesPerStep, codesLeft)
		emit("BGT %s", top)
		t.finishBlock()
		t.advanceRows(footerBytes)
	})
	emit("RET")
}

func (t blockTile) advanceRows(bytes int) {
	for _, row := range roundedRows[:t.rows] {
		advance(row, bytes)
	}
}

// startSums reads the footers, which lie so many bytes on.
func (t blockTile) startSums(runLength register) {
	for row := range t.rows {
		emit("ADD %s, %s, %s", runLength, roundedRows[row], scratch)
		start, spread := load(floatBytes, at(scratch, footerStart)), dup
		if !t.dotted {
			spread = instruction{format: "VDUP V%[2]d.D[0], V%[1]d.D2"} // to one lane of each pair
		}
		for v := range panelVectors {
			for _, sum := range t.sums(row, v) {
				spread.onto(sum, start)
			}
		}
	}
}

// step multiplies eight codes of each column, which are one line of 4-bit codes or two of 8-bit ones.
func (t blockTile) step() {
	const lineBytes = panelVectors * vectorBytes
	for line := range t.bits / 4 {
		emit("PRFM %s, PLDL1KEEP", at(nextLine, streamAhead+line*lineBytes))
	}
	quads := make([][2]vector, t.rows)
	for row := range quads {
		if t.dotted {
			quads[row][0] = load(8, at(roundedRows[row], 0))
			continue
		}
		for quad := range 2 {
			quads[row][quad] = broadcast(temporary(), at(roundedRows[row], 4*quad))
		}
	}
	for v := range panelVectors {
		var codes [2]vector
		if line := load(vectorBytes, at(nextLine, v*vectorBytes)); t.bits == 4 {
			codes = [2]vector{and.of(line, t.mask), shift("VUSHR", "B16", 4).of(line)}
		} else {
			codes = [2]vector{eor.of(line, t.mask), eor.of(load(vectorBytes, at(nextLine, lineBytes+v*vectorBytes)), t.mask)}
		}
		if t.dotted {
			t.addDotProducts(v, codes, quads)
		} else {
			t.addProducts(v, codes, quads)
		}
	}
	advance(nextLine, t.bits/4*lineBytes)
}

func (t blockTile) addDotProducts(v int, codes [2]vector, quads [][2]vector) {
	for quad := range codes {
		for row := range t.rows {
			sdotByLane(quad).onto(t.sums(row, v)[0], codes[quad], quads[row][0])
		}
	}
}

// addProducts adds pairs of products in 16 bits, which hold them since no activation is -128.
func (t blockTile) addProducts(v int, codes [2]vector, quads [][2]vector) {
	var (
		smull  = [2]instruction{{"smull v%d.8h, v%d.8b, v%d.8b", 0x0e20c000}, {"smull2 v%d.8h, v%d.16b, v%d.16b", 0x4e20c000}}
		smlal  = [2]instruction{{"smlal v%d.8h, v%d.8b, v%d.8b", 0x0e208000}, {"smlal2 v%d.8h, v%d.16b, v%d.16b", 0x4e208000}}
		sadalp = instruction{"sadalp v%d.4s, v%d.8h", 0x4e606800}
	)
	interleave(2*t.rows, func(i int) {
		row, half := i/2, i%2
		pairs := smull[half].of(codes[0], quads[row][0])
		smlal[half].onto(pairs, codes[1], quads[row][1])
		sadalp.onto(t.sums(row, v)[half], pairs)
	})
}

// finishBlock scales the integer sums, and adds them to the float ones.
func (t blockTile) finishBlock() {
	if !t.dotted {
		for i := range t.rows * panelVectors {
			sums := t.sums(i/panelVectors, i%panelVectors)
			native("VADDP", "S4").onto(sums[0], sums[0], sums[1])
		}
	}
	unless(isZero("MOVBU", blockTileField("hasZeros")), t.subtractZeros)
	t.loadScales()
	var rowScale vector
	t.eachFloatSum(func(row, v int, address string) {
		if v == 0 {
			rowScale = broadcast(temporary(), at(roundedRows[row], footerScale))
		}
		total := load(vectorBytes, address)
		fmla.onto(total, scvtf.of(t.sums(row, v)[0]), fmul.of(rowScale, t.scales(v)))
		store(total, vectorBytes, address)
	})
}

func (t blockTile) subtractZeros() {
	const negatedSum vector = 4 * panelVectors
	smlal := [2]instruction{{"smlal v%d.4s, v%d.4h, v%d.4h", 0x0e608000}, {"smlal2 v%d.4s, v%d.8h, v%d.8h", 0x4e608000}}
	emit("ADD %s, %s, %[1]s", get(blockTileField("zerosStart"), scratch), blockHeader)
	bytes := load(vectorBytes, at(scratch, 0))
	zeros := [2]vector{sxtl[0].of(bytes), sxtl[1].of(bytes)}
	for row := range t.rows {
		loadInto(negatedSum, floatBytes, at(roundedRows[row], footerNegatedSum))
		instruction{format: "VDUP V%[2]d.H[0], V%[1]d.H8"}.onto(negatedSum, negatedSum)
		for v := range panelVectors {
			smlal[v%2].onto(t.sums(row, v)[0], zeros[v/2], negatedSum)
		}
	}
}

func (t blockTile) loadScales() {
	loaded := newLabel("loaded")
	get(blockTileField("scaleType"), scratch)
	widen := func(scaleType int, convert instruction) {
		unless(is(scratch, "NE", scaleType), func() {
			for v := range panelVectors {
				convert.onto(t.scales(v), load(vectorBytes/2, at(blockHeader, v*vectorBytes/2)))
			}
			emit("B %s", loaded)
		})
	}
	widen(bfloat16Scales, shll16)
	widen(float16Scales, fcvtl)
	for v := range panelVectors {
		loadInto(t.scales(v), vectorBytes, at(blockHeader, v*vectorBytes))
	}
	place(loaded)
}
