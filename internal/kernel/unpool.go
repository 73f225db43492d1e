package kernel

import (
	"math"
	"unsafe"
)

// A Tap locates the channels of one pixel of a window, among the values and among the sums.
type Tap struct{ From, To int }

const (
	// Nowhere is the To of a tap that has no sums.
	Nowhere = -1
	// TapBytes is the size of a Tap.
	TapBytes = int(unsafe.Sizeof(Tap{}))
)

// AddAtMax adds each channel of a gradient to the sums of the tap that has its first greatest value, or its last NaN.
func AddAtMax(sums, gradient, values []float32, taps []Tap) {
	for _, tap := range taps {
		_ = values[tap.From:][len(gradient):]
		if tap.To != Nowhere {
			_ = sums[tap.To:][len(gradient):]
		}
	}
	if done := addAtMax(sums, gradient, values, taps); done < len(gradient) && len(taps) > 0 {
		addAtMaxFrom(done, sums, gradient, values, taps)
	}
}

// AddAtMaxPlain is AddAtMax for float64.
func AddAtMaxPlain(sums, gradient, values []float64, taps []Tap) {
	addAtMaxFrom(0, sums, gradient, values, taps)
}

func addAtMaxFrom[T float32 | float64](channel int, sums, gradient, values []T, taps []Tap) {
	for c := channel; c < len(gradient) && len(taps) > 0; c++ {
		greatest, to := T(math.Inf(-1)), taps[0].To
		for _, tap := range taps {
			if x := values[tap.From+c]; x > greatest || x != x {
				greatest, to = x, tap.To
			}
		}
		if to != Nowhere {
			sums[to+c] += gradient[c]
		}
	}
}
