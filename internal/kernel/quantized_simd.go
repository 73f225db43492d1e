//go:build (amd64 || arm64) && !purego

package kernel

func decodeColumn(t *blockColumnsArgs) {
	if useSIMD {
		decodeColumnSIMD(t)
	} else {
		decodeColumnPlain(t)
	}
}

func dotColumns(t *blockColumnsArgs) {
	if useSIMD {
		dotColumnsSIMD(t)
	} else {
		dotColumnsPlain(t)
	}
}

func roundBlocks(t *roundBlocksArgs) {
	if useSIMD {
		roundBlocksSIMD(t)
	} else {
		roundBlocksPlain(t)
	}
}

// inRuns passes assembly the elements that make whole runs, a burst at a time, and returns their number.
func inRuns(n int, assembly func(at, count int)) int {
	if !useSIMD {
		return 0
	}
	n -= n % codeRun
	for at := 0; at < n; at += burst {
		assembly(at, min(burst, n-at))
	}
	return n
}

func roundFloats(dst, src []float32) {
	done := inRuns(len(src), func(at, n int) { roundFloatsSIMD(&dst[at], &src[at], n) })
	roundPlain(dst[done:], src[done:])
}

func saturate(dst []byte, src []float32, least float32) {
	done := inRuns(len(src), func(at, n int) { saturateSIMD(&dst[at], &src[at], n, least) })
	saturatePlain(dst[done:], src[done:], least)
}

func floatBytesOf(dst []float32, src []byte, flip byte) {
	done := inRuns(len(src), func(at, n int) { floatBytesSIMD(&dst[at], &src[at], n, uint32(flip)) })
	floatBytesPlain(dst[done:], src[done:], flip)
}

func widenBytes(dst []uint16, src []byte, flip byte) {
	done := inRuns(len(src), func(at, n int) { widenBytesSIMD(&dst[at], &src[at], n, uint32(flip)) })
	widenBytesPlain(dst[done:], src[done:], flip)
}

func rangeOf(x []float32) (low, high float32) {
	var bounds [2 * codeRun]float32
	done := inRuns(len(x), func(at, n int) { rangeOfSIMD(&bounds[0], &x[at], n) })
	low, high = rangeOfPlain(bounds[:])
	restLow, restHigh := rangeOfPlain(x[done:])
	return min(low, restLow), max(high, restHigh)
}
