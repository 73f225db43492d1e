package builtin_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func saturatedByte(x float64) float64 { return min(max(math.RoundToEven(x)+100, 0), 255) }

var _ = addFamily(func() []opxtest.Case {
	const m, k, n = 7, 301, 19
	scale, zero := tensor.Scalar[float32], tensor.Scalar[uint8]
	a, b, zeros, rowZeros := anyCodes(1, tensor.Uint8, 2, m, k), anyCodes(2, tensor.Int8, k, n), anyCodes(3, tensor.Int8, n), anyCodes(4, tensor.Uint8, 2, m, 1)
	atA, atB, atZero, atRowZero := o.Reader(a), o.Reader(b), o.Reader(zeros), o.Reader(rowZeros)
	sum := func(i []int, aZero float64) float64 {
		return sumOver(k, func(d int) float64 { return (atA(i[0], i[1], d) - aZero) * (atB(d, i[2]) - atZero(i[2])) })
	}
	want := func(dtype tensor.DType, at func(i []int) float64) []tensor.Value {
		return o.Values(o.Tabulate(dtype, o.Dims(2, m, n), at))
	}
	// Powers of two keep the results free of rounding.
	columnScale := func(j int) float64 { return math.Ldexp(1, -10-j%3) }
	scales, bias := o.Tabulate(tensor.Float32, o.Dims(n), func(i []int) float64 { return columnScale(i[0]) }), o.Ramp(tensor.Float32, n)
	scaled := want(tensor.Float32, func(i []int) float64 { return sum(i, 9)*2*columnScale(i[2]) + float64(i[2]) })
	full := func(shape ...int) *tensor.Tensor {
		return o.Tabulate(tensor.Uint8, shape, func([]int) float64 { return 255 })
	}
	x, w := o.Shaped[uint8](o.Dims(2, 1), 3, 5), o.Shaped[int8](o.Dims(2, 2), 1, 2, -3, 4)
	gemm := onnx.Attributes{"transA": 1, "transB": 1, "alpha": 2.0}
	return []opxtest.Case{
		{Op: "MatMulInteger", In: o.Values(a, b, zero(9), zeros), Want: want(tensor.Int32, func(i []int) float64 { return sum(i, 9) })},
		{Op: "MatMulInteger", Name: "per row", In: o.Values(a, b, rowZeros, zeros), Want: want(tensor.Int32, func(i []int) float64 { return sum(i, atRowZero(i[0], i[1], 0)) })},
		{Op: "MatMulInteger", Name: "a vector of row zeros", In: o.Values(w, w, tensor.Vector[int8](1, 4)), Want: o.Values(o.Shaped[int32](o.Dims(2, 2), -3, 4, -7, -14))},
		{Op: "MatMulInteger", Name: "beyond float32", In: o.Values(full(1001), full(1001, 1)), Want: o.Values(tensor.Vector[int32](1001 * 255 * 255))},
		{Op: "MatMulInteger", Name: "by a vector", In: o.Values(w, tensor.Vector[uint8](1, 2)), Want: o.Values(tensor.Vector[int32](5, 5))},
		{Op: "MatMulInteger", Name: "no depth", In: o.Values(full(1, 0), full(0, 2)), Want: o.Values(o.Shaped[int32](o.Dims(1, 2), 0, 0))},
		{Op: "MatMulInteger", Name: "wrong zeros", In: o.Values(a, b, nil, tensor.Vector[int8](1, 2)), Err: "a zero point has shape"},
		{Op: "QLinearMatMul", In: o.Values(a, scale(2), zero(9), b, scales, zeros, scale(8), zero(100)),
			Want: want(tensor.Uint8, func(i []int) float64 { return saturatedByte(sum(i, 9) * columnScale(i[2]) / 4) })},
		{Op: "QLinearMatMul", Name: "float8", Want: o.Values(o.Of(tensor.Float8E4M3FN, o.Dims(1, 1), 1.5)), In: o.Values(
			o.Of(tensor.Float8E4M3FN, o.Dims(1, 2), 0.5, 1), scale(2), o.Of(tensor.Float8E4M3FN, nil, 0),
			o.Of(tensor.Float8E5M2, o.Dims(2, 1), 1, 0.25), scale(1), o.Of(tensor.Float8E5M2, nil, 0), scale(1), o.Of(tensor.Float8E4M3FN, nil, 0))},
		{Op: "com.microsoft.MatMulIntegerToFloat", In: o.Values(a, b, scale(2), scales, zero(9), zeros, bias), Want: scaled},
		{Op: "com.microsoft.DynamicQuantizeMatMul", Want: scaled, In: o.Values(
			o.Tabulate(tensor.Float32, a.Shape(), func(i []int) float64 { return 2 * (atA(i...) - 9) }), b, scales, zeros, bias)},
		{Op: "com.microsoft.QGemm", Attrs: gemm, Want: o.Values(o.F32(o.Dims(1, 2), 20, 30)),
			In: o.Values(x, scale(0.5), zero(1), w, scale(1), tensor.Scalar[int8](0), tensor.Vector[int32](10, 20))},
		{Op: "com.microsoft.QGemm", Name: "requantised", Attrs: gemm, Want: o.Values(o.Shaped[uint8](o.Dims(1, 2), 11, 16)),
			In: o.Values(x, scale(0.5), zero(1), w, scale(1), tensor.Scalar[int8](0), o.Shaped[int32](o.Dims(1, 2), 10, 20), scale(2), zero(1))},
	}
})

