package builtin_test

import (
	"fmt"
	"math"
	"math/cmplx"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// summedDFT transforms complex signals [batch, n, 2] by the definition.
func summedDFT(x *tensor.Tensor) *tensor.Tensor {
	at, n := o.Reader(x), x.Shape()[1]
	return o.Tabulate(x.DType(), x.Shape(), func(i []int) float64 {
		var sum complex128
		for j := range n {
			sum += complex(at(i[0], j, 0), at(i[0], j, 1)) * cmplx.Rect(1, -2*math.Pi*float64(j*i[1])/float64(n))
		}
		return []float64{real(sum), imag(sum)}[i[2]]
	})
}

var _ = addFamily(func() []opxtest.Case {
	n, v := tensor.Scalar[int64], func(values ...float64) []tensor.Value { return o.Values(o.F32(o.Dims(len(values)), values...)) }
	signal, half := o.F32(o.Dims(1, 4, 1), 1, 2, 3, 4), o.F32(o.Dims(1, 3, 2), 10, 0, -2, 2, -2, 0)
	oneSided := onnx.Attributes{"onesided": 1}
	cases := []opxtest.Case{
		{Op: "DFT", Name: "one-sided", Attrs: oneSided, In: o.Values(signal), Want: o.Values(half)},
		{Op: "DFT", Name: "one-sided inverse", Attrs: onnx.Attributes{"onesided": 1, "inverse": 1}, In: o.Values(half), Want: o.Values(signal)},
		{Op: "DFT", Name: "cut", Opset: 17, In: o.Values(signal, n(2)), Want: o.Values(o.F32(o.Dims(1, 2, 2), 3, 0, -1, 0))},
		{Op: "DFT", Name: "padded", In: o.Values(o.F32(o.Dims(1, 2, 1), 1, 2), n(2), n(0)), Want: o.Values(o.F32(o.Dims(2, 2, 2), 1, 0, 2, 0, 1, 0, 2, 0))},
		{Op: "DFT", Name: "last axis", In: o.Values(signal, nil, n(-1)), Err: "cannot be transformed"},
		{Op: "DFT", Name: "complex one-sided", Attrs: oneSided, In: o.Values(half), Err: "no one-sided transform"},
		{Op: "STFT", In: o.Values(signal, n(1), o.F32(o.Dims(2), 1, 10)), Want: o.Values(o.F32(o.Dims(1, 3, 2, 2), 21, 0, -19, 0, 32, 0, -28, 0, 43, 0, -37, 0))},
		{Op: "STFT", Name: "complex", Attrs: onnx.Attributes{"onesided": 0}, In: o.Values(half, n(2), nil, n(2)), Want: o.Values(o.F32(o.Dims(1, 1, 2, 2), 8, 2, 12, -2))},
		{Op: "STFT", Name: "short", In: o.Values(signal, n(1), nil, n(5)), Err: "has no frame"},
		{Op: "HannWindow", In: o.Values(n(4)), Want: v(0, 0.5, 1, 0.5)},
		{Op: "HammingWindow", Attrs: onnx.Attributes{"periodic": 0}, In: o.Values(n(3)), Want: v(2.0/23, 1, 2.0/23)},
		{Op: "BlackmanWindow", Attrs: onnx.Attributes{"output_datatype": int(tensor.Float64)}, In: o.Values(n(4)), Want: o.Values(tensor.Vector(0, 0.34, 1, 0.34))},
		// The edges are 0, 700 and 2100 Hz, in bins 0, 1 and 4.
		{Op: "MelWeightMatrix", In: o.Values(n(1), n(20), n(10000), o.F32(nil, 0), o.F32(nil, 4900)),
			Want: o.Values(o.F32(o.Dims(11, 1), 0, 1, 2.0/3, 1.0/3, 0, 0, 0, 0, 0, 0, 0))},
		{Op: "MelWeightMatrix", Name: "too high", In: o.Values(n(8), n(20), n(100), o.F32(nil, 0), o.F32(nil, 4900)), Err: "half the sample rate"},
	}
	for _, length := range []int{1, 8, 30, 49, 67} {
		x := o.Random(uint64(length), tensor.Float64, 3, length, 2)
		spectrum := summedDFT(x)
		cases = append(cases, opxtest.Case{Op: "DFT", Name: fmt.Sprint(length), In: o.Values(x), Want: o.Values(spectrum), Tolerance: 1e-10},
			opxtest.Case{Op: "DFT", Name: fmt.Sprint("inverse ", length), Attrs: onnx.Attributes{"inverse": 1}, In: o.Values(spectrum), Want: o.Values(x), Tolerance: 1e-10})
	}
	return cases
})
