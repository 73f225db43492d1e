//go:build (amd64 || arm64) && !purego

package kernel

import "unsafe"

const (
	halfBytes = 2
	// Up to fewRows, each tile widens weights in registers. That is free on Zen 3, but elsewhere takes
	// the ports of a sixth of its FMAs. For more rows, widening them once in cache costs under 4%.
	fewRows = 12 * tileRows
)

// elementBytes returns the size of a weight, which is a float if h is absent.
func (h *Halves) elementBytes() int {
	if h.Data == nil {
		return floatBytes
	}
	return halfBytes
}

// address points at a weight, which is one of floats if h is absent.
func (h *Halves) address(floats []float32, offset int) unsafe.Pointer {
	if h.Data == nil {
		return unsafe.Pointer(&floats[offset])
	}
	return unsafe.Pointer(&h.Data[offset])
}

// streamHalves is gemmThinSIMD for the weights from an offset on.
func (t *tileArgs) streamHalves(h *Halves, offset int) {
	t.b = (*float32)(h.address(nil, offset))
	if h.BFloat {
		gemmThinBFloat16SIMD(t)
	} else {
		gemmThinFloat16SIMD(t)
	}
}

// multiplyHalves is multiplyPanel for the weights from an offset on. Only whole tiles
// can widen in registers, and only adjacent rows are quick to widen in cache.
func (t *tileArgs) multiplyHalves(h *Halves, offset int) {
	if t.n < tileColumns() || t.m > fewRows && t.ldb <= Panel*halfBytes {
		t.multiplyWidened(h, offset)
		return
	}
	t.b = (*float32)(h.address(nil, offset))
	if h.BFloat {
		gemmTilesBFloat16SIMD(t)
	} else {
		gemmTilesFloat16SIMD(t)
	}
}

func (t *tileArgs) multiplyWidened(h *Halves, offset int) {
	rows, stride := t.runs*t.k, t.ldb/halfBytes
	for j := 0; j < t.n; j += Panel {
		h.widenPanel(h.Scratch[j*rows:], offset+j/Panel*t.panelStride/halfBytes, rows, min(Panel, t.n-j), stride)
	}
	widened := *t
	widened.b, widened.ldb, widened.panelStride = &h.Scratch[0], widenedStride(stride)*floatBytes, rows*Panel*floatBytes
	widened.prefetch += int(uintptr(h.address(nil, offset)) - uintptr(unsafe.Pointer(widened.b)))
	gemmTilesSIMD(&widened)
}
