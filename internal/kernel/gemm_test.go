package kernel

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func (s source) matrix(rows, columns int) (data []float32, stride int) {
	stride = columns + pick(s, 0, 0, 3)
	return s.floats(max(0, (rows-1)*stride+columns)), stride
}

// panels returns a packed or row-major right operand, with nothing after its last element.
func (s source) panels(k, n int) (data []float32, rowStride, panelStride int) {
	if k == 0 || n == 0 || s.IntN(3) == 0 {
		data, rowStride = s.matrix(k, n)
		return data, rowStride, Panel
	}
	return s.floats((n-1)/Panel*k*Panel + (k-1)*Panel + (n-1)%Panel + 1), Panel, k * Panel
}

func checkGemm(t *testing.T, s source, m, n, k int) {
	p := GemmArgs{M: m, N: n, K: k, Alpha: pick[float32](s, 1, 1, -0.5)}
	p.A, p.LDA = s.matrix(m, k)
	p.B, p.LDB, p.PanelStride = s.panels(k, n)
	p.C, p.LDC = s.matrix(m, n)
	p.Activation = pick(s, pick(s, activations...), nil)
	p.Bias = pick(s, nil, s.floats(n))
	switch s.IntN(3) {
	case 0:
		p.Residual, p.ResidualStride = s.matrix(m, n)
	case 1:
		p.Residual, p.ResidualStride = p.C, p.LDC
	}
	if m > 1 && k > 0 {
		p.A[0] = pick(s, 0, nan)
	}
	want := widen(p.C)
	for i := range m {
		for j := range n {
			x := 0.0
			for l := range k {
				x += float64(p.A[i*p.LDA+l]) * float64(p.B[j/Panel*p.PanelStride+l*p.LDB+j%Panel])
			}
			x *= float64(p.Alpha)
			if p.Bias != nil {
				x += float64(p.Bias[j])
			}
			if p.Residual != nil {
				x += float64(p.Residual[i*p.ResidualStride+j])
			}
			want[i*p.LDC+j] = activate(p.Activation, x)
		}
	}
	requireResult(t, want, p.C, roundoff(k), []int{m, n, k}, func() { Gemm(&p) }, func() { gemmPlain(&p) })
}

func TestGemmAroundTiles(t *testing.T) {
	trials(t, 1500, func(t *testing.T, s source) {
		checkGemm(t, s, s.IntN(21), pick(s, s.IntN(18), s.IntN(18), pick(s, 24, 32, 33, 48, 50, 64, 79, 128)), pick(s, 0, 1, 3, 4, 5, 8, 19))
	})
}

func TestGemmAcrossBlocks(t *testing.T) {
	shapes := [][3]int{{133, 19, 385}, {265, 17, 9}, {7, 530, 131}, {1, 70, 2049}, {2, 300, 35}, {3, 40, 2100}, {5, 16, 1200}, {20, 263, 130}}
	trials(t, 80, func(t *testing.T, s source) {
		shape := pick(s, shapes...)
		checkGemm(t, s, shape[0], shape[1], shape[2])
	})
}

func TestGemmRefusesOverruns(t *testing.T) {
	const unbounded = " has a size or stride that is negative or too large"
	for message, spoil := range map[string]func(*GemmArgs){
		"A has 5 elements but needs 6":          func(p *GemmArgs) { p.A = p.A[1:] },
		"B has 59 elements but needs 60":        func(p *GemmArgs) { p.B = p.B[1:] },
		"B has 55 elements but needs 56":        func(p *GemmArgs) { p.B, p.PanelStride = p.B[5:], 0 },
		"C has 39 elements but needs 40":        func(p *GemmArgs) { p.C = p.C[1:] },
		"Bias has 6 elements but needs 20":      func(p *GemmArgs) { p.Bias = p.A },
		"Residual has 40 elements but needs 41": func(p *GemmArgs) { p.Residual, p.ResidualStride = p.C, 21 },
		"A" + unbounded:                         func(p *GemmArgs) { p.LDA = -1 },
		"C" + unbounded:                         func(p *GemmArgs) { p.M = -1 },
		"B" + unbounded:                         func(p *GemmArgs) { p.LDB = math.MinInt },
	} {
		p := GemmArgs{
			M: 2, N: 20, K: 3, A: make([]float32, 6), LDA: 3,
			B: make([]float32, 60), LDB: 20, PanelStride: Panel, C: make([]float32, 40), LDC: 20,
		}
		spoil(&p)
		require.PanicsWithValue(t, "kernel: "+message, func() { Gemm(&p) })
	}
}
