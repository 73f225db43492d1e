//go:build (amd64 || arm64) && !purego

package kernel

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// Cache blocking, tuned with BenchmarkGemm and BenchmarkConv on Zen 3 (32 KiB L1, 512 KiB L2).
const (
	tileRows   = 6
	widestTile = 4 * Panel
	blockRows  = 22 * tileRows // with blockDepth, a block of A that stays in L2
	blockDepth = 384
	// A wide tile streams B from L2 whatever the depth, so it takes more, and passes over C less often.
	wideDepth = 576
	// activationColumns is how much of a block is written before it is activated, still in cache.
	activationColumns = 16 * Panel

	thinRows  = 3 // up to here, a product is bound by reading B
	thinDepth = 2048

	// Rows of B further apart than farStride crowd into few cache sets and pages, so fewer are
	// taken at a time.
	farStride    = 256
	farDepth     = 128
	farThinDepth = 16
	packRows     = 3 * tileRows // from here, it pays to copy such rows together first
)

// tileArgs describes m rows of A times n columns of B, over runs*k rows of B.
type tileArgs struct {
	storeArgs
	m, n, k, runs int

	// Row i of A for run r starts at table[r*m+i]. Without a table there is one run, from a.
	table **float32
	a     *float32
	lda   int

	b                *float32
	ldb, panelStride int

	// Every four rows of B, assembly prefetches at an offset from b and then advances it.
	// For a tile of several panels it does so at as many places, which are prefetchPanel apart.
	prefetch, prefetchStep, prefetchPanel int
}

// tileColumns follows the registers: with vectors as wide as a panel there are four times as many sums.
func tileColumns() int {
	if widestLanes() == Panel {
		return widestTile
	}
	return Panel
}

func gemm(p *GemmArgs) {
	if useSIMD && p.K > 0 {
		gemmBlocks(p)
	} else {
		gemmPlain(p)
	}
}

func gemmBlocks(p *GemmArgs) {
	rows, depth := rowsPerBlock(p.M), evenShare(p.K, depthLimit(p))
	t := tileArgs{runs: 1, lda: p.LDA * floatBytes}
	for row := 0; row < p.M; row += rows {
		t.m = min(rows, p.M-row)
		for k := 0; k < p.K; k += depth {
			t.a, t.k = &p.A[row*p.LDA+k], min(depth, p.K-k)
			t.multiplyBlock(p, row, k)
		}
	}
}

func rowsPerBlock(m int) int { return intmath.CeilDiv(evenShare(m, blockRows), tileRows) * tileRows }

func depthLimit(p *GemmArgs) int {
	switch thin, far := p.M <= thinRows, p.LDB > farStride; {
	case thin && far:
		return farThinDepth
	case thin:
		return thinDepth
	case far:
		return farDepth
	case tileColumns() == widestTile:
		return wideDepth
	}
	return blockDepth
}

// multiplyBlock multiplies the block of A that t describes, whose corner is (row, k), by all
// panels of B. The first block along K brings in bias and residual, and the later ones add to C.
func (t *tileArgs) multiplyBlock(p *GemmArgs, row, k int) {
	out := p.C[row*p.LDC:]
	bias, residual, residualStride := []float32(nil), out, p.LDC
	if k == 0 {
		bias, residual, residualStride = p.Bias, nil, p.ResidualStride
		if p.Residual != nil {
			residual = p.Residual[row*residualStride:]
		}
	}
	var activation Activation
	nextK := k + t.runs*t.k
	if nextK == p.K {
		activation, nextK = p.Activation, 0
	}
	activation = t.fuse(activation)
	t.alpha, t.outStride, t.residualStride = p.Alpha, p.LDC*floatBytes, residualStride*floatBytes
	size := p.Halves.elementBytes()
	t.ldb, t.panelStride = p.LDB*size, p.PanelStride*size
	t.pacePrefetch(size)

	columns, thinColumns, activated := tileColumns(), t.thinColumns(), 0
	for j := 0; j < p.N; j += t.n {
		b := j/Panel*p.PanelStride + k*p.LDB
		t.out, t.bias, t.residual = &out[j], element(bias, j), element(residual, j)
		if thinColumns > 0 && j+thinColumns <= p.N {
			t.n = thinColumns
			t.streamPanels(p, b)
		} else {
			t.n, t.prefetch = min(columns, p.N-j), columns/Panel*t.panelStride
			if j+t.n == p.N {
				t.prefetch = (nextK*p.LDB - b) * size
			}
			t.multiplyPanel(p, b)
		}
		if end := j + t.n; activation != nil && (end == p.N || end-activated >= activationColumns) {
			activateRows(activation, out[activated:], t.m, end-activated, p.LDC)
			activated = end
		}
	}
}

