package main

// An integerBlockTile multiplies rows that are rounded to bytes.
type integerBlockTile struct {
	blockTile
	// dotted is set if there is SDOT. Otherwise a column's sum is in two lanes until the block ends.
	dotted bool
}

func (t integerBlockTile) maskBits() uint32 {
	return map[int]uint32{4: 0x0f0f0f0f, 8: 0x80808080}[t.bits]
}

// sums returns the registers that hold the integer sums of a vector of columns.
func (t integerBlockTile) sums(row, v int) []vector {
	first := vector(row*panelVectors + v)
	if t.dotted {
		return []vector{first}
	}
	return []vector{2 * first, 2*first + 1}
}

// startBlock reads the footers, which lie so many bytes on.
func (t integerBlockTile) startBlock(runLength register) {
	for row := range t.rows {
		emit("ADD %s, %s, %s", runLength, preparedRows[row], scratch)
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

func (t integerBlockTile) step() {
	quads := make([][2]vector, t.rows)
	for row := range quads {
		if t.dotted {
			quads[row][0] = load(8, at(preparedRows[row], 0))
			continue
		}
		for quad := range 2 {
			quads[row][quad] = broadcast(temporary(), at(preparedRows[row], 4*quad))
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
	t.advanceRows(codesPerStep)
}

func (t integerBlockTile) addDotProducts(v int, codes [2]vector, quads [][2]vector) {
	for quad := range codes {
		for row := range t.rows {
			sdotByLane(quad).onto(t.sums(row, v)[0], codes[quad], quads[row][0])
		}
	}
}

// addProducts adds pairs of products in 16 bits, which hold them since no activation is -128.
func (t integerBlockTile) addProducts(v int, codes [2]vector, quads [][2]vector) {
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

func (t integerBlockTile) finishBlock() {
	if !t.dotted {
		for i := range t.rows * panelVectors {
			sums := t.sums(i/panelVectors, i%panelVectors)
			native("VADDP", "S4").onto(sums[0], sums[0], sums[1])
		}
	}
	withZeros(t.subtractZeros)
	t.loadScales()
	var rowScale vector
	t.eachTotal(func(row, v int, address string) {
		if v == 0 {
			rowScale = broadcast(temporary(), at(preparedRows[row], footerScale))
		}
		total := load(vectorBytes, address)
		fmla.onto(total, scvtf.of(t.sums(row, v)[0]), fmul.of(rowScale, t.scales(v)))
		store(total, vectorBytes, address)
	})
	t.advanceRows(footerBytes)
}

func (t integerBlockTile) subtractZeros() {
	const negatedSum vector = 4 * panelVectors
	smlal := [2]instruction{{"smlal v%d.4s, v%d.4h, v%d.4h", 0x0e608000}, {"smlal2 v%d.4s, v%d.8h, v%d.8h", 0x4e608000}}
	zeros := loadZeros()
	for row := range t.rows {
		loadInto(negatedSum, floatBytes, at(preparedRows[row], footerNegatedSum))
		instruction{format: "VDUP V%[2]d.H[0], V%[1]d.H8"}.onto(negatedSum, negatedSum)
		for v := range panelVectors {
			smlal[v%2].onto(t.sums(row, v)[0], zeros[v/2], negatedSum)
		}
	}
}
