package main

// A floatBlockTile multiplies rows of floats by each code less its zero point.
type floatBlockTile struct{ blockTile }

func (t floatBlockTile) maskBits() uint32 { return 1<<t.bits - 1 }

func (floatBlockTile) sum(row, v int) vector { return vector(row*panelVectors + v) }

// zeros has the zero points until the scales are needed.
func (t floatBlockTile) zeros(v int) vector { return t.scales(v) }

func (t floatBlockTile) startBlock(register) {
	saddw := [2]instruction{{"saddw v%d.4s, v%d.4s, v%d.4h", 0x0e601000}, {"saddw2 v%d.4s, v%d.4s, v%d.8h", 0x4e601000}}
	for v := range panelVectors {
		loadInto(t.zeros(v), vectorBytes, splatBits(1<<(t.bits-1)))
		for row := range t.rows {
			zero.onto(t.sum(row, v))
		}
	}
	withZeros(func() {
		zeros := loadZeros()
		for v := range panelVectors {
			saddw[v%2].onto(t.zeros(v), t.zeros(v), zeros[v/2])
		}
	})
}

func (t floatBlockTile) step() {
	for first := 0; first < codesPerStep; first += lanes {
		a := make([]vector, t.rows)
		for row := range a {
			a[row] = load(vectorBytes, at(preparedRows[row], first*floatBytes))
		}
		// There are registers for two vectors of columns at a time.
		for v := 0; v < panelVectors; v += 2 {
			interleave(2, func(i int) { t.addProducts(v+i, first, a) })
		}
	}
	t.advanceRows(codesPerStep * floatBytes)
}

// addProducts multiplies a vector of each row by the codes of some columns, from the first of the step that it meets.
func (t floatBlockTile) addProducts(v, first int, a []vector) {
	line := load(vectorBytes, at(nextLine, first*t.bits/32*lineBytes+v*vectorBytes))
	for lane := range lanes {
		codes, shift := line, (first+lane)*t.bits%32
		if shift > 0 {
			codes = ushr(shift).of(line)
		}
		weights := temporary()
		and.onto(weights, codes, t.mask)
		isub.onto(weights, weights, t.zeros(v))
		scvtf.onto(weights, weights)
		for row := range a {
			fmlaByLane(lane).onto(t.sum(row, v), weights, a[row])
		}
	}
}

func (t floatBlockTile) finishBlock() {
	t.loadScales()
	t.eachTotal(func(row, v int, address string) {
		total := load(vectorBytes, address)
		fmla.onto(total, t.sum(row, v), t.scales(v))
		store(total, vectorBytes, address)
	})
}
