package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/minifloat"
)

var unaryKernels = []struct {
	name  string
	f     Function
	error float64 // as documented
}{
	{"Exp", Exp, 3e-7}, {"Log", Log, 3e-7}, {"Sqrt", Sqrt, 0}, {"Erf", Erf, 1e-6},
	{"Tanh", Tanh, 1e-6}, {"Sigmoid", Sigmoid, 1e-6}, {"SiLU", SiLU, 1e-6},
	{"Gelu", Gelu, 3e-6}, {"GeluTanh", GeluTanh, 3e-6},
	{"HardSwish", HardSwish, 3e-7},
}

// everyKindOfFloat samples all bit patterns, and more densely the range where functions bend.
func everyKindOfFloat() []float32 {
	x := []float32{0, inf, -inf, nan, 1, -1, 0.5, math.MaxFloat32, -math.MaxFloat32, 0x1p-149, 0x1p-126, 88.72, 88.73}
	for bits := uint64(0); bits < 1<<32; bits += 30011 {
		x = append(x, math.Float32frombits(uint32(bits)))
	}
	for v := -16.0; v < 16; v += 0.00037 {
		x = append(x, float32(v))
	}
	return x
}

func TestUnaryAccuracy(t *testing.T) {
	src := everyKindOfFloat()
	dst := make([]float32, len(src))
	for _, k := range unaryKernels {
		k.f.Apply(dst, src)
		for i, x := range src {
			want, relative, absolute := k.f.Exact(float64(x)), k.error, 0.0
			if x < -3 && (k.f == Gelu || k.f == GeluTanh) {
				relative = 3e-5
			}
			if math.Abs(want) < 1e-30 {
				absolute = 1e-34
			}
			if !isNear(want, dst[i], relative, absolute) {
				t.Errorf("%s(%g) = %g, want %g", k.name, x, dst[i], want)
				break
			}
		}
	}
}

func TestActivationsInPlace(t *testing.T) {
	s := newSource(t)
	for _, a := range activations {
		if a == nil {
			continue
		}
		for _, n := range lengths {
			x := s.floats(n)
			if n > 2 {
				x[s.IntN(n)] = nan
			}
			want := widen(x)
			for i := range want {
				want[i] = activate(a, want[i])
			}
			a.Apply(x, x)
			requireNear(t, want, x, 3e-6, 0, a)
		}
	}
}

func TestClipIgnoresBoundsOfNaN(t *testing.T) {
	for _, c := range []struct{ low, high, below, above float32 }{{nan, 1, -2, 1}, {-1, nan, -1, 2}} {
		a, x, got := Clip{Min: c.low, Max: c.high}, []float32{-2, 2}, make([]float32, 2)
		a.Apply(got, x)
		require.Equal(t, []float32{c.below, c.above}, got)
		Gemm(&GemmArgs{M: 1, N: 2, K: 1, A: []float32{1}, B: x, C: got, Alpha: 1, Epilogue: Epilogue{Activation: a}})
		require.Equal(t, []float32{c.below, c.above}, got)
	}
}

func TestBinary(t *testing.T) {
	s := newSource(t)
	for op, k := range map[binaryOp]struct {
		f     func(dst, a, b []float32)
		model func(a, b float64) float64
	}{
		opAdd: {Add, func(a, b float64) float64 { return a + b }}, opSub: {Sub, func(a, b float64) float64 { return a - b }},
		opMul: {Mul, func(a, b float64) float64 { return a * b }}, opDiv: {Div, func(a, b float64) float64 { return a / b }},
		opMax: {Max, func(a, b float64) float64 { return max(a, b) }}, opMin: {Min, func(a, b float64) float64 { return min(a, b) }},
	} {
		for _, n := range lengths {
			for _, sizes := range [][2]int{{n, n}, {1, n}, {n, 1}, {1, 1}} {
				dst, a, b, want := s.floats(n), s.floats(sizes[0]), s.floats(sizes[1]), make([]float64, n)
				if n > 2 {
					a[0], b[len(b)-1] = pick(s, a[0], nan, inf), pick(s, b[0], nan, 0)
				}
				for i := range want {
					want[i] = k.model(float64(a[i%len(a)]), float64(b[i%len(b)]))
				}
				requireResult(t, want, dst, 0, op, func() { k.f(dst, a, b) }, func() { binaryPlain(op, dst, a, b) })
			}
		}
	}
	require.PanicsWithValue(t, "kernel: b has 2 elements but must have 3", func() { Add(s.floats(3), s.floats(3), s.floats(2)) })
}

