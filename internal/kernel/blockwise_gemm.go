package kernel

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// PackedBlocks is some panels of a matrix, in a packing that was made on this processor.
type PackedBlocks struct {
	*BlockPacking
	Data []byte
}

// PackedGemmArgs describes C = Activation(A*B + Bias + Residual), times A*Up if that is given.
// A row's result does not depend on the other rows.
type PackedGemmArgs struct {
	M, N int

	A   []float32 // element (m, k) is A[m*LDA+k]
	LDA int
	// InIntegers has each block of a row rounded to integers from -127 to 127, with a scale that its greatest magnitude
	// sets, and multiplied by the codes exactly. One that holds NaN or an infinity makes the whole row of C NaN.
	InIntegers bool

	// Up is empty, or has the K, Bits and BlockSize of B.
	B, Up PackedBlocks

	C   []float32 // element (m, j) is C[m*LDC+j]
	LDC int
	Epilogue

	Scratch  []byte          // at least PackedGemmScratch bytes, aligned to 4
	Progress ProductProgress // may be nil
}

const (
	// packedRowBlock is the most rows that are prepared at once, and so share a pass over the weights.
	packedRowBlock = 64
	// packedSums is how many results are summed before they are finished, which keeps them in cache.
	packedSums = packedRowBlock * 128
)

// PackedGemmScratch returns how many bytes of scratch PackedGemm needs for so many rows.
func PackedGemmScratch(p *BlockPacking, rows int, inIntegers bool) int {
	return 2*4*packedSums + min(rows, packedRowBlock)*p.preparedRowBytes(inIntegers)
}

func (p *BlockPacking) preparedRowBytes(inIntegers bool) int {
	if inIntegers {
		return p.roundedRowBytes()
	}
	// The extra line keeps rows whose length is a power of two out of each other's sets in the cache.
	return 4*p.blocks()*p.BlockSize + raw.CacheLine
}

// prepareRow makes whole blocks of a row of A, as blockTile reads them.
func (p *PackedGemmArgs) prepareRow(dst []byte, row []float32) {
	if p.InIntegers {
		p.B.roundRow(dst, row)
	} else {
		clear(dst[copy(dst, raw.Bytes(row)):])
	}
}

// PackedGemm multiplies a matrix by one of packed codes.
func PackedGemm(p *PackedGemmArgs) {
	if p.M == 0 || p.N == 0 {
		return
	}
	p.check()
	sums, prepared := raw.As[float32](p.Scratch[:2*4*packedSums]), p.Scratch[2*4*packedSums:]
	rowBytes, height := p.B.preparedRowBytes(p.InIntegers), min(p.M, intmath.RoundUp(evenShare(p.M, packedRowBlock), blockTileRows(p.InIntegers)))
	width := packedSums / height / widestBlockPanel * widestBlockPanel
	product, up := sums[:packedSums], sums[packedSums:]
	for row := 0; row < p.M; row += height {
		rows := min(height, p.M-row)
		for r := range rows {
			p.prepareRow(prepared[r*rowBytes:][:rowBytes], p.A[(row+r)*p.LDA:][:p.B.K])
		}
		for column := 0; column < p.N; column += width {
			columns := min(width, p.N-column)
			t := blockTileArgs{a: prepared, aStride: rowBytes, sumStride: 4 * width, inIntegers: p.InIntegers}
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
	extent(PackedGemmScratch(p.B.BlockPacking, p.M, p.InIntegers)-1).mustFit("Scratch", len(p.Scratch))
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

// blockTileArgs describes the product of up to blockTileRows prepared rows with a panel. Its strides are in bytes.
type blockTileArgs struct {
	a, panel                 []byte
	sums                     []float32
	rows, aStride, sumStride int
	inIntegers               bool

	bits, blocks, runsPerBlock, runLength int
	scaleType                             ScaleType
	hasZeros                              bool
	zerosStart, codesStart                int
}

// multiply sets sums to the product of the rows of t with some columns, which start a panel, and with those that fill the last.
func (b *PackedBlocks) multiply(t *blockTileArgs, sums []float32, rows, column, columns int, progress ProductProgress) {
	t.bits, t.blocks, t.runLength = b.Bits, b.blocks(), floatRunLength(b.BlockSize)
	if t.inIntegers {
		t.runLength = planRuns(&b.BlockFormat).length
	}
	t.runsPerBlock = b.BlockSize / t.runLength
	t.scaleType, t.hasZeros, t.zerosStart, t.codesStart = b.ScaleType, b.HasZeros, b.zerosStart(), b.codesStart()
	tile, size, height := *t, b.PanelBytes(), evenShare(rows, blockTileRows(t.inIntegers))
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

func floatBlockTilePlain(t *blockTileArgs, p *BlockPacking) {
	var scales, zeros [widestBlockPanel]float32
	for row := range t.rows {
		a, sums := raw.As[float32](t.a[row*t.aStride:]), t.sums[row*t.sumStride/4:][:p.Width]
		clear(sums)
		for b := range t.blocks {
			block := t.panel[b*p.blockBytes():]
			p.ScaleType.widen(scales[:p.Width], block)
			for j := range sums {
				zeros[j] = float32(p.zeroPoint(block, j))
			}
			var products [widestBlockPanel]float32
			for k, x := range a[b*p.BlockSize:][:p.BlockSize] {
				bit := k * p.Bits
				line, shift, mask := block[t.codesStart+bit/32*p.lineBytes()+bit%32/8:], bit&7, byte(1<<p.Bits-1)
				for j := range sums {
					products[j] += x * (float32(line[4*j]>>shift&mask) - zeros[j])
				}
			}
			for j := range sums {
				sums[j] += products[j] * scales[j]
			}
		}
	}
}

func blockTilePlain(t *blockTileArgs, p *BlockPacking) {
	if t.inIntegers {
		integerBlockTilePlain(t, p)
	} else {
		floatBlockTilePlain(t, p)
	}
}
