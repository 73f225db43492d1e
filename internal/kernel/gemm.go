package kernel

import "github.com/inlay/inlay/internal/intmath"

// Panel is the number of columns of a product's right operand that are adjacent in memory.
const Panel = 16

// TileColumns returns how many columns of a product this processor works on at once: a multiple of Panel.
func TileColumns() int { return tileColumns() }

// GemmArgs describes C = Activation(Alpha*A*B + Bias + Residual).
type GemmArgs struct {
	M, N, K int

	A   []float32 // element (m, k) is A[m*LDA+k]
	LDA int

	// Element (k, j) is B[(j/Panel)*PanelStride + k*LDB + j%Panel]. Packed weights have
	// LDB = Panel and PanelStride = K*Panel; a row-major matrix has LDB = N and
	// PanelStride = Panel; a narrow panel can be passed alone with LDB = N.
	B                []float32
	LDB, PanelStride int
	Halves           Halves // may stand for B

	C   []float32 // element (m, j) is C[m*LDC+j]
	LDC int

	Alpha float32 // 1 for a plain product: the zero value means zero
	Epilogue
}

// Gemm multiplies two matrices. Any of M, N and K may be zero.
func Gemm(p *GemmArgs) {
	if p.M == 0 || p.N == 0 {
		return
	}
	row := extent(0).along(p.N, 1)
	row.along(p.M, p.LDC).mustFit("C", len(p.C))
	if p.K != 0 {
		extent(0).along(p.K, 1).along(p.M, p.LDA).mustFit("A", len(p.A))
		p.Halves.mustHold("B", p.B, p.K, p.N, p.LDB, p.PanelStride)
	}
	if p.Bias != nil {
		row.mustFit("Bias", len(p.Bias))
	}
	if p.Residual != nil {
		row.along(p.M, p.ResidualStride).mustFit("Residual", len(p.Residual))
	}
	gemm(p)
}

// panelsExtent measures a k by n matrix that is stored in panels.
func panelsExtent(k, n, rowStride, panelStride int) extent {
	panels := intmath.CeilDiv(n, Panel)
	last := extent((n-1)%Panel).along(panels, panelStride)
	if panels > 1 {
		last = max(last, extent(Panel-1).along(panels-1, panelStride))
	}
	return last.along(k, rowStride)
}

func gemmPlain(p *GemmArgs) {
	for j := 0; j < p.N; j += Panel {
		b, ldb := p.Halves.panel(p.B, j/Panel*p.PanelStride, p.K, min(Panel, p.N-j), p.LDB)
		for m := range p.M {
			var panel [Panel]float32
			sums := panel[:min(Panel, p.N-j)]
			if p.K > 0 {
				addRowTimesPanel(sums, p.A[m*p.LDA:][:p.K], b, ldb)
			}
			for i := range sums {
				sums[i] *= p.Alpha
			}
			p.finish(p.C[m*p.LDC+j:], sums, m, j)
		}
	}
}

// addRowTimesPanel adds to sums the product of the row a and the len(sums) columns of b.
func addRowTimesPanel(sums, a, b []float32, ldb int) {
	j := 0
	for ; j+8 <= len(sums); j += 8 {
		s := (*[8]float32)(sums[j:])
		s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for k, x := range a {
			w := (*[8]float32)(b[k*ldb+j:])
			s0, s1, s2, s3 = s0+x*w[0], s1+x*w[1], s2+x*w[2], s3+x*w[3]
			s4, s5, s6, s7 = s4+x*w[4], s5+x*w[5], s6+x*w[6], s7+x*w[7]
		}
		*s = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
	}
	for ; j < len(sums); j++ {
		s := sums[j]
		for k, x := range a {
			s += x * b[k*ldb+j]
		}
		sums[j] = s
	}
}
