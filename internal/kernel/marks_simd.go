//go:build (amd64 || arm64) && !purego

package kernel

func markOutside(marks []uint64, x []float32, low, high float32) {
	// Assembly fills whole bytes.
	whole := 0
	if useSIMD {
		whole = len(x) &^ 7
	}
	for i, n := range bursts(whole, burst) {
		markOutsideSIMD(&marks[i/MarksPerWord], &x[i], n, low, high)
	}
	markOutsidePlain(marks, x, whole, low, high)
}
