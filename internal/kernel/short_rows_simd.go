//go:build (amd64 || arm64) && !purego

package kernel

func sumRows(totals, centers, x []float32, n, stride int) {
	if !useSIMD {
		sumRowsPlain(totals, centers, x, n, stride)
		return
	}
	sumRowsSIMD(&totals[0], &centers[0], &x[0], n, len(centers), stride*floatBytes)
}

func sumSquaresOfRows(totals, centers, x []float32, n, stride int) {
	if !useSIMD {
		sumSquaresOfRowsPlain(totals, centers, x, n, stride)
		return
	}
	sumSquaresOfRowsSIMD(&totals[0], &centers[0], &x[0], n, len(centers), stride*floatBytes)
}

func normalizeRows(r *ShortRows, dst, src, centers, factors []float32) {
	if !useSIMD {
		normalizeRowsPlain(r, dst, src, centers, factors)
		return
	}
	normalizeRowsSIMD(&dst[0], &src[0], &r.Scale[0], element(r.Bias, 0), &centers[0], &factors[0],
		len(r.Scale), len(centers), r.DstStride*floatBytes, r.SrcStride*floatBytes)
}
