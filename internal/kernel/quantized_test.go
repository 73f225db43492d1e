package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
)

func drawn[T any](n int, draw func() T) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = draw()
	}
	return x
}

// atGuard copies x to where a page that faults comes right after it.
func atGuard[T any](t *testing.T, x []T) []T { return append(guarded[T](t, len(x), true)[:0], x...) }

func blockwiseProduct(r *rand.Rand, m, n, k, bits, blockSize int) *BlockwiseGemmArgs {
	blocks := n * intmath.CeilDiv(k, blockSize)
	return &BlockwiseGemmArgs{
		M: m, N: n, K: k, A: drawn(m*k, func() float32 { return r.Float32() - 0.5 }), LDA: k, Bits: bits, BlockSize: blockSize,
		Codes: drawn(blocks*blockSize*bits/8, func() byte { return byte(r.Uint32()) }), Scales: drawn(blocks, r.Float32), Zeros: []float32{2},
		C: make([]float32, m*n), LDC: n, Scratch: drawn(BlockwiseScratch(k, blockSize), func() float32 { return float32(math.NaN()) }),
	}
}

func TestBlockwiseGemm(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for trial := range 60 {
		m, n, k, bits, size := 1+r.IntN(9), 1+r.IntN(70), 1+r.IntN(600), 2<<(trial%3), 16<<r.IntN(6)
		p := blockwiseProduct(r, m, n, k, bits, size)
		if trial%2 == 0 {
			p.Zeros, p.Bias = drawn(len(p.Scales), func() float32 { return float32(r.IntN(1 << bits)) }), drawn(n, r.Float32)
		}
		p.Codes, p.Scales, p.Zeros, p.C = atGuard(t, p.Codes), atGuard(t, p.Scales), atGuard(t, p.Zeros), atGuard(t, p.C)
		BlockwiseGemm(p)
		for at, got := range p.C {
			want := float64(entry(p.Bias, at%n))
			for d := range k {
				position := at%n*p.blocks()*size + d
				code := int(p.Codes[position*bits/8]) >> (position * bits % 8) % (1 << bits)
				want += float64(p.A[at/n*k+d]) * (float64(code) - float64(entry(p.Zeros, position/size))) * float64(p.Scales[position/size])
			}
			require.InDelta(t, want, got, 1e-5*float64(int(1)<<bits), "trial %d", trial)
		}
	}
}

// countedSteps is a ProductProgress.
type countedSteps int

func (c *countedSteps) Tick(steps int) { *c += countedSteps(steps) }

func TestCodebookGemm(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for trial := range 40 {
		m, n, k, size := 1+r.IntN(9), 1+r.IntN(40), 1+r.IntN(600), 16<<r.IntN(6)
		if trial%10 == 0 {
			k += CodebookScratch
		}
		first := r.IntN(size)
		var steps countedSteps
		p := &CodebookGemmArgs{
			M: m, N: n, K: k, A: drawn(m*k, func() float32 { return r.Float32() - 0.5 }), LDA: k, Levels: (*[16]float32)(drawn(16, r.Float32)),
			Codes: drawn((first+n*k+1)/2, func() byte { return byte(r.Uint32()) }), First: first, Scales: drawn(intmath.CeilDiv(first+n*k, size), r.Float32), BlockSize: size,
			C: atGuard(t, make([]float32, m*n)), LDC: n, Scratch: drawn(CodebookScratch, func() float32 { return float32(math.NaN()) }), Progress: &steps,
		}
		CodebookGemm(p)
		require.GreaterOrEqual(t, int(steps), m*k*n/Panel)
		for at, got := range p.C {
			var want float64
			for d := range k {
				position := first + at%n*k + d
				want += float64(p.A[at/n*k+d]) * float64(p.Levels[p.Codes[position/2]>>(4-position%2*4)&15]) * float64(p.Scales[position/size])
			}
			require.InDelta(t, want, got, 1e-4, "trial %d", trial)
		}
	}
}

func TestQuantizingConversions(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	// Each row is a value, it rounded, and that as uint8 and as int8.
	rows := [][4]float32{{0.5, 0, 0, 0}, {1.5, 2, 2, 2}, {-2.5, -2, 0, -2}, {127.5, 128, 128, 127}, {-200, -200, 0, -128}, {3e9, 3e9, 255, 127}, {-inf, -inf, 0, -128}}
	for _, n := range []int{7, 16, 50} {
		var columns [4][]float32
		for i := range 4 * n {
			columns[i%4] = append(columns[i%4], rows[i/4%len(rows)][i%4])
		}
		got, unsigned, signed := make([]float32, n), make([]uint8, n), make([]int8, n)
		Round(got, columns[0])
		require.Equal(t, columns[1], got)
		columns[0][6] = nan
		SaturateToUint8(unsigned, columns[0])
		Uint8ToFloat32(got, unsigned)
		require.Equal(t, columns[2], got)
		SaturateToInt8(signed, columns[0])
		Int8ToFloat32(got, signed)
		require.Equal(t, columns[3], got)
		low, high := RangeOf(columns[0][:min(n, 13)])
		require.Equal(t, [2]float32{-200, 3e9}, [2]float32{low, high})
	}
	signalling := math.Float32frombits(float32Infinity | 1)
	for at := range 40 {
		x := drawn(40, func() float32 { return []float32{nan, signalling}[at/2%2] })
		x[at] = float32(at%2*2 - 1)
		low, high := RangeOf(x)
		require.Equal(t, [2]float32{min(x[at], 0), max(x[at], 0)}, [2]float32{low, high})
	}
}

func BenchmarkBlockwiseGemm(b *testing.B) {
	for _, m := range []int{1, 5, 6, 64} {
		b.Run(fmt.Sprint(m, " rows"), func(b *testing.B) {
			p := blockwiseProduct(rand.New(rand.NewPCG(5, 6)), m, 4096, 2048, 4, 32)
			b.SetBytes(int64(len(p.Codes) + 4*len(p.Scales)))
			for b.Loop() {
				BlockwiseGemm(p)
			}
		})
	}
}
