package kernel

// LongestShortRow is the length up to which the calls for a row cost about as much as its elements.
const LongestShortRow = 256

// ShortRows normalises the rows of a matrix many at a time. They are as long as Scale, and Dst may be Src.
type ShortRows struct {
	Dst, Src                    []float32
	Count, DstStride, SrcStride int
	// Bias may be nil.
	Scale, Bias []float32
	Epsilon     float32
}

// rowsAtOnce keeps the rows in the first-level cache from one pass to the next.
const rowsAtOnce = 16

// LayerNorm is [LayerNorm] of each row.
func (r *ShortRows) LayerNorm() { r.inBlocks(true) }

// RMSNorm is [RMSNorm] of each row.
func (r *ShortRows) RMSNorm() { r.inBlocks(false) }

func (r *ShortRows) inBlocks(centered bool) {
	n := len(r.Scale)
	if r.Bias != nil {
		mustMatch("bias", len(r.Bias), n)
	}
	if !hasShortRows(r.Src, r.Count, n, r.SrcStride) {
		return
	}
	extent(0).along(r.Count, r.DstStride).along(n, 1).mustFit("dst", len(r.Dst))
	var room [2][rowsAtOnce]float32
	for first := 0; first < r.Count; first += rowsAtOnce {
		count := min(rowsAtOnce, r.Count-first)
		src, centers, factors := r.Src[first*r.SrcStride:], room[0][:count], room[1][:count]
		if centered {
			rowMeans(centers, factors, src, n, r.SrcStride)
		}
		sumSquaresOfRows(factors, centers, src, n, r.SrcStride)
		for i, squares := range factors {
			factors[i] = inverseRoot(float64(squares)/float64(n), r.Epsilon)
		}
		normalizeRows(r, r.Dst[first*r.DstStride:], src, centers, factors)
	}
}

// SumShortRows sets a total for each row of n elements, to their sum or to that of their squares.
func SumShortRows(totals, x []float32, n, stride int, squares bool) {
	clear(totals)
	if !hasShortRows(x, len(totals), n, stride) {
		return
	}
	for first := 0; first < len(totals); first += rowsAtOnce {
		// Each total is its row's center, of zero, until it is set.
		block := totals[first:min(first+rowsAtOnce, len(totals))]
		if squares {
			sumSquaresOfRows(block, block, x[first*stride:], n, stride)
		} else {
			sumRows(block, block, x[first*stride:], n, stride)
		}
	}
}

func hasShortRows(x []float32, rows, n, stride int) bool {
	if n > LongestShortRow {
		mismatch("a short row", n, LongestShortRow)
	}
	return hasColumns(x, rows, n, stride)
}

// rowMeans sums differences from an element, which makes the mean of a constant row exact.
func rowMeans(means, scratch, x []float32, n, stride int) {
	for i := range means {
		means[i] = x[i*stride]
	}
	sumRows(scratch, means, x, n, stride)
	for i, total := range scratch {
		means[i] = float32(float64(means[i]) + float64(total)/float64(n))
	}
}

func sumRowsPlain(totals, centers, x []float32, n, stride int) {
	for i, center := range centers {
		totals[i] = float32(sumPlain(x[i*stride:][:n], center))
	}
}

func sumSquaresOfRowsPlain(totals, centers, x []float32, n, stride int) {
	for i, center := range centers {
		totals[i] = float32(sumSquaresPlain(x[i*stride:][:n], center))
	}
}

func normalizeRowsPlain(r *ShortRows, dst, src, centers, factors []float32) {
	for i, center := range centers {
		normalizePlain(dst[i*r.DstStride:], src[i*r.SrcStride:][:len(r.Scale)], r.Scale, r.Bias, center, factors[i])
	}
}
