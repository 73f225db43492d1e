package kernel

import "github.com/inlay/inlay/internal/raw"

// CodebookGemmArgs describes C = A*B, where B is stored column after column, as
// 4-bit codes that each stand for a level times the scale of their block.
type CodebookGemmArgs struct {
	M, N, K int

	A   []float32 // element (m, k) is A[m*LDA+k]
	LDA int

	Levels *[16]float32
	// Codes has a byte's first code in its high bits. Element (k, j) of B is code First+j*K+k.
	Codes []byte
	First int
	// Scales has an entry for every BlockSize codes, wherever the columns end.
	Scales    []float32
	BlockSize int

	C   []float32 // element (m, j) is C[m*LDC+j]
	LDC int

	Scratch []float32 // at least CodebookScratch floats

	Progress ProductProgress // may be nil
}

// CodebookScratch is how many floats of scratch CodebookGemm needs.
const CodebookScratch = 2 * Panel * decodedDepth

// CodebookGemm multiplies a matrix by one of codes, which it decodes a piece at a time. K must not be zero.
func CodebookGemm(p *CodebookGemmArgs) {
	for column := 0; column < p.N; column += Panel {
		if width := min(Panel, p.N-column); p.M > mostStreamedRows {
			p.multiplyDecoded(column, width)
		} else {
			p.stream(column, width)
		}
	}
}

// stream multiplies a few rows by some columns, each as it is decoded.
func (p *CodebookGemmArgs) stream(column, width int) {
	for j := column; j < column+width; j++ {
		var sums [mostStreamedRows]float32
		for k := 0; k < p.K; k += CodebookScratch {
			weights := p.Scratch[:min(CodebookScratch, p.K-k)]
			reportProducts(p.Progress, p.M, len(weights))
			p.decode(weights, j, k)
			for row := range p.M {
				sums[row] += Dot(p.A[row*p.LDA+k:][:len(weights)], weights)
			}
		}
		for row, sum := range sums[:p.M] {
			p.C[row*p.LDC+j] = sum
		}
	}
}

// multiplyDecoded decodes a panel, some rows at a time, for Gemm.
func (p *CodebookGemmArgs) multiplyDecoded(column, width int) {
	columns, panel := p.Scratch[:Panel*decodedDepth], p.Scratch[Panel*decodedDepth:CodebookScratch]
	product := GemmArgs{M: p.M, N: width, LDA: p.LDA, B: panel, LDB: Panel, PanelStride: len(panel), C: p.C[column:], LDC: p.LDC, Alpha: 1}
	for k := 0; k < p.K; k += decodedDepth {
		product.A, product.K = p.A[k:], min(decodedDepth, p.K-k)
		for j := range width {
			p.decode(columns[j*decodedDepth:][:product.K], column+j, k)
		}
		CopyStrided(raw.Bytes(panel), raw.Bytes(columns), 4, []int{product.K, width}, []int{Panel, 1}, []int{1, decodedDepth})
		reportProducts(p.Progress, p.M, product.K)
		Gemm(&product)
		product.Epilogue = Epilogue{Residual: product.C, ResidualStride: p.LDC}
	}
}

// decode fills dst from a column of B, starting at row k.
func (p *CodebookGemmArgs) decode(dst []float32, column, k int) {
	at := p.First + column*p.K + k
	block, left := at/p.BlockSize, p.BlockSize-at%p.BlockSize
	for len(dst) > 0 {
		n := min(len(dst), left)
		decodeLevels(dst[:n], p.Codes[at/2:], at%2 == 1, p.Levels, p.Scales[block])
		dst, at, block, left = dst[n:], at+n, block+1, p.BlockSize
	}
}

// decodeLevels fills dst, which is not empty, with scaled levels. If odd, it starts in the middle of a byte.
func decodeLevels(dst []float32, codes []byte, odd bool, levels *[16]float32, scale float32) {
	if odd {
		dst[0] = levels[codes[0]&15] * scale
		dst, codes = dst[1:], codes[1:]
	}
	for i, pair := range codes[:len(dst)/2] {
		out := (*[2]float32)(dst[2*i:])
		out[0], out[1] = levels[pair>>4]*scale, levels[pair&15]*scale
	}
	if last := len(dst) - 1; last%2 == 0 {
		dst[last] = levels[codes[last/2]>>4] * scale
	}
}
