//go:build (amd64 || arm64) && !purego

package kernel

import "testing"

func reportShareOfPeak(b *testing.B, rate float64) {
	if !useSIMD {
		return
	}
	const rounds = 10000
	operationsPerRound := float64(tileRows * max(Panel, 2*widestLanes()) * 2)
	tries := 0
	elapsed := fastest(func() bool { tries++; return tries <= 100 }, func() { fmaPeakSIMD(rounds) })
	b.ReportMetric(100*rate*elapsed/(rounds*operationsPerRound), "%peak")
}
