package kernel

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// testMatrix has gaps between its rows, and a few elements that are not finite.
type testMatrix struct {
	x                     []float32
	rows, columns, stride int
}

func (s source) testMatrix() testMatrix {
	m := testMatrix{rows: pick(s, 1, 2, 9, 70, 300), columns: pick(s, lengths[1:len(lengths)-2]...)}
	m.stride = m.columns + s.IntN(3)
	m.x = s.floats((m.rows-1)*m.stride + m.columns)
	for range s.IntN(4) {
		m.x[s.IntN(len(m.x))] = pick(s, nan, inf, -inf)
	}
	return m
}

// folded starts each column from an element of start.
func (m testMatrix) folded(start []float32, step func(total, x float64, column int) float64) []float64 {
	totals := widen(start)
	for i := range m.rows * m.columns {
		column := i % m.columns
		totals[column] = step(totals[column], float64(m.x[i/m.columns*m.stride+column]), column)
	}
	return totals
}

func TestColumnFolds(t *testing.T) {
	trials(t, 60, func(t *testing.T, s source) {
		m := s.testMatrix()
		for fold, step := range map[Fold]func(total, x float64, _ int) float64{
			FoldSum:     func(total, x float64, _ int) float64 { return total + x },
			FoldSquares: func(total, x float64, _ int) float64 { return total + x*x },
			FoldMax:     func(total, x float64, _ int) float64 { return max(total, x) },
			FoldMin:     func(total, x float64, _ int) float64 { return min(total, x) },
		} {
			totals := s.floats(m.columns)
			requireResult(t, m.folded(totals, step), totals, roundoff(m.rows), fold,
				func() { fold.Columns(totals, m.x, m.rows, m.stride) }, func() { foldColumnsPlain(fold, totals, m.x, m.rows, m.stride) })
		}
	})
}

func TestAddDeviations(t *testing.T) {
	trials(t, 60, func(t *testing.T, s source) {
		m := s.testMatrix()
		for _, add := range []func(sums, squares, centers, x []float32, rows, stride int){AddDeviations, addDeviationsPlain} {
			sums, squares, centers := s.floats(m.columns), s.floats(m.columns), s.floats(m.columns)
			wantSums := m.folded(sums, func(total, x float64, column int) float64 { return total + x - float64(centers[column]) })
			wantSquares := m.folded(squares, func(total, x float64, column int) float64 { return total + math.Pow(x-float64(centers[column]), 2) })
			add(sums, squares, centers, m.x, m.rows, m.stride)
			requireNear(t, wantSums, sums, 1e-6, roundoff(m.rows), "sums")
			requireNear(t, wantSquares, squares, 1e-6, roundoff(m.rows), "squares")
		}
	})
}

func TestColumnSearch(t *testing.T) {
	trials(t, 100, func(t *testing.T, s source) {
		m, search := s.testMatrix(), ColumnSearch{Least: s.IntN(2) == 0, Last: s.IntN(2) == 0}
		for i, x := range m.x {
			m.x[i] = float32(math.Round(8 * float64(x))) // for ties
		}
		found := s.floats(m.columns)
		search.Find(found, s.floats(m.columns), m.x, m.rows, m.stride)
		for column, got := range found {
			want := 0
			for row := range m.rows {
				x, best := m.x[row*m.stride+column], m.x[want*m.stride+column]
				ties := x == best || isNaN(x) && isNaN(best)
				if ties && search.Last || !ties && (isNaN(x) || search.Least && x < best || !search.Least && x > best) {
					want = row
				}
			}
			require.Equal(t, float32(want), got, "%+v, column %d of %d", search, column, m.columns)
		}
	})
}

func TestStandardize(t *testing.T) {
	s := newSource(t)
	for _, n := range lengths {
		for _, terms := range []int{1, n} {
			x, center, factor, shift := s.floats(n), s.floats(terms), s.floats(terms), s.floats(terms)
			bounds, want := pick(s, Clip{-inf, inf}, Clip{0, inf}, Clip{-0.5, 0.25}), make([]float64, n)
			if n > 0 {
				x[s.IntN(n)] = nan
			}
			for i, v := range widen(x) {
				k := i % terms
				want[i] = activate(bounds, (v-float64(center[k]))*float64(factor[k])+float64(shift[k]))
			}
			requireResult(t, want, x, 1e-6, n,
				func() { Standardize(x, x, center, factor, shift, bounds) }, func() { standardizePlain(x, x, center, factor, shift, bounds) })
		}
	}
}

