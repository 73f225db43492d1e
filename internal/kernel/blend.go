package kernel

// Blend sets a run of dst for each of first, to a weighted sum of the adjacent runs of src from that one on.
// Each has taps weights of its own. A weight of zero is skipped, so that an infinity does not spread to
// its neighbours. The two slices do not overlap.
func Blend(dst, src []float32, first []int32, weights []float32, taps, run int) {
	if len(first) == 0 || run == 0 {
		return
	}
	extent(0).along(len(first), run).along(run, 1).mustFit("dst", len(dst))
	extent(0).along(len(first), taps).along(taps, 1).mustFit("weights", len(weights))
	blend(dst, src, first, weights, taps, run)
}

// BlendPlain is the twin of Blend, and serves float64 too.
func BlendPlain[T float32 | float64](dst, src []T, first []int32, weights []T, taps, run int) {
	if taps == 2 && run == 1 {
		blendPairs(dst, src, first, weights)
		return
	}
	for i, at := range first {
		own := weights[i*taps:][:taps]
		for j := range run {
			dst[i*run+j] = weightedSum(src[int(at)*run+j:], run, own)
		}
	}
}

func weightedSum[T float32 | float64](src []T, stride int, weights []T) (sum T) {
	for tap, w := range weights {
		if w != 0 {
			sum += w * src[tap*stride]
		}
	}
	return sum
}

// blendPairs is the linear interpolation of adjacent elements.
func blendPairs[T float32 | float64](dst, src []T, first []int32, weights []T) {
	for i, at := range first {
		x, w, sum := (*[2]T)(src[at:]), (*[2]T)(weights[2*i:]), T(0)
		if w[0] != 0 {
			sum += w[0] * x[0]
		}
		if w[1] != 0 {
			sum += w[1] * x[1]
		}
		dst[i] = sum
	}
}
