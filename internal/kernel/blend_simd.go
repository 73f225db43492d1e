//go:build (amd64 || arm64) && !purego

package kernel

import "slices"

// leastBlended is the shortest run that assembly takes: one vector of the widest that it uses.
const leastBlended = 8

func blend(dst, src []float32, first []int32, weights []float32, taps, run int) {
	if !useSIMD || run < leastBlended {
		BlendPlain(dst, src, first, weights, taps, run)
		return
	}
	if slices.Min(first) < 0 {
		panic("kernel: a run lies before src")
	}
	extent(0).along(int(slices.Max(first))+1, run).along(taps, run).along(run, 1).mustFit("src", len(src))
	work := max(4*burst/taps, leastBlended)
	for i, count := range bursts(len(first), max(work/run, 1)) {
		for j, n := range bursts(run, work) {
			// A short last piece overlaps the one before.
			j, n = min(j, run-leastBlended), max(n, leastBlended)
			blendSIMD(&dst[i*run+j], &src[j], &first[i], &weights[i*taps], count, taps, n*floatBytes, run*floatBytes)
		}
	}
}