func (t *tileArgs) streamPanels(p *GemmArgs, offset int) {
	if p.Halves.Data != nil {
		t.streamHalves(&p.Halves, offset)
		return
	}
	t.b = &p.B[offset]
	gemmThinSIMD(t)
}

func (t *tileArgs) multiplyPanel(p *GemmArgs, offset int) {
	if p.Halves.Data != nil {
		t.multiplyHalves(&p.Halves, offset)
		return
	}
	t.b = &p.B[offset]
	far := t.ldb > farStride*floatBytes && t.panelStride == Panel*floatBytes
	switch {
	case !far || t.m < packRows || t.runs*t.k > farDepth:
		gemmTilesSIMD(t)
	case t.n <= Panel:
		t.multiplyNarrowCopy()
	default:
		t.multiplyWideCopy()
	}
}

// multiplyNarrowCopy avoids the wide buffer, whose clearing would empty L1. Inlined, both would enlarge every caller's stack.
//
//go:noinline
func (t *tileArgs) multiplyNarrowCopy() {
	var buffer [farDepth*Panel*floatBytes + raw.CacheLine]byte
	t.multiplyCopy(buffer[:], Panel)
}

//go:noinline
func (t *tileArgs) multiplyWideCopy() {
	var buffer [farDepth*widestTile*floatBytes + raw.CacheLine]byte
	t.multiplyCopy(buffer[:], widestTile)
}

// multiplyCopy first brings the rows of B together in a buffer, at a stride of so many columns.
func (t *tileArgs) multiplyCopy(buffer []byte, columns int) {
	panel := unsafe.Pointer(&buffer[-uintptr(unsafe.Pointer(&buffer[0]))%raw.CacheLine])
	rowBytes := columns * floatBytes
	copyRunsSIMD(&planeArgs{
		dst: (*byte)(panel), src: (*byte)(unsafe.Pointer(t.b)), run: t.n * floatBytes,
		outerSize: 1, innerSize: t.runs * t.k, innerDst: rowBytes, innerSrc: t.ldb,
	})
	packed := *t
	packed.b, packed.ldb = (*float32)(panel), rowBytes
	packed.prefetch += int(uintptr(unsafe.Pointer(t.b)) - uintptr(panel))
	gemmTilesSIMD(&packed)
}

// pacePrefetch spreads the fetching of the next panel, which is often cold, over all the tiles.
func (t *tileArgs) pacePrefetch(elementBytes int) {
	const rowsPerPrefetch = 4
	t.prefetchStep, t.prefetchPanel = t.ldb, t.panelStride
	if tiles := intmath.CeilDiv(t.m, tileRows); t.ldb == Panel*elementBytes {
		t.prefetchStep = min(raw.CacheLine, intmath.CeilDiv(rowsPerPrefetch*t.ldb, tiles))
	}
}

// thinColumns returns how many columns gemmThinSIMD takes at a time, or 0 if it does not apply.
func (t *tileArgs) thinColumns() int {
	switch {
	case t.m > thinRows || t.table != nil:
		return 0
	case t.m == 1:
		return 4 * Panel
	}
	return max(2*Panel, tileColumns())
}
