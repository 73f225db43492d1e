//go:build !amd64 || purego

package kernel

func addAtMax(_, _, _ []float32, _ []Tap) int { return 0 }

func evaluateSquare(points []float32, pointStride int, pixels *patchPixels, channels int) {
	evaluateSquarePlain(points, pointStride, pixels, channels)
}
