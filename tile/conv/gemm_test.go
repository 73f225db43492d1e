package conv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/kernel"
)

type countingTicker struct{ ticks int }

func (c *countingTicker) Tick(int) { c.ticks++ }

type squaring struct{}

func (squaring) Apply(dst, src []float32) {
	for i, x := range src {
		dst[i] = x * x
	}
}

func TestAProductInPiecesEqualsTheWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	// Small whole numbers sum exactly in any order.
	random := func(n int) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(r.IntN(5) - 2)
		}
		return values
	}
	for _, sizes := range [][3]int{{1, 1, 100}, {37, 5, 3}, {2, 150, 2}, {9, 70, 11}} {
		m, n, k := sizes[0], sizes[1], sizes[2]
		whole := kernel.GemmArgs{
			M: m, N: n, K: k, A: random(m * k), LDA: k, B: random(k * n), LDB: n, PanelStride: kernel.Panel, C: random(m * n), LDC: n,
			Alpha: 2, Epilogue: kernel.Epilogue{Bias: random(n), Residual: random(m * n), ResidualStride: n, Activation: squaring{}},
		}
		pieces, ticker := whole, &countingTicker{}
		pieces.C = slices.Clone(whole.Residual)
		pieces.Residual = pieces.C
		if n > 5 {
			pieces.B, pieces.Halves = nil, kernel.Halves{Data: make([]uint16, k*n), Scratch: make([]float32, kernel.HalfScratch(k, n))}
			kernel.Float32ToFloat16(pieces.Halves.Data, whole.B)
		}
		kernel.Gemm(&whole)
		gemmWithin(500, ticker, &pieces)
		require.Equal(t, whole.C, pieces.C, "%v", sizes)
		require.Greater(t, ticker.ticks, 1)
	}
}
