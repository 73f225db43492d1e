//go:build !(amd64 || arm64) || purego

package kernel

func markOutside(marks []uint64, x []float32, low, high float32) {
	markOutsidePlain(marks, x, 0, low, high)
}
