//go:build (amd64 || arm64) && !purego

package kernel

func repeatRuns(dst, src []byte, size, run, count, stride int) {
	const vectorBytes = lanes * floatBytes
	runBytes, whole := run*size, count
	// Assembly stores whole vectors, so a shorter run spills into the next ones.
	for whole > 0 && (count-whole+1)*runBytes < vectorBytes {
		whole--
	}
	if !useSIMD || size > 8 {
		whole = 0
	}
	if whole > 0 {
		repeatSIMD(&dst[0], &src[0], size, runBytes, whole, stride*size)
	}
	if whole < count {
		repeatRunsPlain(dst[whole*runBytes:], src[whole*stride*size:], size, run, stride)
	}
}
