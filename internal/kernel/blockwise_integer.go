package kernel

import (
	"math"
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// PackedBlocks is some panels of a matrix, in a packing that was made on this processor.
type PackedBlocks struct {
	*BlockPacking
	Data []byte
}

// PackedGemmArgs describes C = Activation(A*B + Bias + Residual), times A*Up if that is given.
//
// Each block of a row of A is rounded to integers from -127 to 127, with a scale that its greatest
// magnitude sets, and multiplied by the codes exactly. One that holds NaN or an infinity makes the
// whole row of C NaN. A row's result does not depend on the other rows.
type PackedGemmArgs struct {
	M, N int

	A   []float32 // element (m, k) is A[m*LDA+k]
	LDA int

	// Up is empty, or has the K, Bits and BlockSize of B.
	B, Up PackedBlocks

	C   []float32 // element (m, j) is C[m*LDC+j]
	LDC int
	Epilogue

	Scratch  []byte          // at least PackedGemmScratch bytes, aligned to 4
	Progress ProductProgress // may be nil
}

const (
	// packedRowBlock is the most rows that are rounded at once, and so share a pass over the weights.
	packedRowBlock = 64
	// packedSums is how many results are summed before they are finished, which keeps them in cache.
	packedSums = packedRowBlock * 128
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

// PackedGemmScratch returns how many bytes of scratch PackedGemm needs for so many rows.
func PackedGemmScratch(p *BlockPacking, rows int) int {
	return 2*4*packedSums + min(rows, packedRowBlock)*p.roundedRowBytes()
}

// PackedGemm multiplies a matrix by one of packed codes, in integers.
func PackedGemm(p *PackedGemmArgs) {
	if p.M == 0 || p.N == 0 {
		return
	}
	p.check()
	sums, rounded := raw.As[float32](p.Scratch[:2*4*packedSums]), p.Scratch[2*4*packedSums:]
	rowBytes, height := p.B.roundedRowBytes(), min(p.M, intmath.RoundUp(evenShare(p.M, packedRowBlock), blockTileRows()))
	width := packedSums / height / widestBlockPanel * widestBlockPanel
	product, up := sums[:packedSums], sums[packedSums:]
	for row := 0; row < p.M; row += height {
		rows := min(height, p.M-row)
		for r := range rows {
			p.B.roundRow(rounded[r*rowBytes:][:rowBytes], p.A[(row+r)*p.LDA:][:p.B.K])
		}
		for column := 0; column < p.N; column += width {
			columns := min(width, p.N-column)
			t := blockTileArgs{a: rounded, aStride: rowBytes, sumStride: 4 * width}
			p.B.multiply(&t, product, rows, column, columns, p.Progress)
			if p.Up.Data != nil {
				p.Up.multiply(&t, up, rows, column, columns, p.Progress)
			}
			for r := range rows {
				p.finishRow(product[r*width:][:columns], up[r*width:][:columns], row+r, column)
			}
		}
	}
}

func (p *PackedGemmArgs) check() {
	extent(0).along(p.B.K, 1).along(p.M, p.LDA).mustFit("A", len(p.A))
	mustMatch("B", len(p.B.Data), intmath.CeilDiv(p.N, p.B.Width)*p.B.PanelBytes())
	if p.Up.Data != nil {
		mustMatch("Up", len(p.Up.Data), intmath.CeilDiv(p.N, p.Up.Width)*p.Up.PanelBytes())
		if p.Up.K != p.B.K || p.Up.Bits != p.B.Bits || p.Up.BlockSize != p.B.BlockSize {
			panic("kernel: Up and B have different blocks")
		}
	}
	extent(PackedGemmScratch(p.B.BlockPacking, p.M)-1).mustFit("Scratch", len(p.Scratch))
}

// finishRow stores the sums of a row from a column on. It overwrites them.
func (p *PackedGemmArgs) finishRow(sums, up []float32, row, column int) {
	if p.Bias != nil {
		Add(sums, sums, p.Bias[column:][:len(sums)])
	}
	if p.Residual != nil {
		Add(sums, sums, p.Residual[row*p.ResidualStride+column:][:len(sums)])
	}
	if p.Activation != nil {
		p.Activation.Apply(sums, sums)
	}
	out := p.C[row*p.LDC+column:][:len(sums)]
	if p.Up.Data != nil {
		Mul(out, sums, up)
	} else {
		copy(out, sums)
	}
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

// blockTileArgs describes the product of up to blockTileRows rounded rows with a panel. Its strides are in bytes.
type blockTileArgs struct {
	a, panel                 []byte
	sums                     []float32
	rows, aStride, sumStride int

	bits, blocks, runsPerBlock, runLength int
	scaleType                             ScaleType
	hasZeros                              bool
	zerosStart, codesStart                int
}

// multiply sets sums to the product of the rows of t with some columns, which start a panel, and with those that fill the last.
func (b *PackedBlocks) multiply(t *blockTileArgs, sums []float32, rows, column, columns int, progress ProductProgress) {
	t.bits, t.blocks, t.runLength = b.Bits, b.blocks(), planRuns(&b.BlockFormat).length
	t.runsPerBlock = b.BlockSize / t.runLength
	t.scaleType, t.hasZeros, t.zerosStart, t.codesStart = b.ScaleType, b.HasZeros, b.zerosStart(), b.codesStart()
	tile, size, height := *t, b.PanelBytes(), evenShare(rows, blockTileRows())
	panels := b.Data[column/b.Width*size:]
	for j := 0; j < columns; j, panels = j+b.Width, panels[size:] {
		reportProducts(progress, rows, b.K)
		tile.panel = panels[:size]
		for row := 0; row < rows; row += height {
			tile.rows, tile.a, tile.sums = min(height, rows-row), t.a[row*t.aStride:], sums[row*t.sumStride/4+j:]
			blockTile(&tile, b.BlockPacking)
		}
	}
}

func blockTilePlain(t *blockTileArgs, p *BlockPacking) {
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