func TestShortRows(t *testing.T) {
	const epsilon = 1e-5
	trials(t, 80, func(t *testing.T, s source) {
		n, count := pick(s, 1, 3, 8, 16, 21, 32, 50, 96, LongestShortRow), pick(s, 1, 2, rowsAtOnce, 2*rowsAtOnce+3)
		r := ShortRows{Count: count, DstStride: n + s.IntN(3), SrcStride: n + s.IntN(3), Scale: s.floats(n), Epsilon: epsilon}
		r.Dst, r.Src = s.floats((count-1)*r.DstStride+n), s.floats((count-1)*r.SrcStride+n)
		r.Src[s.IntN(len(r.Src))] = pick(s, nan, inf, 0)
		if s.IntN(2) == 0 {
			r.Dst, r.DstStride = r.Src, r.SrcStride
		}
		all, one := r.RMSNorm, func(dst, src []float32) { RMSNorm(dst, src, r.Scale, epsilon) }
		if s.IntN(3) > 0 {
			r.Bias = pick(s, nil, s.floats(n))
			all, one = r.LayerNorm, func(dst, src []float32) { LayerNorm(dst, src, r.Scale, r.Bias, epsilon) }
		}
		want := slices.Clone(r.Dst)
		for i := range count {
			one(want[i*r.DstStride:][:n], r.Src[i*r.SrcStride:][:n])
		}
		all()
		requireNear(t, widen(want), r.Dst, 1e-6, 1e-6, n)
	})
}

func TestShortRowsOfAConstantGiveTheBias(t *testing.T) {
	const n, count = 21, 3
	s, x := newSource(t), slices.Repeat([]float32{1234.567}, n*count)
	r := ShortRows{Dst: x, Src: x, Count: count, DstStride: n, SrcStride: n, Scale: s.floats(n), Bias: s.floats(n), Epsilon: 1e-12}
	r.LayerNorm()
	require.Equal(t, slices.Repeat(r.Bias, count), x)
}

func TestRepeat(t *testing.T) {
	trials(t, 300, func(t *testing.T, s source) {
		size, run, count, stride := 1<<s.IntN(5), pick(s, 1, 2, 3, 7, 8, 9, 31, 32, 33, 100), pick(s, 1, 2, 5, 40), s.IntN(3)
		src, dst := guarded[byte](t, ((count-1)*stride+1)*size, true), guarded[byte](t, count*run*size, s.IntN(2) == 0)
		for i := range src {
			src[i] = byte(s.Uint32())
		}
		var want []byte
		for i := range count {
			want = append(want, bytes.Repeat(src[i*stride*size:][:size], run)...)
		}
		Repeat(dst, src, size, run, count, stride)
		require.Equal(t, want, dst)
	})
}

func TestBlend(t *testing.T) {
	trials(t, 120, func(t *testing.T, s source) {
		taps, run, first := pick(s, 1, 2, 2, 4, 9), pick(s, 1, 1, 3, 7, 8, 9, 21, 32, 45, 100, 4*(1<<15)/9+3), make([]int32, 1+s.IntN(6))
		src, dst, weights := s.floats((taps+2)*run), s.floats(len(first)*run), s.floats(len(first)*taps)
		src[s.IntN(len(src))] = inf
		for range taps {
			weights[s.IntN(len(weights))] *= 0
		}
		want := make([]float64, len(dst))
		for i := range first {
			first[i] = s.Int32N(3)
			for k := range taps * run {
				if w := weights[i*taps+k/run]; w != 0 {
					want[i*run+k%run] += float64(w) * float64(src[int(first[i])*run+k])
				}
			}
		}
		requireResult(t, want, dst, roundoff(taps), run,
			func() { Blend(dst, src, first, weights, taps, run) }, func() { BlendPlain(dst, src, first, weights, taps, run) })
		for _, outside := range []int32{-1, 4} {
			require.Panics(t, func() {
				Blend(dst, src[:len(src):len(src)], []int32{outside}, slices.Repeat([]float32{1}, taps), taps, run)
			})
		}
	})
}

// The library that holds the twins of the loops tests their results.
func TestLoopsStayInBounds(t *testing.T) {
	for name, loop := range Loops() {
		t.Run(name, func(t *testing.T) {
			for _, n := range []int{0, 1, LoopStep - 1, LoopStep, 2*LoopStep + 7} {
				var arrays [4][]byte
				for i, size := range loop.Sizes {
					arrays[i] = guarded[byte](t, n*int(size), true)
					for k := 0; k < len(arrays[i]); k += int(size) {
						arrays[i][k] = 1
					}
				}
				done := loop.Run(arrays[0], arrays[1], arrays[2], arrays[3])
				require.LessOrEqual(t, done, n)
				require.True(t, done == 0 || n-done < LoopStep)
			}
		})
	}
}
