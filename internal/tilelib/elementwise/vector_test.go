package elementwise

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

const sampleLength = 40*kernel.LoopStep + 13

// sample is small numbers, with ever more that are awkward towards its end.
func sample(t *testing.T, r *rand.Rand, dtype tensor.DType) *tensor.Tensor {
	x, err := tensor.Zeros(dtype, sampleLength)
	require.NoError(t, err)
	floats := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, math.Inf(1), math.Inf(-1), math.NaN(), 1e-42, 255.5, 0x1p24, 0x1p31, -0x1p31, 3e38}
	for i := range sampleLength {
		number, bits := 10*r.NormFloat64(), uint64(r.IntN(19)-9)
		if i < sampleLength/4 {
			number = math.Abs(number)
		} else if r.IntN(sampleLength) < i*i/sampleLength/4 {
			number = floats[r.IntN(len(floats))]
			bits = []uint64{r.Uint64(), uint64(int64(r.Uint64()) >> r.IntN(64)), 1 << (dtype.Bits() - 1), 1<<(dtype.Bits()-1) - 1}[r.IntN(4)]
		} else if r.IntN(4) == 0 {
			number = math.Round(number / 10)
		}
		switch dtype {
		case tensor.Float32:
			bits = uint64(math.Float32bits(float32(number)))
		case tensor.Float64:
			bits = math.Float64bits(number)
		case tensor.Bool:
			bits &= 1
		}
		for k := range dtype.Size() {
			x.Bytes()[i*dtype.Size()+k] = byte(bits >> (8 * k))
		}
	}
	return x
}

// requireAlike compares two routines, the second in place if it can be. Floats may be so many float32 roundings apart.
func requireAlike(t *testing.T, name string, plain, fast *routine, roundings float64, result tensor.DType, operands ...*tensor.Tensor) {
	want, got := sample(t, rand.New(rand.NewPCG(1, 1)), result), sample(t, rand.New(rand.NewPCG(2, 2)), result)
	var in [3][]byte
	for i, operand := range operands {
		in[i] = operand.Bytes()
	}
	require.NoError(t, plain.run(want.Bytes(), in[0], in[1], in[2]), name)
	if len(in[0]) == len(got.Bytes()) {
		in[0] = got.Bytes()[:copy(got.Bytes(), in[0])]
	}
	require.NoError(t, fast.run(got.Bytes(), in[0], in[1], in[2]), name)
	if !result.IsFloat() {
		require.Equal(t, want.Bytes(), got.Bytes(), name)
		return
	}
	values := got.Float64s()
	for i, x := range want.Float64s() {
		y := values[i]
		near := x == y || !math.IsInf(x, 0) && math.Abs(x-y) <= roundings*max(0x1p-23*math.Abs(x), 0x1p-149)
		signed := math.Signbit(x) == math.Signbit(y)
		require.True(t, near && signed || math.IsNaN(x) && math.IsNaN(y), "%s: element %d is %v, not %v", name, i, y, x)
	}
}

func withoutZeros(x *tensor.Tensor) {
	for element := range slices.Chunk(x.Bytes(), x.DType().Size()) {
		if slices.Max(element) == 0 {
			element[0] = 3
		}
	}
}

func TestLoopsAgreeWithTheirTwins(t *testing.T) {
	r, untested := rand.New(rand.NewPCG(5, 6)), maps.Clone(kernel.Loops())
	check := func(name string, plain *routine, roundings float64, result tensor.DType, operands ...*tensor.Tensor) {
		if _, ok := kernel.Loops()[name]; ok {
			requireAlike(t, name, plain, plain.withLoop(name), roundings, result, operands...)
			delete(untested, name)
		}
	}
	for _, dtype := range slices.Sorted(maps.Keys(routines)) {
		for _, fn := range slices.Sorted(maps.Keys(routines[dtype])) {
			plain, roundings, a, b := routines[dtype][fn], 0.0, sample(t, r, dtype), sample(t, r, dtype)
			if libraryFunctions[fn] != nil {
				roundings = 1
			}
			if dtype.IsInteger() && (fn == expr.Div || fn == expr.Mod || fn == expr.Rem) {
				withoutZeros(b)
			}
			check(functionLoop(fn, dtype), plain, roundings, cmp.Or(plain.result, dtype), a, b)
		}
		for _, to := range slices.Sorted(maps.Keys(conversionsFrom[dtype])) {
			check(conversionLoop(dtype, to), conversionsFrom[dtype][to], 0, to, sample(t, r, dtype))
		}
		check(selectionLoop(dtype), selecting(dtype.Size()), 0, dtype, sample(t, r, tensor.Bool), sample(t, r, dtype), sample(t, r, dtype))
	}
	// TestPowers has these.
	delete(untested, "Pow float32")
	delete(untested, "HalfPower float32")
	require.Empty(t, untested)
}

func TestExtremesOfTwoZeros(t *testing.T) {
	zeros := func(signs ...float64) *tensor.Tensor {
		values := make([]float64, sampleLength)
		for i := range values {
			values[i] = math.Copysign(0, signs[i%len(signs)])
		}
		return tensor.Vector(values...)
	}
	for _, fn := range []expr.Func{expr.Max, expr.Min} {
		plain, name := routines[tensor.Float64][fn], functionLoop(fn, tensor.Float64)
		requireAlike(t, name, plain, plain.withLoop(name), 0, tensor.Float64, zeros(1, -1), zeros(1, 1, -1, -1))
	}
}

func TestPowers(t *testing.T) {
	r, plain := rand.New(rand.NewPCG(7, 8)), binary(1, floatPower[float32])
	fast, bases, exponents := powers[[2]tensor.DType{tensor.Float32, tensor.Float64}], sample(t, r, tensor.Float32), sample(t, r, tensor.Float64)
	requireAlike(t, "Pow", plain, fast, 1, tensor.Float32, bases, exponents)
	for _, x := range []float64{0, 1, -1, 2, 3, 4, -5, 6, 7, 0.5, -0.5, 1.5, 100, math.Inf(1), math.NaN()} {
		name := strconv.FormatFloat(x, 'g', -1, 64)
		requireAlike(t, "to the power "+name, plain, fast, 1, tensor.Float32, bases, tensor.Scalar(x))
		requireAlike(t, "powers of "+name, plain, fast, 1, tensor.Float32, tensor.Scalar(float32(x)), exponents)
	}
}

func TestFloat32RemainderIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	a, b := sample(t, r, tensor.Float32), sample(t, r, tensor.Float32)
	for i := range sampleLength / 2 {
		raw.As[float32](a.Bytes())[i] *= float32(math.Ldexp(1, r.IntN(32)))
	}
	requireAlike(t, "Rem", binary(1, floatRemainder[float32]), routines[tensor.Float32][expr.Rem], 0, tensor.Float32, a, b)
}

func TestALoopFailsAtAZeroDivisorAnywhere(t *testing.T) {
	divide := routines[tensor.Int64][expr.Div].withLoop(functionLoop(expr.Div, tensor.Int64))
	for at := range 2*kernel.LoopStep + 3 {
		x := slices.Repeat([]int64{5}, 2*kernel.LoopStep+3)
		x[at] = 0
		require.ErrorIs(t, divide.run(raw.Bytes(x), raw.Bytes(x), raw.Bytes(x), nil), errDivisionByZero)
	}
}
