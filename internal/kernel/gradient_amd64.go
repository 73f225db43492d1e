//go:build !purego

package kernel

// addAtMax takes whole vectors of channels, and returns how many channels that is.
func addAtMax(sums, gradient, values []float32, taps []Tap) int {
	whole := len(gradient) / lanes * lanes
	if !useSIMD || whole == 0 || len(taps) == 0 {
		return 0
	}
	addAtMaxSIMD(element(sums, 0), &gradient[0], &values[0], &taps[0].From, len(taps), whole*floatBytes)
	return whole
}

func evaluateSquare(points []float32, pointStride int, pixels *patchPixels, channels int) {
	if !useSIMD {
		evaluateSquarePlain(points, pointStride, pixels, channels)
		return
	}
	evaluateSquareSIMD(&patchArgs{pixels: pixels, end: channels * floatBytes, pointStride: pointStride * floatBytes, out: &points[0]})
}
