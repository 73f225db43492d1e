package kernel

import (
	"fmt"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// BlockwiseGemmArgs describes C = A*B + Bias, where B is stored by columns, in
// blocks of codes that each stand for (code-zero)*scale.
type BlockwiseGemmArgs struct {
	M, N, K int

	A   []float32 // element (m, k) is A[m*LDA+k]
	LDA int

	// Bits is 2, 4 or 8, and BlockSize a multiple of 16.
	Bits, BlockSize int
	// Codes has the blocks of each column, the last one padded. A byte's first code is in its low bits.
	Codes []byte
	// Scales has an entry for each block. So has Zeros, or else one for all.
	Scales, Zeros []float32

	C    []float32 // element (m, j) is C[m*LDC+j]
	LDC  int
	Bias []float32 // one for each column, or nil

	Scratch []float32 // at least BlockwiseScratch floats

	Progress ProductProgress // may be nil
}

const (
	// codeRun is how many codes the inner loops take at a time.
	codeRun = 16
	// blockSums is how many partial sums of a block of A are kept, one for each lane of a vector.
	blockSums = 8
	// mostStreamedRows is the most rows for which decoding B for each is cheaper than decoding it into a panel.
	mostStreamedRows = 5
	// decodedDepth keeps a decoded panel in the first-level cache.
	decodedDepth = 256
)

// BlockwiseScratch returns how many floats of scratch BlockwiseGemm needs.
func BlockwiseScratch(k, blockSize int) int {
	return max(intmath.CeilDiv(k, blockSize)*(blockSize+blockSums), 2*Panel*intmath.CeilDiv(decodedDepth, blockSize)*blockSize)
}

// blockColumnsArgs describes some blocks of some columns. Its strides are in bytes.
type blockColumnsArgs struct {
	codes         []byte
	scales, zeros []float32
	// zeroStep is 0 if all blocks share a zero, and else 4.
	zeroStep, bits, blockSize, blocks, columns int
	// a is a padded row, and negatedSums has blockSums for each of its blocks.
	a, negatedSums []float32
	out            []float32
}

// BlockwiseGemm multiplies a matrix by one of packed codes. K must not be zero.
func BlockwiseGemm(p *BlockwiseGemmArgs) {
	if p.Bits != 2 && p.Bits != 4 && p.Bits != 8 || p.BlockSize < codeRun || p.BlockSize%codeRun != 0 {
		panic(fmt.Sprintf("kernel: cannot decode blocks of %d codes of %d bits", p.BlockSize, p.Bits))
	}
	if p.M == 0 || p.N == 0 {
		return
	}
	extent(0).along(p.M, p.LDA).along(p.K, 1).mustFit("A", len(p.A))
	mustMatch("Codes", len(p.Codes), p.N*p.blocks()*p.blockBytes())
	mustMatch("Scales", len(p.Scales), p.N*p.blocks())
	if len(p.Zeros) != 1 {
		mustMatch("Zeros", len(p.Zeros), len(p.Scales))
	}
	if p.M > mostStreamedRows {
		for column := 0; column < p.N; column += Panel {
			p.multiplyDecoded(column, min(Panel, p.N-column))
		}
		return
	}
	for row := range p.M {
		p.stream(row)
	}
}

func (p *BlockwiseGemmArgs) blocks() int { return intmath.CeilDiv(p.K, p.BlockSize) }

func (p *BlockwiseGemmArgs) blockBytes() int { return p.BlockSize / 8 * p.Bits }

// from points t at a block of a column.
func (p *BlockwiseGemmArgs) from(t *blockColumnsArgs, column, block int) {
	block += column * p.blocks()
	t.bits, t.blockSize = p.Bits, p.BlockSize
	t.codes, t.scales, t.zeros = p.Codes[block*p.blockBytes():], p.Scales[block:], p.Zeros
	if len(p.Zeros) > 1 {
		t.zeros, t.zeroStep = p.Zeros[block:], 4
	}
}

// stream multiplies one row by the codes as they come from memory.
func (p *BlockwiseGemmArgs) stream(row int) {
	depth := p.blocks() * p.BlockSize
	t := blockColumnsArgs{blocks: p.blocks(), a: p.Scratch[:depth], negatedSums: p.Scratch[depth:][:p.blocks()*blockSums]}
	clear(t.a[copy(t.a, p.A[row*p.LDA:][:p.K]):])
	clear(t.negatedSums)
	for block := range t.blocks {
		sums := t.negatedSums[block*blockSums:][:blockSums]
		for k, x := range t.a[block*p.BlockSize:][:p.BlockSize] {
			sums[k%blockSums] -= x
		}
	}
	out := p.C[row*p.LDC:][:p.N]
	// The scheduler cannot interrupt assembly, so it gets a few columns at a time.
	for column := 0; column < p.N; column += t.columns {
		t.columns = min(4*Panel, p.N-column)
		t.out = out[column:][:t.columns]
		p.from(&t, column, 0)
		reportProducts(p.Progress, 1, p.K)
		dotColumns(&t)
	}
	if p.Bias != nil {
		Add(out, out, p.Bias[:p.N])
	}
}

// multiplyDecoded decodes a panel, a few blocks at a time, for Gemm.
func (p *BlockwiseGemmArgs) multiplyDecoded(column, width int) {
	step := intmath.CeilDiv(decodedDepth, p.BlockSize)
	stride := step * p.BlockSize
	columns, panel := p.Scratch[:Panel*stride], p.Scratch[Panel*stride:][:Panel*stride]
	product := GemmArgs{M: p.M, N: width, LDA: p.LDA, B: panel, LDB: Panel, PanelStride: len(panel), C: p.C[column:], LDC: p.LDC, Alpha: 1}
	if p.Bias != nil {
		product.Bias = p.Bias[column:][:width]
	}
	for block := 0; block < p.blocks(); block += step {
		t := blockColumnsArgs{blocks: min(step, p.blocks()-block)}
		for j := range width {
			p.from(&t, column+j, block)
			t.out = columns[j*stride:][:t.blocks*p.BlockSize]
			decodeColumn(&t)
		}
		product.A, product.K = p.A[block*p.BlockSize:], min(stride, p.K-block*p.BlockSize)
		CopyStrided(raw.Bytes(panel), raw.Bytes(columns), 4, []int{product.K, width}, []int{Panel, 1}, []int{1, stride})
		reportProducts(p.Progress, p.M, product.K)
		Gemm(&product)
		product.Epilogue = Epilogue{Residual: product.C, ResidualStride: p.LDC}
	}
}

// weight decodes the code at a position, counted from the first block.
func (t *blockColumnsArgs) weight(at int) float32 {
	code, block := t.codes[at/8*t.bits+at%8*t.bits/8]>>(at%8*t.bits%8)&byte(1<<t.bits-1), at/t.blockSize
	return (float32(code) - t.zeros[block*t.zeroStep/4]) * t.scales[block]
}

func decodeColumnPlain(t *blockColumnsArgs) {
	for k := range t.out {
		t.out[k] = t.weight(k)
	}
}

func dotColumnsPlain(t *blockColumnsArgs) {
	for j := range t.out {
		var sum float32
		for k, x := range t.a {
			sum += x * t.weight(j*len(t.a)+k)
		}
		t.out[j] = sum
	}
}
