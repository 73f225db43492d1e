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
	bothWidths(func() { integerPanel("chunkedPanel", findCentres, integerTile.addChunks) })
	bothWidths(func() { integerPanel("widenedPanel", func() {}, integerTile.addWidened) })
	forEach(func() { integerPanel("dottedPanel", func() {}, integerTile.addDotted) }, vnni)
	bothWidths(finishers)
	bothWidths(sumTaps)
	bothWidths(addCodes)
	maxTaps()
	flipBytes()
	lookUpCodes()
}

// An integerTile is so many rows, of two vectors each. Its sums are the first registers, and the rest follow.
type integerTile int

func (integerTile) b(v int) Register  { return vec(2*tileRows + v) }
func (integerTile) a() Register       { return vec(2*tileRows + 2) }
func (integerTile) product() Register { return vec(2*tileRows + 3) }

// eachSum visits the sums, with their vectors' places in a row and in memory.
func (t integerTile) eachSum(visit func(v int, sum Register, stored Mem)) {
	for i := range 2 * int(t) {
		visit(i%2, vec(i), at(tileSums).Offset(i/2*sumRowBytes+i%2*vectorBytes))
	}
}

// integerPanel emits the product of rows of A with one panel of bytes, given what sums a tile.
func integerPanel(name string, prepare func(), sumTile func(integerTile)) {
	function(name, "func(p *integerPanelArgs)")
	Load(Param("p"), block)
	prepare()
	// The next panel is fetched while this one is used.
	MOVQ(integerField("steps").Offset(sliceLength), ahead)
	IMUL3Q(U32(2*vectorBytes), ahead, ahead)
	ADDQ(integerField("b"), ahead)
	MOVQ(integerField("sums"), tileSums)
	done := AllocLocal(8)
	MOVQ(U32(0), done)

	for _, rows := range []int{tileRows, 4, 2, 1} {
		while(func() {
			MOVQ(done, RBX)
			ADDQ(U8(rows), RBX)
			CMPQ(RBX, integerField("rows").Offset(sliceLength))
		}, JLE, func() {
			MOVQ(RBX, done)
			MOVQ(integerField("rows"), RCX)
			for r, row := range rowsOfA[:rows] {
				MOVQ(at(RCX).Idx(RBX, 8).Offset(8*(r-rows)), row)
				ADDQ(integerField("a"), row)
			}
			MOVQ(integerField("b"), stepOfB)
			MOVQ(integerField("steps"), nextStep)
			sumTile(integerTile(rows))
			ADDQ(U32(rows*sumRowBytes), tileSums)
		})
	}
	leave()
}

// endOfSteps points a register beyond the last step.
func endOfSteps(end Register) {
	MOVQ(integerField("steps").Offset(sliceLength), end)
	SHLQ(U8(3), end)
	ADDQ(integerField("steps"), end)
}

// multiplyRows broadcasts four bytes of each row, from so far into the step, and has them multiplied by both vectors of B.
func (t integerTile) multiplyRows(offset int, multiply func(b, sum Register)) {
	for r, row := range rowsOfA[:t] {
		VPBROADCASTD(at(row).Idx(stepOffset, 1).Offset(offset), t.a())
		multiply(t.b(0), vec(2*r))
		multiply(t.b(1), vec(2*r+1))
	}
}

// step emits a step of the depth, and compares the next with lastStep.
func step(body func()) {
	MOVQ(at(nextStep), stepOffset)
	body()
	ADDQ(U32(2*vectorBytes), stepOfB)
	ADDQ(U8(8), nextStep)
	CMPQ(nextStep, lastStep)
}

func (t integerTile) stepOfBytes(multiply func(b, sum Register)) {
	step(func() {
		VMOVUPS(at(stepOfB), t.b(0))
		VMOVUPS(at(stepOfB).Offset(vectorBytes), t.b(1))
		t.multiplyRows(0, multiply)
	})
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
	t.eachSum(func(_ int, sum Register, _ Mem) { VXORPS(sum, sum, sum) })
	endOfSteps(lastStep)
	top := here("step")
	fetchAhead(vectorBytes / 2)
	step()
	JB(top)
	t.eachSum(func(_ int, sum Register, stored Mem) { VMOVUPS(sum, stored) })
}

