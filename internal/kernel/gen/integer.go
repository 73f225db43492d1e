package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	// sumRowBytes is the stride of a block of sums.
	sumRowBytes = 4 * 64
	// sliceLength is where a slice has its length.
	sliceLength = 8
)

var (
	integerField = fieldOf("integerPanelArgs")

	// A tile has the registers rowsOfA and ahead, and these.
	stepOfB, nextStep, lastStep, stepOffset, tileSums, centre = RSI, RCX, RDI, RBX, R14, R15
)

func integerKernels() {
	var whole integerTile
	bothWidths(func() { whole.panel("pairedPanel", func() {}, integerTile.addPairs) })
	bothWidths(func() { whole.panel("chunkedPanel", findCentres, integerTile.addChunks) })
	bothWidths(func() { whole.panel("widenedPanel", func() {}, integerTile.addWidened) })
	forEach(dottedBlock, vnni)
	forEach(requantizeTaps, vnni)
	halved := integerTile{twoGroups: true}
	halved.panel("pairedGroups", func() {}, integerTile.addPairs)
	halved.panel("chunkedGroups", findCentres, integerTile.addChunks)
	bothWidths(finishers)
	bothWidths(sumTaps)
	bothWidths(addCodes)
	bothWidths(multiplyCodes)
	bothWidths(quantizeFloats)
	sumWindows()
	maxTaps()
	flipBytes()
	bothWidths(lookUpCodes)
}

// An integerTile is so many rows, of two vectors each. Its sums are the first registers, and the rest follow.
type integerTile struct {
	rows int
	// twoGroups has the second vector multiply other bytes of A than the first.
	twoGroups bool
}

func (integerTile) b(v int) Register  { return vec(2*tileRows + v) }
func (integerTile) a() Register       { return vec(2*tileRows + 2) }
func (integerTile) product() Register { return vec(2*tileRows + 3) }

// eachSum visits the sums, numbered in row-major order.
func (t integerTile) eachSum(visit func(i int, sum Register)) {
	for i := range 2 * t.rows {
		visit(i, vec(i))
	}
}

func storedSum(i int) Mem { return at(tileSums).Offset(i/2*sumRowBytes + i%2*vectorBytes) }

// panel emits the product of rows of A with one panel of bytes, given what sums a tile.
func (t integerTile) panel(name string, prepare func(), sumTile func(integerTile)) {
	function(name, "func(p *integerPanelArgs)")
	Load(Param("p"), block)
	prepare()
	// The next panel is fetched while this one is used.
	MOVQ(integerField("steps").Offset(sliceLength), ahead)
	IMUL3Q(U32(2*vectorBytes), ahead, ahead)
	ADDQ(integerField("b"), ahead)
	MOVQ(integerField("sums"), tileSums)
	eachTileOfRows(integerField("a"), integerField("rows"), AllocLocal(8), func(rows int) {
		MOVQ(integerField("b"), stepOfB)
		MOVQ(integerField("steps"), nextStep)
		t.rows = rows
		sumTile(t)
		ADDQ(U32(rows*sumRowBytes), tileSums)
	})
	leave()
}

// eachTileOfRows points rowsOfA at the rows of each tile, given a list of their offsets from a base, and a local.
func eachTileOfRows(base, offsets, done Mem, body func(rows int)) {
	MOVQ(U32(0), done)
	for _, rows := range []int{tileRows, 2, 1} {
		while(func() {
			MOVQ(done, RBX)
			ADDQ(U8(rows), RBX)
			CMPQ(RBX, offsets.Offset(sliceLength))
		}, JLE, func() {
			MOVQ(RBX, done)
			MOVQ(offsets, RCX)
			for r, row := range rowsOfA[:rows] {
				MOVQ(at(RCX).Idx(RBX, 8).Offset(8*(r-rows)), row)
				ADDQ(base, row)
			}
			body(rows)
		})
	}
}

// endOfList points a register beyond the last of a slice of ints.
func endOfList(list Mem, end Register) {
	MOVQ(list.Offset(sliceLength), end)
	SHLQ(U8(3), end)
	ADDQ(list, end)
}

