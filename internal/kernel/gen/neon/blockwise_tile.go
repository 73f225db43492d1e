package main

const nextLine, blockHeader, nextTotals register = "R2", "R3", "R4"

var (
	blockTileField = fieldOf("blockTileArgs")
	preparedRows   = []register{"R9", "R10", "R11", "R12"}
)

// The values of a ScaleType of 16 bits.
const float16Scales, bfloat16Scales = 1, 2

// streamAhead is how many bytes before their use weights are fetched.
const streamAhead = 2048

const (
	// codesPerStep is those of a column in one line of 4-bit codes, or in two of 8-bit ones.
	codesPerStep = 8
	lineBytes    = panelVectors * vectorBytes
)

// A blockTile is so many rows of a panel, times codes of so many bits. A run is a whole block, whose
// sums are the first registers. The totals are in memory, since they change only once for each.
type blockTile struct {
	rows, bits int
	mask       vector
}

// blockArithmetic is how a tile sums a block, in integers or in floats.
type blockArithmetic interface {
	// maskBits is what each word of the tile's mask is to hold.
	maskBits() uint32
	startBlock(length register)
	// step multiplies the next codes, and moves on in the rows.
	step()
	// finishBlock scales the sums, and adds them to the totals.
	finishBlock()
}

func blockKernels() {
	blockTiles("dottedBlockTile", 4, func(t blockTile) blockArithmetic { return integerBlockTile{t, true} })
	blockTiles("multipliedBlockTile", 2, func(t blockTile) blockArithmetic { return integerBlockTile{t, false} })
	blockTiles("floatBlockTile", 4, func(t blockTile) blockArithmetic { return floatBlockTile{t} })
}

// blockTiles emits a function with a body for each height of tile and width of code.
func blockTiles(name string, mostRows int, arithmetic func(blockTile) blockArithmetic) {
	function(name, "(p *blockTileArgs)")
	get(parameter("p"), block)
	get(blockTileField("panel"), nextLine)
	get(blockTileField("a"), preparedRows[0])
	spaceRows(preparedRows[:mostRows], get(blockTileField("aStride"), scratch))
	mask := hold()
	for _, bits := range []int{4, 8} {
		unless(is(get(blockTileField("bits"), scratch), "NE", bits), func() {
			for rows := 1; rows <= mostRows; rows++ {
				t := blockTile{rows, bits, mask}
				unless(is(get(blockTileField("rows"), scratch), "NE", rows), func() { t.multiplyPanel(arithmetic(t)) })
			}
		})
	}
	emit("RET")
}

func (t blockTile) multiplyPanel(arithmetic blockArithmetic) {
	loadInto(t.mask, vectorBytes, splatBits(arithmetic.maskBits()))
	nothing := zero.of()
	t.eachTotal(func(_, _ int, address string) { store(nothing, vectorBytes, address) })
	repeat(blocksLeft, blockTileField("blocks"), func() {
		get(nextLine, blockHeader)
		emit("PRFM %s, PLDL1KEEP", at(blockHeader, streamAhead))
		addField(blockTileField("codesStart"), nextLine)
		arithmetic.startBlock(get(blockTileField("runLength"), codesLeft))
		top := here("step")
		for line := range t.bits / 4 {
			emit("PRFM %s, PLDL1KEEP", at(nextLine, streamAhead+line*lineBytes))
		}
		arithmetic.step()
		advance(nextLine, t.bits/4*lineBytes)
		emit("SUBS $%d, %s", codesPerStep, codesLeft)
		emit("BGT %s", top)
		arithmetic.finishBlock()
	})
	emit("RET")
}

// scales returns a register that follows the sums.
func (blockTile) scales(v int) vector { return vector(4*panelVectors + v) }

func (t blockTile) eachTotal(visit func(row, v int, address string)) {
	get(blockTileField("sums"), nextTotals)
	for row := range t.rows {
		if row > 0 {
			addField(blockTileField("sumStride"), nextTotals)
		}
		for v := range panelVectors {
			visit(row, v, at(nextTotals, v*vectorBytes))
		}
	}
}

func (t blockTile) advanceRows(bytes int) {
	for _, row := range preparedRows[:t.rows] {
		advance(row, bytes)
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

// loadZeros returns the block's zero points, less the middle code, in lanes of 16 bits.
func loadZeros() [2]vector {
	emit("ADD %s, %s, %[1]s", get(blockTileField("zerosStart"), scratch), blockHeader)
	bytes := load(vectorBytes, at(scratch, 0))
	return [2]vector{sxtl[0].of(bytes), sxtl[1].of(bytes)}
}

func withZeros(body func()) { unless(isZero("MOVBU", blockTileField("hasZeros")), body) }
