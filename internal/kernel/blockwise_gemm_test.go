package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// storedBlocks draws a matrix whose scales would fit the type given last.
func storedBlocks(r *rand.Rand, f BlockFormat, precision ScaleType) *StoredBlocks {
	m := &StoredBlocks{BlockFormat: f, Codes: anyBytes(r, f.N*f.blocks()*f.blockWords()*4), Scales: make([]byte, f.N*f.blocks()*f.ScaleType.size())}
	scales := drawn(f.N*f.blocks(), func() float32 { return (r.Float32() - 0.5) / float32(f.middleCode()) })
	narrowed := raw.Bytes(slices.Clone(scales))
	precision.narrow(narrowed, scales)
	precision.widen(scales, narrowed)
	f.ScaleType.narrow(m.Scales, scales)
	if f.HasZeros {
		m.Zeros = anyBytes(r, f.N*intmath.CeilDiv(f.blocks()*f.Bits, 8))
	}
	return m
}

func (s source) blockFormat() BlockFormat {
	return BlockFormat{K: 1 + s.IntN(600), N: 1 + s.IntN(200), Bits: pick(s, 4, 8), BlockSize: 16 << s.IntN(5),
		ScaleType: ScaleType(s.IntN(3)), HasZeros: pick(s, false, true)}
}

// column decodes by the definition.
func (m *StoredBlocks) column(j int) []float32 {
	one := m.Columns(j, j+1)
	scales, values := make([]float32, m.blocks()), make([]float32, m.K)
	m.ScaleType.widen(scales, one.Scales)
	code := func(packed []byte, i int) int { return int(packed[i*m.Bits/8]) >> (i * m.Bits % 8) % (1 << m.Bits) }
	for k := range values {
		zero := 1 << m.Bits / 2
		if m.HasZeros {
			zero = code(one.Zeros, k/m.BlockSize)
		}
		values[k] = float32(code(one.Codes, k)-zero) * scales[k/m.BlockSize]
	}
	return values
}

func packBlocks(t testing.TB, m *StoredBlocks) PackedBlocks {
	packing := m.Packing()
	packed := PackedBlocks{&packing, guarded[byte](t, packing.Panels()*packing.PanelBytes(), true)}
	packing.Pack(packed.Data, m)
	return packed
}

func packedProductOf(t testing.TB, a []float32, b PackedBlocks, inIntegers bool) *PackedGemmArgs {
	m := len(a) / b.K
	p := &PackedGemmArgs{M: m, N: b.N, A: a, LDA: b.K, InIntegers: inIntegers, B: b, C: guarded[float32](t, m*b.N, true), LDC: b.N,
		Scratch: guarded[byte](t, PackedGemmScratch(b.BlockPacking, m, inIntegers), true)}
	for i := range p.Scratch {
		p.Scratch[i] = 0xff
	}
	return p
}

// activationsOf returns what a product with m is to take a matrix for.
func activationsOf(a []float32, m *StoredBlocks, inIntegers bool) (rounded []float64) {
	if !inIntegers {
		return widen(a)
	}
	for row := range slices.Chunk(a, m.K) {
		for block := range slices.Chunk(row, m.BlockSize) {
			greatest := max(slices.Max(block), -slices.Min(block), 1e-30)
			for _, x := range block {
				rounded = append(rounded, math.RoundToEven(float64(x*(127/greatest)))*float64(greatest)/127)
			}
		}
	}
	return rounded
}

// productWith is the product by the definition, in row-major order.
func productWith(a []float64, m *StoredBlocks) []float64 {
	product := make([]float64, len(a)/m.K*m.N)
	for j := range m.N {
		for k, weight := range m.column(j) {
			for row := range len(a) / m.K {
				product[row*m.N+j] += a[row*m.K+k] * float64(weight)
			}
		}
	}
	return product
}

func TestPackedGemm(t *testing.T) {
	trials(t, 300, func(t *testing.T, s source) {
		f, rows := s.blockFormat(), pick(s, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 70)
		m, a := storedBlocks(s.Rand, f, ScaleType(s.IntN(3))), atGuard(t, s.floats(rows*f.K))
		p := packedProductOf(t, a, packBlocks(t, m), pick(s, false, true))
		activations := activationsOf(a, m, p.InIntegers)
		want := productWith(activations, m)
		if pick(s, false, true) {
			p.Epilogue = Epilogue{Bias: s.floats(f.N), Residual: s.floats(rows * f.N), ResidualStride: f.N, Activation: Clip{-1, 2}}
			for i := range want {
				want[i] = activate(p.Activation, want[i]+float64(p.Bias[i%f.N])+float64(p.Residual[i]))
			}
		}
		if pick(s, false, true) {
			f.HasZeros, f.ScaleType = !f.HasZeros, Float32Scales
			up := storedBlocks(s.Rand, f, Float32Scales)
			p.Up = packBlocks(t, up)
			for i, factor := range productWith(activations, up) {
				want[i] *= factor
			}
		}
		PackedGemm(p)
		requireNear(t, want, p.C, 1e-5, 1e-4, f)
	})
}

