package kernel

// Halves are the weights of a product or convolution, stored in 16 bits. They are addressed
// as the float32 ones that they stand for, and give the results that those would.
type Halves struct {
	Data    []uint16  // nil if the weights are float32
	BFloat  bool      // whether Data is bfloat16, and not float16
	Scratch []float32 // at least HalfScratch floats
}

// HalfScratch returns how many floats of scratch Halves need, as a matrix of so many rows and columns.
// Assembly takes a tile's width of a block at a time, and the plain twins a whole panel.
func HalfScratch(rows, columns int) int {
	const deepestBlock = 2048
	if columns <= Panel {
		return rows * Panel
	}
	return max(rows*Panel, min(rows, deepestBlock)*tileColumns())
}

// mustHold panics unless the weights, which are floats if h is absent, hold a matrix in panels.
func (h *Halves) mustHold(name string, floats []float32, rows, columns, rowStride, panelStride int) {
	matrix := panelsExtent(rows, columns, rowStride, panelStride)
	if h.Data == nil {
		matrix.mustFit(name, len(floats))
		return
	}
	matrix.mustFit(name, len(h.Data))
	extent(HalfScratch(rows, columns)-1).mustFit("the scratch of Halves", len(h.Scratch))
}

// panel returns some rows of a panel from an offset on, and their stride: those of floats
// if h is absent, and otherwise its own, widened in scratch.
func (h *Halves) panel(floats []float32, offset, rows, columns, stride int) ([]float32, int) {
	switch {
	case rows == 0:
		return nil, 0
	case h.Data == nil:
		return floats[offset:], stride
	}
	h.widenPanel(h.Scratch, offset, rows, columns, stride)
	return h.Scratch, widenedStride(stride)
}

// widenedStride is the stride of rows once widenPanel has them. Those that lie close stay as they are.
func widenedStride(stride int) int { return min(stride, Panel) }

func (h *Halves) widenPanel(dst []float32, offset, rows, columns, stride int) {
	if stride <= Panel {
		rows, columns = 1, (rows-1)*stride+columns
	}
	for i := range rows {
		h.widen(dst[i*Panel:][:columns], offset+i*stride)
	}
}

// Widen returns a row-major matrix as floats in Scratch, with no gaps between its rows.
func (h *Halves) Widen(rows, columns, stride int) []float32 {
	if stride == columns || columns == 0 {
		rows, columns = 1, rows*columns
	}
	for i := range rows {
		h.widen(h.Scratch[i*columns:][:columns], i*stride)
	}
	return h.Scratch
}

func (h *Halves) widen(dst []float32, offset int) {
	if src := h.Data[offset:][:len(dst)]; h.BFloat {
		widenBFloat16(dst, src)
	} else {
		widenFloat16(dst, src)
	}
}

// widenSlab puts the weights of a slab and some columns in scratch, as [panel][tap][channel][column].
func (b *winogradBlock) widenSlab(s slab, columns span) {
	_, depth := b.patchesOf(s)
	for column := columns.first; column < columns.end; column += Panel {
		weights, _, tapStride := b.weightsOf(s, column)
		for tap := range tapsPerPlane {
			b.Halves.widenPanel(weights[tap*tapStride:], b.weightsOffset(s, column)+tap*b.InChannels*b.LDB, depth, Panel, b.LDB)
		}
	}
}
