package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/inlay/inlay/internal/raw"
)

// rowsWithGaps returns a matrix that may have gaps between its rows, and their stride.
func (s source) rowsWithGaps(rows, columns int) ([]float32, int) {
	stride := columns + pick(s, 0, 0, 3)
	return s.floats(max((rows-1)*stride+columns, 0)), stride
}

func (s source) streamArgs(transposed bool) *StreamArgs {
	width, keys := pick(s, 0, 1, 7, 8, 15, 16, 17, 40, 64, 80, 96, 127, 256), s.IntN(20)
	p := &StreamArgs{M: s.IntN(15), N: width, K: keys, Next: raw.Bytes(s.floats(pick(s, 0, 1, 500)))}
	if transposed {
		p.N, p.K = keys, width
	}
	p.A, p.LDA = s.rowsWithGaps(p.M, p.K)
	p.B, p.LDB = s.rowsWithGaps(keys, width)
	p.C, p.LDC = s.rowsWithGaps(p.M, p.N)
	return p
}

// narrow has 16 bits stand for B in two trials of three. It returns the values of B.
func (s source) narrow(p *StreamArgs) []float32 {
	b := p.B
	if len(b) == 0 || s.IntN(3) == 0 {
		return b
	}
	p.B, p.Halves = nil, s.halves(b, 0, 0)
	p.Halves.Scratch = s.floats(p.N * p.K)
	return b
}

func TestDotRows(t *testing.T) {
	trials(t, 600, func(t *testing.T, s source) {
		p := s.streamArgs(true)
		b, want := s.narrow(p), widen(p.C)
		for i := range p.M * p.N {
			m, j, total := i/p.N, i%p.N, 0.0
			for k := range p.K {
				total += float64(p.A[m*p.LDA+k]) * float64(b[j*p.LDB+k])
			}
			want[m*p.LDC+j] = total
		}
		requireResult(t, want, p.C, roundoff(p.K), []int{p.M, p.N, p.K}, func() { DotRows(p) }, func() { dotRowsPlain(p) })
	})
}

func TestMixRows(t *testing.T) {
	trials(t, 600, func(t *testing.T, s source) {
		p := s.streamArgs(false)
		b, want := s.narrow(p), widen(p.C)
		for i := range p.M * p.N {
			m, j := i/p.N, i%p.N
			for k := range p.K {
				want[m*p.LDC+j] += float64(p.A[m*p.LDA+k]) * float64(b[k*p.LDB+j])
			}
		}
		requireResult(t, want, p.C, roundoff(p.K), []int{p.M, p.N, p.K}, func() { MixRows(p) }, func() { WithoutAssembly(func() { MixRows(p) }) })
	})
}

func TestExpRows(t *testing.T) {
	trials(t, 200, func(t *testing.T, s source) {
		rows, n := 1+s.IntN(4), pick(s, lengths[1:]...)
		x, stride := s.rowsWithGaps(rows, n)
		x[s.IntN(len(x))] = pick(s, 0, 100, -inf, inf, nan)
		largest, want, wantLargest, wantTotals := s.floats(rows), widen(x), make([]float64, rows), make([]float64, rows)
		for i := range rows {
			largest[i] *= 3
			row := want[i*stride:][:n]
			wantLargest[i] = max(float64(largest[i]), slices.Max(row))
			for j := range row {
				row[j] = math.Exp(row[j] - wantLargest[i])
				wantTotals[i] += row[j]
			}
		}
		for _, run := range []func([]float32, int, int, []float32, []float32){expRowsPlain, ExpRows} {
			got, gotLargest, totals := s.floats(len(x)), s.floats(rows), s.floats(rows)
			copy(got, x)
			copy(gotLargest, largest)
			run(got, n, stride, gotLargest, totals)
			requireNear(t, wantTotals, totals, 1e-5, 1e-37, n)
			if !math.IsNaN(slices.Max(wantTotals)) {
				requireNear(t, wantLargest, gotLargest, 0, 0, n)
				requireNear(t, want, got, 1e-6, 1e-37, n)
			}
		}
	})
}

func TestRotate(t *testing.T) {
	trials(t, 200, func(t *testing.T, s source) {
		pairs := pick(s, 0, 1, 3, 4, 8, 9, 16, 20, 32, 67)
		p := &RotateArgs{Rows: s.IntN(4), Cos: s.floats(pairs), Sin: s.floats(pairs), Interleaved: s.IntN(2) == 0}
		p.Src, p.SrcStride = s.rowsWithGaps(p.Rows, 2*pairs)
		p.Dst, p.DstStride = s.rowsWithGaps(p.Rows, 2*pairs)
		want := widen(p.Dst)
		for i := range p.Rows * pairs {
			row, pair := i/pairs, i%pairs
			first, second := pair, pair+pairs
			if p.Interleaved {
				first, second = 2*pair, 2*pair+1
			}
			x := complex(p.Src[row*p.SrcStride+first], p.Src[row*p.SrcStride+second])
			y := complex128(x) * complex128(complex(p.Cos[pair], p.Sin[pair]))
			want[row*p.DstStride+first], want[row*p.DstStride+second] = real(y), imag(y)
		}
		requireResult(t, want, p.Dst, roundoff(2), pairs, func() { Rotate(p) }, func() { rotatePlain(p, 0) })
	})
}
