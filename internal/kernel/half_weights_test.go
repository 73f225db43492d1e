package kernel

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

// halves rounds weights in place to one of the types of 16 bits, and returns them in that type.
func (s source) halves(weights []float32, rows, columns int) Halves {
	h := Halves{Data: guarded[uint16](s.t, len(weights), s.IntN(4) > 0), BFloat: s.IntN(2) == 0, Scratch: s.floats(HalfScratch(rows, columns))}
	if len(weights) > 0 {
		weights[s.IntN(len(weights))] = pick(s, 1, 1, 0x1p-20, inf, nan)
	}
	if h.BFloat {
		narrowBFloat16Plain(h.Data, weights)
		widenBFloat16Plain(weights, h.Data)
	} else {
		narrowFloat16Plain(h.Data, weights)
		widenFloat16Plain(weights, h.Data)
	}
	return h
}

// requireSameBits runs a kernel on weights of float32 and of 16 bits, with and without assembly.
func requireSameBits(t *testing.T, out []float32, what any, onFloats, onHalves func()) {
	before := slices.Clone(out)
	compare := func() {
		copy(out, before)
		onFloats()
		want := widen(out)
		copy(out, before)
		onHalves()
		requireNear(t, want, out, 0, 0, what)
	}
	compare()
	WithoutAssembly(compare)
}

func TestGemmOfHalves(t *testing.T) {
	large := [][3]int{{150, 83, 385}, {75, 300, 131}, {1, 150, 2049}, {2, 300, 35}, {3, 40, 2100}, {5, 16, 1200}}
	trials(t, 300, func(t *testing.T, s source) {
		shape := [3]int{pick(s, s.IntN(21), 1+s.IntN(3), 80), pick(s, s.IntN(18), 32, 64, 64, 79, 128, 150), pick(s, 0, 1, 3, 4, 5, 19)}
		if s.IntN(12) == 0 {
			shape = pick(s, large...)
		}
		m, n, k := shape[0], shape[1], shape[2]
		p := GemmArgs{M: m, N: n, K: k, Alpha: pick[float32](s, 1, -0.5)}
		p.A, p.LDA = s.matrix(m, k)
		p.B, p.LDB, p.PanelStride = s.panels(k, n)
		p.C, p.LDC = s.matrix(m, n)
		p.Residual, p.ResidualStride = pick(s, nil, p.C), p.LDC
		p.Bias, p.Activation = pick(s, nil, s.floats(n)), pick(s, activations...)
		half := p
		half.B, half.Halves = nil, s.halves(p.B, k, n)
		requireSameBits(t, p.C, shape, func() { Gemm(&p) }, func() { Gemm(&half) })
	})
}

func checkConvOfHalves(t *testing.T, s source, w Window, in, out int, run func(*ConvArgs), scratch func(*ConvArgs) int) {
	p, _ := s.convCase(w, in, out)
	p.Scratch = s.floats(scratch(&p))
	half := p
	half.Weights, half.Halves = nil, s.halves(p.Weights, w.taps()*in, out)
	requireSameBits(t, p.Output.Data, []any{w, in, out}, func() { run(&p) }, func() { run(&half) })
}

func TestConvOfHalves(t *testing.T) {
	trials(t, 100, func(t *testing.T, s source) {
		w, in := s.window(), pick(s, 0, 3, 8, 17)
		if s.IntN(8) == 0 {
			w, in = squareWindow(pick(s, 2, 9), 3, 1), 70
		}
		checkConvOfHalves(t, s, w, in, pick(s, 1+s.IntN(16), 27, 64, 80), Conv, ConvScratch)
	})
}

func TestWinogradOfHalves(t *testing.T) {
	trials(t, 24, func(t *testing.T, s source) {
		w := squareWindow(1+s.IntN(7), 3, 1)
		w.Kernel[0] = 1 + s.IntN(2)
		w.In[0] = w.Kernel[0]
		checkConvOfHalves(t, s, w, pick(s, 8, 24, 72), pick(s, 16, 48, 80), Winograd, WinogradScratch)
	})
}

func TestHalvesAreCheckedAndDoNotAllocate(t *testing.T) {
	p := GemmArgs{M: 2, N: 20, K: 3, A: filled(6), LDA: 3, LDB: 20, PanelStride: Panel, C: filled(40), LDC: 20}
	p.Halves = Halves{Data: make([]uint16, 60), Scratch: filled(HalfScratch(3, 20))}
	require.Zero(t, testing.AllocsPerRun(3, func() { Gemm(&p) }))
	p.Halves.Scratch = p.Halves.Scratch[1:]
	require.Panics(t, func() { Gemm(&p) })
	p.Halves.Data = p.Halves.Data[1:]
	require.PanicsWithValue(t, "kernel: B has 59 elements but needs 60", func() { Gemm(&p) })
}

// BenchmarkGemmOfHalves has the types side by side, on weights that come from memory.
func BenchmarkGemmOfHalves(b *testing.B) {
	const n, k = 1536, 768
	weights := coldWeights(n * k)
	for _, m := range []int{1, 4, 12, 24, 48, 96, 132, 528} {
		for _, dtype := range []string{"float32", "float16", "bfloat16"} {
			b.Run(fmt.Sprintf("m%d_%s", m, dtype), func(b *testing.B) {
				p := GemmArgs{M: m, N: n, K: k, A: filled(m * k), LDA: k, LDB: Panel, PanelStride: k * Panel, C: filled(m * n), LDC: n, Alpha: 1}
				p.Halves = Halves{BFloat: dtype == "bfloat16", Scratch: filled(HalfScratch(k, n))}
				reportRate(b, m*n*k, func() {
					if p.B = weights(); dtype != "float32" {
						p.Halves.Data = unsafe.Slice((*uint16)(unsafe.Pointer(&p.B[0])), n*k)
					}
					Gemm(&p)
				})
			})
		}
	}
}