var _ = addFamily(func() (cases []opxtest.Case) {
	for _, c := range []struct{ groups, size, stride, dilation, pad int }{{1, 3, 2, 1, 1}, {1, 1, 1, 1, 0}, {1, 2, 1, 2, 0}, {2, 3, 1, 1, 1}, {6, 3, 1, 1, 2}} {
		const channels, height, width = 6, 7, 5
		inner := channels / c.groups
		x, w, zeros := anyCodes(1, tensor.Int8, 2, channels, height, width), anyCodes(2, tensor.Uint8, channels, inner, c.size, c.size), anyCodes(3, tensor.Uint8, channels)
		atX, atW, atZero := o.Reader(x), o.Reader(w), o.Reader(zeros)
		sum := func(i []int) float64 {
			return sumOver(inner*c.size*c.size, func(k int) float64 {
				channel, u, v := k%inner, k/inner%c.size, k/inner/c.size
				row, column := i[2]*c.stride+u*c.dilation-c.pad, i[3]*c.stride+v*c.dilation-c.pad
				if row < 0 || row >= height || column < 0 || column >= width {
					return 0
				}
				return (atX(i[0], i[1]/inner*inner+channel, row, column) + 5) * (atW(i[1], channel, u, v) - atZero(i[1]))
			})
		}
		size := func(n int) int { return (n+2*c.pad-(c.size-1)*c.dilation-1)/c.stride + 1 }
		shape, scale, zero := o.Dims(2, channels, size(height), size(width)), tensor.Scalar[float32], tensor.Scalar[int8](-5)
		attrs := onnx.Attributes{"group": c.groups, "strides": []int{c.stride, c.stride}, "dilations": []int{c.dilation, c.dilation}, "pads": []int{c.pad, c.pad, c.pad, c.pad}}
		bias := o.Tabulate(tensor.Int32, o.Dims(channels), func(i []int) float64 { return float64(3000 * i[0]) })
		cases = append(cases,
			opxtest.Case{Op: "ConvInteger", Name: fmt.Sprint(c), Attrs: attrs, In: o.Values(x, w, zero, zeros), Want: o.Values(o.Tabulate(tensor.Int32, shape, sum))},
			opxtest.Case{Op: "QLinearConv", Name: fmt.Sprint(c), Attrs: attrs, In: o.Values(x, scale(0.5), zero, w, scale(0.25), zeros, scale(128), tensor.Scalar[uint8](100), bias),
				Want: o.Values(o.Tabulate(tensor.Uint8, shape, func(i []int) float64 { return saturatedByte((sum(i) + float64(3000*i[1])) / 1024) }))})
	}
	return cases
})

