//go:build (amd64 || arm64) && !purego

package kernel

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// streamArgs is StreamArgs for as many rows of A as a tile holds.
type streamArgs struct {
	m, n, k       int
	a, c          *float32
	b             unsafe.Pointer
	lda, ldb, ldc int
	// For each elementsPerPrefetch of B that it reads, assembly prefetches at ahead and then advances it.
	ahead     uintptr
	aheadStep int
}

const elementsPerPrefetch = raw.CacheLine / floatBytes

// streamRows is the height of a tile that is four vectors wide. AVX2 has half as many registers as the others.
func streamRows() int {
	if widestLanes() == 8 {
		return tileRows / 2
	}
	return tileRows
}

// stream multiplies a tile of rows at a time, and has each fetch its share of p.Next.
func (p *StreamArgs) stream(transposed bool) {
	rows := evenShare(p.M, streamRows())
	t := streamArgs{n: p.N, k: p.K, lda: p.LDA * floatBytes, ldb: p.LDB * p.Halves.elementBytes(), ldc: p.LDC * floatBytes}
	t.b = p.Halves.address(p.B, 0)
	ahead, share := uintptr(t.b), 0
	if len(p.Next) > 0 {
		ahead, share = uintptr(unsafe.Pointer(&p.Next[0])), len(p.Next)/intmath.CeilDiv(p.M, rows)
		t.aheadStep = min(intmath.CeilDiv(share, intmath.CeilDiv(p.N*p.K, elementsPerPrefetch)), raw.CacheLine)
	}
	for row := 0; row < p.M; row += rows {
		t.m, t.a, t.c, t.ahead = min(rows, p.M-row), &p.A[row*p.LDA], &p.C[row*p.LDC], ahead
		if transposed {
			t.dot(&p.Halves)
		} else {
			t.mix(&p.Halves)
		}
		ahead += uintptr(share)
	}
}

func (t *streamArgs) dot(h *Halves) {
	switch {
	case h.Data == nil:
		dotRowsSIMD(t)
	case h.BFloat:
		dotRowsBFloat16SIMD(t)
	default:
		dotRowsFloat16SIMD(t)
	}
}

func (t *streamArgs) mix(h *Halves) {
	switch {
	case h.Data == nil:
		mixRowsSIMD(t)
	case h.BFloat:
		mixRowsBFloat16SIMD(t)
	default:
		mixRowsFloat16SIMD(t)
	}
}

// multiply widens B first if it has 16 bits and its rows are not whole vectors.
func (p *StreamArgs) multiply(rowsOfB, columnsOfB int, transposed bool) {
	if p.Halves.Data != nil && columnsOfB%widestLanes() != 0 {
		wide := p.widened(rowsOfB, columnsOfB)
		p = &wide
	}
	p.stream(transposed)
}

func dotRows(p *StreamArgs) {
	if useSIMD && p.K > 0 {
		p.multiply(p.N, p.K, true)
	} else {
		dotRowsPlain(p)
	}
}

func mixRows(p *StreamArgs) {
	if useSIMD {
		p.multiply(p.K, p.N, false)
	} else {
		mixRowsPlain(p)
	}
}

func expRows(x []float32, n, stride int, largest, totals []float32) {
	if !useSIMD {
		expRowsPlain(x, n, stride, largest, totals)
		return
	}
	for i, rows := range bursts(len(totals), max(burst/n, 1)) {
		expRowsSIMD(&x[i*stride], &largest[i], &totals[i], n, rows, stride*floatBytes)
	}
}

func rotate(p *RotateArgs) {
	whole := wholeVectors(len(p.Cos))
	dstStride, srcStride := p.DstStride*floatBytes, p.SrcStride*floatBytes
	switch {
	case whole == 0:
	case p.Interleaved:
		rotateNeighboursSIMD(&p.Dst[0], &p.Src[0], &p.Cos[0], &p.Sin[0], whole, p.Rows, dstStride, srcStride)
	default:
		rotateHalvesSIMD(&p.Dst[0], &p.Src[0], &p.Cos[0], &p.Sin[0], whole, p.Rows, dstStride, srcStride, len(p.Cos)*floatBytes)
	}
	rotatePlain(p, whole)
}
