package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// productByDefinition multiplies batches of matrices that broadcast to a shape.
func productByDefinition(a, b *tensor.Tensor, shape ...int) *tensor.Tensor {
	reader := func(t *tensor.Tensor) func(batch []int, row, column int) float64 {
		read, sizes := o.Reader(t), t.Shape()[:len(t.Shape())-2]
		return func(batch []int, row, column int) float64 {
			var at []int
			for d, size := range sizes {
				at = append(at, batch[len(batch)-len(sizes)+d]%size)
			}
			return read(append(at, row, column)...)
		}
	}
	left, right, n := reader(a), reader(b), len(shape)
	return o.Tabulate(a.DType(), shape, func(i []int) (sum float64) {
		for k := range a.Shape()[len(a.Shape())-1] {
			sum += left(i[:n-2], i[n-2], k) * right(i[:n-2], k, i[n-1])
		}
		return sum
	})
}

var _ = addFamily(func() []opxtest.Case {
	row := func(name string, dtype tensor.DType, left, right, out []int) opxtest.Case {
		a, b := o.Random(1, dtype, left...), o.Random(2, dtype, right...)
		return opxtest.Case{
			Op: "MatMul", Name: name, In: o.Values(a, b), Want: o.Values(productByDefinition(a, b, out...)),
			Tolerance: map[tensor.DType]float64{tensor.Float16: 1e-3, tensor.BFloat16: 1e-2}[dtype],
		}
	}
	f32, matrix, pair := tensor.Float32, o.F32(o.Dims(2, 3), 1, 2, 3, 4, 5, 6), o.F32(o.Dims(2), 1, 10)
	cases := []opxtest.Case{
		row("panels and a narrow one", f32, o.Dims(7, 130), o.Dims(130, 37), o.Dims(7, 37)),
		row("a batch of rows", f32, o.Dims(3, 5, 8), o.Dims(8, 32), o.Dims(3, 5, 32)),
		row("a batch of columns", f32, o.Dims(5, 8), o.Dims(3, 8, 18), o.Dims(3, 5, 18)),
		row("heads", f32, o.Dims(2, 3, 5, 4), o.Dims(2, 3, 4, 5), o.Dims(2, 3, 5, 5)),
		row("both broadcast", f32, o.Dims(2, 1, 3, 2, 4), o.Dims(4, 3, 4, 5), o.Dims(2, 4, 3, 2, 5)),
		row("nothing to sum", f32, o.Dims(2, 0), o.Dims(0, 3), o.Dims(2, 3)),
		{Op: "MatMul", Name: "vector on the left", In: o.Values(pair, matrix), Want: o.Values(o.F32(o.Dims(3), 41, 52, 63))},
		{Op: "MatMul", Name: "vector on the right", In: o.Values(matrix, o.F32(o.Dims(3), 1, 10, 100)), Want: o.Values(o.F32(o.Dims(2), 321, 654))},
		{Op: "MatMul", Name: "two vectors", In: o.Values(pair, pair), Want: o.Values(o.F32(nil, 101))},
		{Op: "MatMul", Name: "inner sizes differ", In: o.Values(matrix, pair), Err: "inner sizes"},
	}
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Uint32, tensor.Uint64} {
		cases = append(cases, row(dtype.String(), dtype, o.Dims(2, 5, 9), o.Dims(9, 20), o.Dims(2, 5, 20)))
	}
	return cases
})

var _ = addFamily(func() []opxtest.Case {
	// The product is [[19 22] [43 50]].
	row := func(name string, dtype tensor.DType, attrs onnx.Attributes, c tensor.Value, want ...float64) opxtest.Case {
		a, b := o.Of(dtype, o.Dims(2, 2), 1, 2, 3, 4), o.Of(dtype, o.Dims(2, 2), 5, 6, 7, 8)
		return opxtest.Case{Op: "Gemm", Name: name, Attrs: attrs, In: o.Values(a, b, c), Want: o.Values(o.Of(dtype, o.Dims(2, 2), want...))}
	}
	f32, i32 := tensor.Float32, tensor.Int32
	a, b := o.Random(1, f32, 3, 140), o.Random(2, f32, 140, 35)
	element := o.Reader(b)
	turned := o.Tabulate(f32, o.Dims(35, 140), func(i []int) float64 { return element(i[1], i[0]) })
	return []opxtest.Case{
		row("no addend", f32, nil, nil, 19, 22, 43, 50),
		row("a row", f32, nil, o.F32(o.Dims(2), 100, 200), 119, 222, 143, 250),
		row("a column", f32, onnx.Attributes{"beta": 0.5}, o.F32(o.Dims(2, 1), 100, 200), 69, 72, 143, 150),
		row("a scalar", f32, onnx.Attributes{"alpha": 2.0}, o.F32(nil, 1), 39, 45, 87, 101),
		row("a matrix", f32, onnx.Attributes{"alpha": 0.0}, o.F32(o.Dims(2, 2), 1, 2, 3, 4), 1, 2, 3, 4),
		row("beta 0", f32, onnx.Attributes{"beta": 0.0}, o.F32(nil, 9), 19, 22, 43, 50),
		row("transposed", f32, onnx.Attributes{"transA": 1, "transB": 1}, nil, 23, 31, 34, 46),
		row("beta beyond float16", tensor.Float16, onnx.Attributes{"beta": 131072.0}, o.Of(tensor.Float16, nil, 0x1p-10), 147, 150, 171, 178),
		row("addend beyond float16", tensor.Float16, onnx.Attributes{"alpha": -2048.0, "beta": 2.0}, o.Of(tensor.Float16, nil, 40960), 43008, 36864, -6144, -20480),
		{Op: "Gemm", Name: "unused fractional beta", Attrs: onnx.Attributes{"beta": 0.5},
			In: o.Values(o.Shaped[int64](o.Dims(1, 1), 1<<53+1), o.Shaped[int64](o.Dims(1, 1), 1)), Want: o.Values(o.Shaped[int64](o.Dims(1, 1), 1<<53+1))},
		row("whole factors", i32, onnx.Attributes{"alpha": -1.0, "beta": 3.0}, o.Of(i32, nil, 1), -16, -19, -40, -47),
		row("fractions of integers", i32, onnx.Attributes{"alpha": 0.5, "beta": 0.5}, o.Of(i32, nil, 1), 10, 11, 22, 25),
		{Op: "Gemm", Name: "transposed panels", Attrs: onnx.Attributes{"transB": 1}, In: o.Values(a, turned), Want: o.Values(productByDefinition(a, b, 3, 35))},
	}
})