func TestReductionsAndAxpy(t *testing.T) {
	s := newSource(t)
	for _, n := range lengths {
		a, b := s.floats(n), s.floats(n)
		total, product, largest, want := 0.0, 0.0, math.Inf(-1), widen(b)
		for i, x := range widen(a) {
			total, product, largest = total+x, product+x*want[i], max(largest, x)
			want[i] += 3 * x
		}
		got := []float32{Sum(a), Dot(a, b), float32(sumPlain(a, 0)), float32(dotPlain(a, b))}
		requireNear(t, []float64{total, product, total, product}, got, 0, roundoff(n)/4, n)
		requireNear(t, []float64{largest, largest}, []float32{MaxOf(a), maxOfPlain(a)}, 0, 0, n)
		requireResult(t, want, b, 3e-7, n, func() { Axpy(b, a, 3) }, func() { axpyPlain(b, a, 3) })
	}
}

func TestMaxOfFindsEveryPosition(t *testing.T) {
	for _, special := range []float32{-1, nan} {
		for i := range 75 {
			x := slices.Repeat([]float32{-2}, 75)
			x[i] = special
			requireNear(t, []float64{float64(special)}, []float32{MaxOf(x)}, 0, 0, i)
		}
	}
}

func TestSoftmax(t *testing.T) {
	s := newSource(t)
	for _, n := range lengths {
		x, dst := s.floats(n), s.floats(n)
		Add(x, x, []float32{pick[float32](s, 0, 500, -500)})
		if n > 2 {
			x[1] = -inf
		}
		want, logs, total := widen(x), widen(x), 0.0
		for _, v := range want {
			total += math.Exp(v)
		}
		for i, v := range want {
			want[i], logs[i] = math.Exp(v)/total, v-math.Log(total)
		}
		LogSoftmax(dst, x)
		requireNear(t, logs, dst, 1e-6, 1e-6, n)
		Softmax(x, x)
		requireNear(t, want, x, 2e-6, 0, n)
	}
	for _, x := range [][]float32{{-inf, -inf}, {1, nan}, {inf, 1}} {
		Softmax(x, x)
		requireNear(t, widen([]float32{nan, nan}), x, 0, 0, "undefined")
	}
}

func TestNorms(t *testing.T) {
	const epsilon = 1e-5
	s := newSource(t)
	for _, n := range lengths[1:] {
		x, dst, scale, bias := s.floats(n), s.floats(n), s.floats(n), s.floats(n)
		Add(x, x, []float32{10})
		var mean, variance, squares float64
		for _, v := range widen(x) {
			mean, squares = mean+v/float64(n), squares+v*v/float64(n)
		}
		for _, v := range widen(x) {
			variance += (v - mean) * (v - mean) / float64(n)
		}
		layer, rms, invStd := widen(bias), widen(x), 1/math.Sqrt(variance+epsilon)
		for i, v := range rms {
			layer[i] += (v - mean) * invStd * float64(scale[i])
			rms[i] = v / math.Sqrt(squares+epsilon) * float64(scale[i])
		}
		gotMean, gotInvStd := LayerNorm(dst, x, scale, bias, epsilon)
		requireNear(t, []float64{mean, invStd}, []float32{gotMean, gotInvStd}, 1e-6, 0, n)
		requireNear(t, layer, dst, 0, 1e-5, n)
		RMSNorm(x, x, scale, epsilon)
		requireNear(t, rms, x, 1e-6, 0, n)

		LayerNorm(dst, slices.Repeat([]float32{1234.567}, n), scale, bias, 1e-12)
		require.Equal(t, bias, dst)
	}
}

func TestHalfPrecision(t *testing.T) {
	for _, k := range []struct {
		format *minifloat.Format
		widen  func([]float32, []uint16)
		narrow func([]uint16, []float32)
	}{
		{minifloat.Float16, Float16ToFloat32, Float32ToFloat16},
		{minifloat.Float16, widenFloat16Plain, narrowFloat16Plain},
		{minifloat.BFloat16, BFloat16ToFloat32, Float32ToBFloat16},
		{minifloat.BFloat16, widenBFloat16Plain, narrowBFloat16Plain},
	} {
		const n = 1<<16 + 15
		codes, values, want := guarded[uint16](t, n, true), guarded[float32](t, n, true), make([]float64, n)
		for i := range codes {
			codes[i] = uint16(i)
			want[i] = float64(k.format.Decode(uint16(i)))
		}
		k.widen(values, codes)
		requireNear(t, want, values, 0, 0, "widening")

		src := everyKindOfFloat()
		for i := range n - 1 {
			src = append(src, values[i], values[i]/2+values[i+1]/2)
		}
		src = append(src, src[:15-len(src)%16]...) // leaves a remainder after every size of step
		codes, values, want = guarded[uint16](t, len(src), true), make([]float32, len(src)), make([]float64, len(src))
		k.narrow(codes, src)
		for i, x := range src {
			values[i], want[i] = k.format.Decode(codes[i]), float64(k.format.Decode(k.format.Encode(float64(x), false)))
		}
		requireNear(t, want, values, 0, 0, "narrowing")
	}
}
