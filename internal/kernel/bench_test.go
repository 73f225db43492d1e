package kernel

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

func filled(n int) []float32 {
	x := raw.As[float32](raw.Aligned(4 * n))
	for i := range x {
		x[i] = float32(i%13-6) / 4
	}
	return x
}

// coldWeights returns a function that cycles through copies of n weights, as a model's layers would.
func coldWeights(n int) func() []float32 {
	copies, i := min(64, max(2, 16<<20/n)), 0
	all := filled(copies * n)
	return func() []float32 {
		i = (i + 1) % copies
		return all[i*n:][:n]
	}
}

// fastest returns the shortest time of run in nanoseconds, which other processes disturb least.
func fastest(more func() bool, run func()) float64 {
	best := time.Duration(math.MaxInt64)
	for more() {
		start := time.Now()
		run()
		best = min(best, time.Since(start))
	}
	return float64(max(1, best))
}

func reportRate(b *testing.B, multiplications int, run func()) {
	rate := 2 * float64(multiplications) / fastest(b.Loop, run)
	b.ReportMetric(rate, "GFLOP/s")
	reportShareOfPeak(b, rate)
}

func BenchmarkGemm(b *testing.B) {
	for _, shape := range [][3]int{
		{49, 512, 2048}, {128, 3072, 768}, {128, 768, 3072}, {196, 1024, 256}, {3136, 256, 64}, {12544, 96, 16},
		{3136, 24, 144}, {1, 3072, 768}, {3, 3072, 768},
	} {
		m, n, k := shape[0], shape[1], shape[2]
		b.Run(fmt.Sprintf("m%d_n%d_k%d", m, n, k), func(b *testing.B) {
			p := GemmArgs{M: m, N: n, K: k, A: filled(m * k), LDA: k, LDB: Panel, PanelStride: k * Panel, C: filled(m * n), LDC: n, Alpha: 1}
			p.Bias, p.Activation = filled(n), Clip{Max: inf}
			weights := coldWeights(intmath.CeilDiv(n, Panel) * Panel * k)
			reportRate(b, m*n*k, func() { p.B = weights(); Gemm(&p) })
		})
	}
}

// BenchmarkGemmRowMajor has products of two activations, as in attention, and a simulated tile's share.
func BenchmarkGemmRowMajor(b *testing.B) {
	for _, shape := range [][3]int{{128, 128, 64}, {512, 1024, 1024}, {128, 768, 768}, {1, 3072, 768}, {6, 16, 32}} {
		m, n, k := shape[0], shape[1], shape[2]
		b.Run(fmt.Sprintf("m%d_n%d_k%d", m, n, k), func(b *testing.B) {
			p := GemmArgs{M: m, N: n, K: k, A: filled(m * k), LDA: k, B: filled(k * n), LDB: n, PanelStride: Panel, C: filled(m * n), LDC: n, Alpha: 1}
			reportRate(b, m*n*k, func() { Gemm(&p) })
		})
	}
}

func denseImage(size [3]int, channels int) Image {
	return Image{Data: filled(size[1] * size[2] * channels), Strides: [3]int{0, size[2] * channels, channels}}
}

func BenchmarkConv(b *testing.B) {
	benchmarkLayers(b, Conv, ConvScratch, [][5]int{
		{224, 7, 2, 3, 64}, {224, 3, 2, 3, 32}, {56, 3, 1, 64, 64}, {14, 3, 1, 256, 256}, {7, 3, 1, 512, 512}, {14, 1, 2, 1024, 2048},
	})
}

// BenchmarkWinograd counts the multiplications of the direct method, so it can reach four times the peak.
func BenchmarkWinograd(b *testing.B) {
	benchmarkLayers(b, Winograd, WinogradScratch, [][5]int{
		{56, 3, 1, 16, 16}, {56, 3, 1, 64, 64}, {28, 3, 1, 128, 128}, {28, 3, 1, 128, 32}, {28, 3, 1, 512, 512},
		{14, 3, 1, 256, 256}, {7, 3, 1, 512, 512}, {4, 3, 1, 512, 512},
	})
}

func benchmarkLayers(b *testing.B, convolve func(*ConvArgs), scratch func(*ConvArgs) int, layers [][5]int) {
	for _, l := range layers {
		b.Run(fmt.Sprintf("size%d_kernel%d_stride%d_in%d_out%d", l[0], l[1], l[2], l[3], l[4]), func(b *testing.B) {
			p := ConvArgs{Window: squareWindow(l[0], l[1], l[2]), Batch: 1, InChannels: l[3], OutChannels: l[4], LDB: Panel}
			k := p.taps() * p.InChannels
			p.Input, p.Output = denseImage(p.In, p.InChannels), denseImage(p.Out, p.OutChannels)
			p.PanelStride, p.Scratch = k*Panel, filled(scratch(&p))
			weights := coldWeights(k * p.OutChannels)
			reportRate(b, k*len(p.Output.Data), func() { p.Weights = weights(); convolve(&p) })
		})
	}
}

