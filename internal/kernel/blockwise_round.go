package kernel

import (
	"math"
	"unsafe"

	"github.com/inlay/inlay/internal/raw"
)

// A rounded row is a series of runs, each of which has its integers and then a runFooter. For codes of 4 bits,
// each eight integers have the even ones first, since those meet the low halves of the bytes of a line.
type runFooter struct {
	scale float32
	// start is what the sum of the run's products starts from: see runPlan.
	start int32
	// negatedSum is that of the integers, which a zero point multiplies. Assembly reads it with the zeros that follow.
	negatedSum, _ int16
}

const runFooterBytes = int(unsafe.Sizeof(runFooter{}))

// A runPlan says how a processor's kernel wants a block cut and summed.
type runPlan struct {
	// length is how many products are summed as integers. It divides the block.
	length int
	// A sum starts from the run's negatedSum times middle, which is what the middle code is
	// multiplied as. Only the bits of startMask are kept.
	middle, startMask uint32
}

func (p *BlockPacking) roundedRowBytes() int {
	length := planRuns(&p.BlockFormat).length
	return p.blocks() * p.BlockSize / length * (length + runFooterBytes)
}

// roundBlocksArgs describes the rounding of whole blocks of a row.
type roundBlocksArgs struct {
	dst                     []byte
	src                     []float32
	bits, blockSize, blocks int
	plan                    runPlan
}

func (f *BlockFormat) roundRow(dst []byte, row []float32) {
	t := roundBlocksArgs{dst: dst, src: row, bits: f.Bits, blockSize: f.BlockSize, blocks: f.K / f.BlockSize, plan: planRuns(f)}
	if t.blocks > 0 {
		roundBlocks(&t)
	}
	if rest := row[t.blocks*f.BlockSize:]; len(rest) > 0 {
		var padded [LargestPackedBlock]float32
		copy(padded[:], rest)
		last := roundBlocksArgs{dst[len(dst)/f.blocks()*t.blocks:], padded[:], f.Bits, f.BlockSize, 1, t.plan}
		roundBlocks(&last)
	}
}

// leastBlockRange keeps 127 over a block's greatest magnitude finite.
const leastBlockRange = 0x1p-120

func roundBlocksPlain(t *roundBlocksArgs) {
	dst, length := t.dst, t.plan.length
	for b := range t.blocks {
		block := t.src[b*t.blockSize:][:t.blockSize]
		var greatestBits uint32
		for _, x := range block {
			greatestBits = max(greatestBits, math.Float32bits(x)&^(1<<31))
		}
		greatest := math.Float32frombits(greatestBits)
		scale, factor := greatest/127, 127/max(greatest, leastBlockRange)
		if greatestBits >= float32Infinity {
			scale = float32(math.NaN())
		}
		for ; len(block) > 0; block, dst = block[length:], dst[length+runFooterBytes:] {
			var sum int32
			for i, x := range block[:length] {
				if t.bits == 4 {
					i = i&^7 | i&1<<2 | i&7>>1
				}
				rounded := int8(math.RoundToEven(float64(float32(x * factor))))
				dst[i] = byte(rounded)
				sum -= int32(rounded)
			}
			start := uint32(sum) * t.plan.middle & t.plan.startMask
			raw.As[runFooter](dst[length:])[0] = runFooter{scale: scale, start: int32(start), negatedSum: int16(sum)}
		}
	}
}

func integerBlockTilePlain(t *blockTileArgs, p *BlockPacking) {
	var scales [widestBlockPanel]float32
	for row := range t.rows {
		a, sums := t.a[row*t.aStride:], t.sums[row*t.sumStride/4:][:p.Width]
		clear(sums)
		for b := range t.blocks {
			block := t.panel[b*p.blockBytes():]
			p.ScaleType.widen(scales[:p.Width], block)
			for run := range t.runsPerBlock {
				var products [widestBlockPanel]int32
				addRunProducts(products[:p.Width], raw.As[int8](a[:t.runLength]), block[t.codesStart+run*t.runLength*t.bits/8*p.Width:], t.bits)
				footer := raw.As[runFooter](a[t.runLength:])[0]
				for j := range sums {
					exact := products[j] + int32(p.zeroPoint(block, j))*int32(footer.negatedSum)
					sums[j] += float32(exact) * (footer.scale * scales[j])
				}
				a = a[t.runLength+runFooterBytes:]
			}
		}
	}
}

// addRunProducts adds to each column's sum the products of its codes with a run.
func addRunProducts(sums []int32, run []int8, lines []byte, bits int) {
	for ; len(run) > 0; run, lines = run[32/bits:], lines[4*len(sums):] {
		if bits == 8 {
			addQuadProducts(sums, (*[4]int8)(run), lines, 0, 0xff)
		} else {
			addQuadProducts(sums, (*[4]int8)(run), lines, 0, 0x0f)
			addQuadProducts(sums, (*[4]int8)(run[4:]), lines, 4, 0x0f)
		}
	}
}

func addQuadProducts(sums []int32, quad *[4]int8, line []byte, shift, mask byte) {
	a0, a1, a2, a3 := int32(quad[0]), int32(quad[1]), int32(quad[2]), int32(quad[3])
	shift &= 7
	for j := range sums {
		w := (*[4]byte)(line[4*j:])
		sums[j] += a0*int32(w[0]>>shift&mask) + a1*int32(w[1]>>shift&mask) + a2*int32(w[2]>>shift&mask) + a3*int32(w[3]>>shift&mask)
	}
}
