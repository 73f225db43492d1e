package main

import "fmt"

const (
	panel = panelVectors * lanes
	// sumRowBytes is the stride of a block of sums.
	sumRowBytes = 4 * 64

	nextRow, nextStep, stepOffset, rowOfSums register = "R19", "R20", "R21", "R22"
)

var integerField = fieldOf("integerPanelArgs")

// lengthOf names the length of a slice in an argument block.
func lengthOf(slice string) string { return slice + "+8" }

// integerPanels emits the kernels for 8-bit tensors. The product has a form with SDOT, and one without.
func integerPanels() {
	integerPanel("dottedPanel", tileRows, tile.addDotProducts)
	// SMLAL takes its lanes from below V16.
	integerPanel("multipliedPanel", 4, tile.addWidenedProducts)
	subtractZeros()
	scaleSums()
	requantizeSums()
	sumTaps()
	maxTaps()
	sumWindows()
	addCodes()
	multiplyCodes()
	quantizeFloats()
	flipBytes()
	lookUpCodes()
}

// takeOffset reads the next of a list of offsets.
func takeOffset(list, to register) register {
	emit("MOVD.P %s, %s", at(list, 8), to)
	return to
}

// integerPanel emits the product of rows of A with one panel of bytes, given what adds a step of the depth.
func integerPanel(name string, mostRows int, addStep func(tile)) {
	function(name, "(p *integerPanelArgs)")
	get(parameter("p"), block)
	get(integerField("rows"), nextRow)
	get(integerField("sums"), rowOfSums)
	get(integerField(lengthOf("rows")), rowCount)
	for rows := mostRows; rows > 0; rows /= 2 {
		t := wholeTile(rows, panelVectors)
		consume(rowCount, rows, func() {
			t.clear()
			for _, row := range rowsOfA[:rows] {
				addField(integerField("a"), takeOffset(nextRow, row))
			}
			get(integerField("b"), rowOfB)
			get(integerField("steps"), nextStep)
			repeat(depth, integerField(lengthOf("steps")), func() {
				takeOffset(nextStep, stepOffset)
				addStep(t)
			})
			for i := range rows * panelVectors {
				store(t.sum(0, i), vectorBytes, at(rowOfSums, i/panelVectors*sumRowBytes+i%panelVectors*vectorBytes))
			}
			advance(rowOfSums, rows*sumRowBytes)
		})
	}
	emit("RET")
}

func quadOf(row int) vector { return load(4, fmt.Sprintf("(%s)(%s)", rowsOfA[row], stepOffset)) }

// loadStep reads a step of the panel into V0 to V3.
func loadStep(mnemonic string) {
	emit("%s.P %s, [V%d.B16, V%d.B16, V%d.B16, V%d.B16]", mnemonic, at(rowOfB, 4*panel), vector(0), vector(1), vector(2), vector(3))
}

func (t tile) addDotProducts() {
	loadStep("VLD1")
	for r := range t.rows {
		a := quadOf(r)
		for v := range t.vectors {
			sdotByLane(0).onto(t.sum(r, v), vector(v), a)
		}
	}
}

// addWidenedProducts multiplies in 16 bits, after a load that parts the elements of each quad.
func (t tile) addWidenedProducts() {
	loadStep("VLD4")
	a := make([]vector, t.rows)
	for r := range a {
		a[r] = sxtl[0].of(quadOf(r))
	}
	for k := range 4 {
		for half, widen := range sxtl {
			b := widen.of(vector(k))
			t.accumulate(smlalByLane(0, k), 2*half, b, a)
			t.accumulate(smlalByLane(1, k), 2*half+1, b, a)
		}
	}
}