func BenchmarkDepthwise(b *testing.B) {
	for _, l := range [][5]int{
		{112, 3, 1, 32, 1}, {112, 3, 2, 96, 1}, {56, 3, 1, 144, 1}, {14, 3, 1, 384, 1}, {7, 3, 1, 960, 1}, {28, 5, 1, 240, 1}, {14, 7, 1, 384, 1},
		{56, 3, 1, 128, 4}, {28, 3, 1, 256, 8}, {14, 3, 1, 208, 8},
	} {
		b.Run(fmt.Sprintf("size%d_kernel%d_stride%d_channels%d_group%d", l[0], l[1], l[2], l[3], l[4]), func(b *testing.B) {
			p := DepthwiseArgs{Window: squareWindow(l[0], l[1], l[2]), Batch: 1, Channels: l[3], TapStride: l[3], Group: l[4]}
			p.Input, p.Output, p.Weights = denseImage(p.In, p.Channels), denseImage(p.Out, p.Channels), filled(p.weightRows()*p.Channels)
			reportRate(b, p.weightRows()*len(p.Output.Data), func() { Depthwise(&p) })
		})
	}
}

func BenchmarkVector(b *testing.B) {
	dst, src := filled(4096), filled(4096)
	run := func(name string, f func(dst, src []float32)) {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(fastest(b.Loop, func() { f(dst, src) })/float64(len(src)), "ns/element")
		})
	}
	for _, k := range unaryKernels {
		run(k.name, k.f.Apply)
	}
	run("Softmax", Softmax)
	run("LayerNorm", func(dst, src []float32) { LayerNorm(dst, src, src, src, 1e-5) })
}

func BenchmarkCopyStrided(b *testing.B) {
	for _, c := range []struct {
		name            string
		sizes, dst, src []int
	}{
		{"tiny", []int{4, 8}, []int{8, 1}, []int{64, 1}},
		{"packMatrix", []int{48, 768, 16}, []int{768 * 16, 16, 1}, []int{16, 768, 1}},
		{"packFilters", []int{16, 9, 256, 16}, []int{9 * 4096, 4096, 16, 1}, []int{9 * 4096, 1, 9, 9 * 256}},
		{"transpose", []int{3136, 64}, []int{64, 1}, []int{1, 3136}},
		{"interleave3", []int{50176, 3}, []int{3, 1}, []int{1, 50176}},
	} {
		b.Run(c.name, func(b *testing.B) {
			dst, src, bytes := raw.Bytes(filled(1<<20)), raw.Bytes(filled(1<<20)), int64(4)
			for _, n := range c.sizes {
				bytes *= int64(n)
			}
			b.SetBytes(bytes)
			for b.Loop() {
				CopyStrided(dst, src, 4, c.sizes, c.dst, c.src)
			}
		})
	}
}

func TestKernelsDoNotAllocate(t *testing.T) {
	w, x, y := squareWindow(6, 3, 1), filled(1024), filled(1024)
	in, out := denseImage(w.In, 3), denseImage(w.Out, 3)
	wide := filled(18 * 300)
	require.Zero(t, testing.AllocsPerRun(3, func() {
		Gemm(&GemmArgs{M: 7, N: 9, K: 5, A: x, LDA: 5, B: x, LDB: 9, C: y, LDC: 9, Alpha: 1})
		Gemm(&GemmArgs{M: 18, N: 300, K: 2, A: x, LDA: 2, B: x, LDB: 300, PanelStride: Panel, C: wide, LDC: 300, Alpha: 1})
		Conv(&ConvArgs{Window: w, Batch: 1, InChannels: 3, OutChannels: 3, Input: in, Output: out, Weights: x, LDB: 3, Scratch: y})
		Depthwise(&DepthwiseArgs{Window: w, Batch: 1, Channels: 3, Input: in, Output: out, Weights: x, TapStride: 3})
		MaxPool(&PoolArgs{Window: w, Batch: 1, Channels: 3, Input: in, Output: out})
		Add(y, x, []float32{1})
		Gelu.Apply(y, x)
		Softmax(y, x)
		LogSoftmax(y, x)
		LayerNorm(y, x, x, nil, 0)
		CopyStrided(raw.Bytes(y), raw.Bytes(x), 4, []int{2, 9, 9}, []int{81, 9, 1}, []int{81, 1, 9})
	}))
}