// A multiplier takes one of the tile's sums, with its number, and the vector of B for it.
type multiplier func(i int, b, sum Register)

// multiplyRows broadcasts four bytes of each row, from so far into the step, and has them multiplied by both vectors of B.
func (t integerTile) multiplyRows(offset int, multiply multiplier) {
	t.eachSum(func(i int, sum Register) {
		if i%2 == 0 {
			t.broadcast(i/2, offset)
		}
		multiply(i, t.b(i%2), sum)
	})
}

func (t integerTile) broadcast(row, offset int) {
	VBROADCASTSS(at(rowsOfA[row]).Idx(stepOffset, 1).Offset(offset), t.a())
}

// multiplyGroup multiplies a step of each row by one vector of B.
func (t integerTile) multiplyGroup(v int, multiply multiplier) {
	for row := range t.rows {
		t.broadcast(row, 0)
		multiply(2*row+v, t.b(v), vec(2*row+v))
	}
}

// stepOfBytes multiplies the step that is so many after the next.
func (t integerTile) stepOfBytes(k int, multiply multiplier) {
	MOVQ(at(nextStep).Offset(8*k), stepOffset)
	for v := range 2 {
		VMOVUPS(at(stepOfB).Offset((2*k+v)*vectorBytes), t.b(v))
	}
	if !t.twoGroups {
		t.multiplyRows(0, multiply)
		return
	}
	t.multiplyGroup(0, multiply)
	ADDQ(integerField("secondGroup"), stepOffset)
	t.multiplyGroup(1, multiply)
}

// eachStep loops over the steps up to lastStep.
func eachStep(body func()) {
	top := here("step")
	body()
	ADDQ(U32(2*vectorBytes), stepOfB)
	ADDQ(U8(8), nextStep)
	CMPQ(nextStep, lastStep)
	JB(top)
}

// fetchAhead takes in so many bytes more of the next panel.
func fetchAhead(bytes int) {
	for line := 0; line < bytes; line += 64 {
		PREFETCHT1(at(ahead).Offset(line))
	}
	ADDQ(U32(bytes), ahead)
}

// sumInRegisters runs all the steps on sums of 32 bits, and stores them.
func (t integerTile) sumInRegisters(step func()) {
	t.eachSum(func(_ int, sum Register) { VXORPS(sum, sum, sum) })
	endOfList(integerField("steps"), lastStep)
	eachStep(func() {
		fetchAhead(vectorBytes / 2)
		step()
	})
	t.eachSum(func(i int, sum Register) { VMOVUPS(sum, storedSum(i)) })
}

// addPairs widens the products of each step.
func (t integerTile) addPairs() {
	ones := splatBits(0x00010001)
	t.sumInRegisters(func() {
		t.stepOfBytes(0, func(_ int, b, sum Register) {
			VPMADDUBSW(b, t.a(), t.product())
			VPMADDWD(ones, t.product(), t.product())
			VPADDD(t.product(), sum, sum)
		})
	})
	t.addCorrections()
}

func (t integerTile) addWidened() {
	t.sumInRegisters(func() {
		MOVQ(at(nextStep), stepOffset)
		for half := range 2 {
			for v := range 2 {
				VPMOVSXBW(at(stepOfB).Offset((2*half+v)*vectorBytes/2), t.b(v))
			}
			t.multiplyRows(4*half, func(_ int, b, sum Register) {
				VPMADDWD(b, t.a(), t.product())
				VPADDD(t.product(), sum, sum)
			})
		}
	})
}