// TestPackedGemmIsExactAtTheExtremes has the greatest sums of each sign, which must not saturate.
func TestPackedGemmIsExactAtTheExtremes(t *testing.T) {
	trials(t, 200, func(t *testing.T, s source) {
		f := s.blockFormat()
		f.K, f.N, f.ScaleType = f.BlockSize, 3, Float32Scales
		m := storedBlocks(s.Rand, f, Float32Scales)
		m.Codes = slices.Repeat([]byte{pick[byte](s, 0, 0xff)}, len(m.Codes))
		m.Zeros = slices.Repeat([]byte{pick[byte](s, 0, 0xff)}, len(m.Zeros))
		m.Scales = raw.Bytes([]float32{1, 1, 1})
		a := slices.Repeat(pick(s, []float32{127, 127, 127, 127}, []float32{-127, -127, -127, -127}, []float32{127, 127, -127, -127}), f.K/4)
		p := packedProductOf(t, a, packBlocks(t, m), true)
		PackedGemm(p)
		require.Equal(t, productWith(widen(a), m), widen(p.C), f)
	})
}

func TestPackedGemmTreatsRowsApart(t *testing.T) {
	trials(t, 60, func(t *testing.T, s source) {
		f, rows := s.blockFormat(), 4+s.IntN(70)
		b, a := packBlocks(t, storedBlocks(s.Rand, f, Float32Scales)), s.floats(rows*f.K)
		a[s.IntN(f.K)] = float32(pick(s, math.NaN(), math.Inf(1), math.Inf(-1)))
		clear(a[f.K:][:f.K])
		copy(a[2*f.K:], slices.Repeat([]float32{1e-40}, f.K))
		all := packedProductOf(t, a, b, pick(s, false, true))
		PackedGemm(all)
		for j := range f.N {
			first := float64(all.C[j])
			require.True(t, math.IsNaN(first) || math.IsInf(first, 0) && !all.InIntegers, f)
			require.Zero(t, all.C[f.N+j], f)
			require.InDelta(t, 0, all.C[2*f.N+j], 1e-37, f)
		}
		for row := 1; row < rows; row += 1 + s.IntN(8) {
			one := packedProductOf(t, a[row*f.K:][:f.K], b, all.InIntegers)
			PackedGemm(one)
			require.Equal(t, one.C, all.C[row*f.N:][:f.N], f)
		}
	})
}

func TestPackingKeepsEveryWeight(t *testing.T) {
	trials(t, 60, func(t *testing.T, s source) {
		f := s.blockFormat()
		m, got := storedBlocks(s.Rand, f, ScaleType(s.IntN(3))), make([]float32, f.K)
		packed := packBlocks(t, m)
		for j := range f.N {
			packed.DecodeColumn(got, packed.Data, j)
			require.True(t, slices.Equal(m.column(j), got), f)
		}
	})
}

func TestScalesAreNarrowedOnlyWithoutLoss(t *testing.T) {
	for _, precision := range []ScaleType{Float32Scales, Float16Scales, BFloat16Scales} {
		m := storedBlocks(newSource(t).Rand, BlockFormat{K: 512, N: 100, Bits: 4, BlockSize: 32}, precision)
		require.Equal(t, precision, m.Packing().ScaleType)
		raw.As[float32](m.Scales)[1500] = 0.1
		require.Equal(t, Float32Scales, m.Packing().ScaleType)
	}
}

func BenchmarkPackedGemm(b *testing.B) {
	for _, f := range []BlockFormat{
		{K: 576, N: 1536, Bits: 4, BlockSize: 32}, {K: 2048, N: 512, Bits: 4, BlockSize: 128, HasZeros: true}, {K: 576, N: 1536, Bits: 8, BlockSize: 32},
	} {
		for name, inIntegers := range map[string]bool{"int8": true, "float32": false} {
			b.Run(fmt.Sprintf("%s/%dx%d,bits=%d,block=%d", name, f.K, f.N, f.Bits, f.BlockSize), func(b *testing.B) { benchmarkColdBlocks(b, f, inIntegers) })
		}
	}
}

// benchmarkColdBlocks reads weights that are not in cache.
func benchmarkColdBlocks(b *testing.B, f BlockFormat, inIntegers bool) {
	s := newSource(b)
	packed := packBlocks(b, storedBlocks(s.Rand, f, BFloat16Scales))
	size := len(packed.Data)
	copies := raw.Aligned(128 << 20 / size * size)
	for part := range slices.Chunk(copies, size) {
		copy(part, packed.Data)
	}
	for _, rows := range []int{1, 4, 8, 64} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			p := packedProductOf(b, s.floats(rows*f.K), packed, inIntegers)
			b.SetBytes(int64(size))
			at := 0
			reportRate(b, rows*f.K*f.N, func() {
				p.B.Data, at = copies[at:][:size], (at+size)%len(copies)
				PackedGemm(p)
			})
		})
	}
}