// A bias is added in int32 on every path: exactly, and with wrapping as in ONNX Runtime.
var _ = addFamily(func() []opxtest.Case {
	scale, zero := tensor.Scalar[float32], tensor.Scalar[uint8](0)
	x, w := o.Shaped[uint8](o.Dims(1, 2, 1), 1, 1), o.Shaped[uint8](o.Dims(2, 1, 1), 1, 1)
	bias, wrapped := tensor.Vector[int32](math.MaxInt32, math.MaxInt32-1), o.Values(o.Shaped[int8](o.Dims(1, 2, 1), -64, 64))
	convolution := func(x *tensor.Tensor) []tensor.Value {
		return o.Values(x, scale(1), zero, w, scale(1), zero, scale(1<<25), tensor.Scalar[int8](0), bias)
	}
	const deep = 40000
	full := func(shape ...int) *tensor.Tensor {
		return o.Tabulate(tensor.Uint8, shape, func([]int) float64 { return 255 })
	}
	return []opxtest.Case{
		{Op: "QLinearConv", Name: "bias wraps, depthwise", Attrs: onnx.Attributes{"group": 2}, In: convolution(x), Want: wrapped},
		{Op: "QLinearConv", Name: "bias wraps, one channel", In: convolution(o.Shaped[uint8](o.Dims(1, 1, 1), 1)), Want: wrapped},
		{Op: "com.microsoft.QGemm", Name: "bias wraps", Want: o.Values(o.F32(o.Dims(1, 2), -0x1p31, 0x1p31)),
			In: o.Values(o.Shaped[uint8](o.Dims(1, 1), 1), scale(1), zero, o.Shaped[uint8](o.Dims(1, 2), 1, 1), scale(1), zero, bias)},
		{Op: "MatMulInteger", Name: "sum wraps", In: o.Values(full(deep), full(deep, 1)), Want: o.Values(tensor.Vector[int32](deep*255*255 - 1<<32))},
	}
})

func TestFusedIntegerProductsGiveWhatTheirOperatorsDo(t *testing.T) {
	b, constants := onnx.NewBuilder(), 0
	constant := func(value *tensor.Tensor) string {
		constants++
		return b.Initializer(fmt.Sprint("c", constants), value)
	}
	weights := func(shape ...int) string {
		return b.Node("DequantizeLinear", onnx.Attributes{"axis": 0}, constant(anyCodes(1, tensor.Int8, shape...)), constant(o.Random(2, tensor.Float32, shape[0])))
	}
	x := b.Input("x", tensor.Float32, "batch", 20, 20)
	b.NodeTo([]string{"codes", "scale", "zero"}, "DynamicQuantizeLinear", nil, x)
	sums := b.Node("MatMulInteger", nil, "codes", constant(anyCodes(3, tensor.Uint8, 20, 20)), "zero", constant(tensor.Scalar[uint8](120)))
	scaled := b.Node("Mul", nil, b.Node("Cast", onnx.Attributes{"to": int(tensor.Float32)}, sums), b.Node("Mul", nil, "scale", constant(o.Random(4, tensor.Float32, 20))))
	b.OutputOf(b.Node("Gelu", nil, b.Node("Add", nil, b.Node("Add", nil, scaled, constant(o.Random(5, tensor.Float32, 20))), x)), nil)
	real := b.Node("DequantizeLinear", nil, "codes", "scale", "zero")
	convolved := b.Node("Conv", onnx.Attributes{"pads": []int{1, 1}}, real, weights(20, 20, 3), constant(o.Random(6, tensor.Float32, 20)))
	b.OutputOf(b.Node("Relu", nil, b.Node("Add", nil, convolved, x)), nil)
	b.OutputOf(b.Node("MatMul", nil, real, b.Node("Transpose", nil, weights(33, 20))), nil)
	tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
		fused, err := modeltest.Open(t, b, devicex.Options{Target: target})
		require.NoError(t, err)
		for _, batch := range []int{1, 40} {
			input := o.Random(7, tensor.Float32, batch, 20, 20)
			got, err := fused.Run(t.Context(), o.Values(input), devicex.RunOptions{})
			require.NoError(t, err)
			want, err := modeltest.Run(t, b, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: []string{"fuse"}}}, input)
			require.NoError(t, err)
			for i := range want {
				require.NoError(t, compare.Values(got[i], want[i], compare.Tolerance{Relative: 1e-5, Absolute: 1e-3}), "output %d", i)
			}
		}
	})
}