// findCentres multiplies each chunk by a row of 128s.
func findCentres() {
	middle, product, sums, end := vec(0), vec(1), vecs(2, 2), R8
	broadcastBits(0x80808080, middle)
	MOVQ(integerField("b"), stepOfB)
	MOVQ(integerField("steps"), nextStep)
	MOVQ(integerField("centres"), centre)
	endOfList(integerField("steps"), end)
	chunk := here("chunk")
	MOVQ(integerField("chunk"), lastStep)
	LEAQ(at(nextStep).Idx(lastStep, 8), lastStep)
	CMPQ(lastStep, end)
	CMOVQHI(end, lastStep)
	for _, sum := range sums {
		VXORPS(sum, sum, sum)
	}
	eachStep(func() {
		for v, sum := range sums {
			VPMADDUBSW(at(stepOfB).Offset(v*vectorBytes), middle, product)
			VPADDW(product, sum, sum)
		}
	})
	for v, sum := range sums {
		VMOVUPS(sum, at(centre).Offset(v*vectorBytes))
	}
	ADDQ(U32(2*vectorBytes), centre)
	CMPQ(nextStep, end)
	JB(chunk)
}

// addChunks sums each chunk in 16 bits, and adds it to the sums in memory. A chunk is unrolled,
// and its stores are spread over the first step of the next, which each gain some hundredths.
func (t integerTile) addChunks() {
	const longestChunk = 8
	count, left, ones := lastStep, AllocLocal(8), t.product()
	start := func(_ int, b, sum Register) { VPMADDUBSW(b, t.a(), sum) }
	MOVQ(integerField("steps").Offset(sliceLength), count)
	MOVQ(count, left)
	MOVQ(integerField("centres"), centre)
	t.stepOfBytes(0, start)

	chunk, summed, done := here("chunk"), newLabel("summed"), newLabel("done")
	MOVQ(left, count)
	CMPQ(count, integerField("chunk"))
	CMOVQGT(integerField("chunk"), count)
	fetchAhead(2 * vectorBytes)
	for k := 1; k < longestChunk; k++ {
		CMPQ(count, U8(k))
		JE(summed)
		t.stepOfBytes(k, func(_ int, b, sum Register) {
			VPMADDUBSW(b, t.a(), t.product())
			VPADDW(t.product(), sum, sum)
		})
	}
	place(summed)
	broadcastBits(0x00010001, ones)
	finishChunk := func(accumulates bool) {
		widen := func(i int, sum Register) {
			VPSUBW(at(centre).Offset(i%2*vectorBytes), sum, sum)
			VPMADDWD(ones, sum, sum)
			if accumulates {
				VPADDD(storedSum(i), sum, sum)
			}
			VMOVUPS(sum, storedSum(i))
		}
		SUBQ(count, left)
		unless(JNE, func() {
			t.eachSum(widen)
			JMP(done)
		})
		LEAQ(at(nextStep).Idx(count, 8), nextStep)
		IMUL3Q(U32(2*vectorBytes), count, count)
		ADDQ(count, stepOfB)
		t.stepOfBytes(0, func(i int, b, sum Register) {
			widen(i, sum)
			start(i, b, sum)
		})
		ADDQ(U32(2*vectorBytes), centre)
		JMP(chunk)
	}
	CMPQ(centre, integerField("centres"))
	unless(JE, func() { finishChunk(true) })
	finishChunk(false)
	place(done)
	t.addCorrections()
}

// addCorrections is scalar, and so overlaps the vectors of the next tile.
func (t integerTile) addCorrections() {
	left, column, weight, x := RCX, RDI, RSI, R15
	field := func(name string) Mem { return Mem{Symbol: Symbol{Name: "correction_" + name}, Base: x} }
	MOVQ(integerField("corrections").Offset(sliceLength), left)
	while(func() { DECQ(left) }, JGE, func() {
		MOVQ(integerField("corrections"), x)
		LEAQ(at(x).Idx(left, 8), x)
		MOVL(field("step"), EBX)
		MOVQ(integerField("steps"), column)
		MOVQ(at(column).Idx(RBX, 8), stepOffset)
		MOVBQZX(field("element"), column)
		ADDQ(column, stepOffset)
		MOVBQZX(field("column"), column)
		MOVBQSX(field("weight"), weight)
		for r, row := range rowsOfA[:t.rows] {
			MOVBLZX(at(row).Idx(stepOffset, 1), R15L)
			IMULL(ESI, R15L)
			ADDL(R15L, at(tileSums).Idx(column, 4).Offset(r*sumRowBytes))
		}
	})
}