func (t integerTile) addDotted() {
	t.sumInRegisters(func() { t.stepOfBytes(func(b, sum Register) { VPDPBUSD(b, t.a(), sum) }) })
}

func (t integerTile) addWidened() {
	t.sumInRegisters(func() {
		step(func() {
			for half := range 2 {
				for v := range 2 {
					VPMOVSXBW(at(stepOfB).Offset((2*half+v)*vectorBytes/2), t.b(v))
				}
				t.multiplyRows(4*half, func(b, sum Register) {
					VPMADDWD(b, t.a(), t.product())
					VPADDD(t.product(), sum, sum)
				})
			}
		})
	})
}

// eachChunk loops over the chunks of the panel, with lastStep at the end of each and centre at its vectors.
func eachChunk(body func()) {
	end := AllocLocal(8)
	endOfSteps(lastStep)
	MOVQ(lastStep, end)
	MOVQ(integerField("centres"), centre)
	top := here("chunk")
	MOVQ(integerField("chunk"), lastStep)
	LEAQ(at(nextStep).Idx(lastStep, 8), lastStep)
	CMPQ(lastStep, end)
	CMOVQHI(end, lastStep)
	body()
	ADDQ(U32(2*vectorBytes), centre)
	CMPQ(nextStep, end)
	JB(top)
}

// findCentres multiplies each chunk by a row of 128s.
func findCentres() {
	middle, product, sums := vec(0), vec(1), vecs(2, 2)
	broadcastBits(0x80808080, middle)
	MOVQ(integerField("b"), stepOfB)
	MOVQ(integerField("steps"), nextStep)
	eachChunk(func() {
		for _, sum := range sums {
			VXORPS(sum, sum, sum)
		}
		top := here("step")
		step(func() {
			for v, sum := range sums {
				VPMADDUBSW(at(stepOfB).Offset(v*vectorBytes), middle, product)
				VPADDW(product, sum, sum)
			}
		})
		JB(top)
		for v, sum := range sums {
			VMOVUPS(sum, at(centre).Offset(v*vectorBytes))
		}
	})
}

// addChunks sums each chunk in 16 bits, and adds it to the sums in memory.
func (t integerTile) addChunks() {
	eachChunk(func() {
		fetchAhead(2 * vectorBytes)
		t.stepOfBytes(func(b, sum Register) { VPMADDUBSW(b, t.a(), sum) })
		unless(JAE, func() {
			top := here("step")
			t.stepOfBytes(func(b, sum Register) {
				VPMADDUBSW(b, t.a(), t.product())
				VPADDW(t.product(), sum, sum)
			})
			JB(top)
		})
		t.widenChunk()
	})
	t.addCorrections()
}

func (t integerTile) widenChunk() {
	ones, widened := t.a(), newLabel("widened")
	broadcastBits(0x00010001, ones)
	for v := range 2 {
		VMOVUPS(at(centre).Offset(v*vectorBytes), t.b(v))
	}
	widen := func(accumulates bool) {
		t.eachSum(func(v int, sum Register, stored Mem) {
			VPSUBW(t.b(v), sum, sum)
			VPMADDWD(ones, sum, sum)
			if accumulates {
				VPADDD(stored, sum, sum)
			}
			VMOVUPS(sum, stored)
		})
	}
	CMPQ(centre, integerField("centres"))
	unless(JNE, func() {
		widen(false)
		JMP(widened)
	})
	widen(true)
	place(widened)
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
		for r, row := range rowsOfA[:t] {
			MOVBLZX(at(row).Idx(stepOffset, 1), R15L)
			IMULL(ESI, R15L)
			ADDL(R15L, at(tileSums).Idx(column, 4).Offset(r*sumRowBytes))
		}
	})
}
