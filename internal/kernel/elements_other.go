//go:build !(amd64 || arm64) || purego

package kernel

var loops map[string]Loop

func (*Loop) run(_, _, _, _ []byte, _ int) int { return 0 }

func repeatRuns(dst, src []byte, size, run, _, stride int) {
	repeatRunsPlain(dst, src, size, run, stride)
}

func foldColumns(f Fold, totals, x []float32, rows, stride int) {
	foldColumnsPlain(f, totals, x, rows, stride)
}

func addDeviations(sums, squares, centers, x []float32, rows, stride int) {
	addDeviationsPlain(sums, squares, centers, x, rows, stride)
}

func searchColumns(found, best, x []float32, rows, stride int, walk rowWalk) {
	searchColumnsPlain(found, best, x, rows, stride, walk)
}

func standardize(dst, src, center, factor, shift []float32, bounds Clip) {
	standardizePlain(dst, src, center, factor, shift, bounds)
}

func blend(dst, src []float32, first []int32, weights []float32, taps, run int) {
	BlendPlain(dst, src, first, weights, taps, run)
}

func sumRows(totals, centers, x []float32, n, stride int) {
	sumRowsPlain(totals, centers, x, n, stride)
}

func sumSquaresOfRows(totals, centers, x []float32, n, stride int) {
	sumSquaresOfRowsPlain(totals, centers, x, n, stride)
}

func normalizeRows(r *ShortRows, dst, src, centers, factors []float32) {
	normalizeRowsPlain(r, dst, src, centers, factors)
}
