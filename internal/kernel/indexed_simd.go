//go:build (amd64 || arm64) && !purego

package kernel

// indexedArgs describes runs of bytes, at least one. The kernels skip an offset that is negative or beyond last.
type indexedArgs struct {
	values, table          *byte
	offsets                *int
	count, step, run, last int
}

func moveRuns(values, table []byte, offsets []int, step, run int, puts bool) {
	if !useSIMD || run > shortRun {
		moveRunsPlain(values, table, offsets, step, run, puts)
		return
	}
	// Each run may miss the cache.
	const mostRuns = 1024
	p := indexedArgs{table: &table[0], step: step, run: run, last: len(table) - run}
	for i, n := range bursts(len(offsets), mostRuns) {
		p.values, p.offsets, p.count = &values[i*step], &offsets[i], n
		if puts {
			putRunsSIMD(&p)
		} else {
			takeRunsSIMD(&p)
		}
	}
}
