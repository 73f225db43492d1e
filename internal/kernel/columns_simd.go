//go:build (amd64 || arm64) && !purego

package kernel

// rowBurst returns how many rows assembly takes at once. It goes down one strip of
// columns after another, so there must be few enough for the prefetcher to follow.
func rowBurst(columns int) int { return max(8, 2048/columns) }

func foldColumns(f Fold, totals, x []float32, rows, stride int) {
	if !useSIMD {
		foldColumnsPlain(f, totals, x, rows, stride)
		return
	}
	for column, n := range bursts(len(totals), burst) {
		for row, count := range bursts(rows, rowBurst(n)) {
			to, from, apart := &totals[column], &x[row*stride+column], stride*floatBytes
			switch f {
			case FoldSum:
				foldSumSIMD(to, from, n, count, apart)
			case FoldSquares:
				foldSquaresSIMD(to, from, n, count, apart)
			case FoldMax:
				foldMaxSIMD(to, from, n, count, apart)
			case FoldMin:
				foldMinSIMD(to, from, n, count, apart)
			}
		}
	}
}

func addDeviations(sums, squares, centers, x []float32, rows, stride int) {
	if !useSIMD {
		addDeviationsPlain(sums, squares, centers, x, rows, stride)
		return
	}
	for column, n := range bursts(len(centers), burst) {
		for row, count := range bursts(rows, rowBurst(n)) {
			addDeviationsSIMD(&sums[column], &squares[column], &centers[column], &x[row*stride+column], n, count, stride*floatBytes)
		}
	}
}

func searchColumns(found, best, x []float32, rows, stride int, walk rowWalk) {
	if !useSIMD {
		searchColumnsPlain(found, best, x, rows, stride, walk)
		return
	}
	for column, n := range bursts(len(best), burst) {
		for done, count := range bursts(rows, rowBurst(n)) {
			row := walk.first + done*walk.step
			searchColumnsSIMD(&found[column], &best[column], &x[row*stride+column], n, count, walk.step*stride*floatBytes,
				float32(row), float32(walk.step), walk.sign)
		}
	}
}
