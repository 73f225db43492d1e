package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const name, k, n, blockSize = "com.microsoft.MatMulBnb4", 37, 19, 32
	small := func(format, transposed int) onnx.Attributes {
		return onnx.Attributes{"K": 1, "N": 3, "block_size": 16, "quant_type": format, "transB": transposed}
	}
	in := o.Values(o.F32(o.Dims(1), 2), tensor.Vector[uint8](0x2f, 0x10), o.F32(o.Dims(1), 6))
	cases := []opxtest.Case{
		{Op: name, Name: "FP4", Attrs: small(0, 1), In: in, Want: o.Values(o.F32(o.Dims(3), 8, -3, 0.0625))},
		{Op: name, Name: "NF4", Attrs: small(1, 1), In: in, Want: o.Values(o.F32(o.Dims(3), -6.3008766, 12, -8.3543136))},
		{Op: name, Name: "not transposed", Attrs: small(0, 0), In: in, Err: "transB of 0"},
		{Op: name, Name: "too few codes", Attrs: small(0, 1), In: o.Values(in[0], tensor.Vector[uint8](0), in[2]), Err: "must have 2 elements"},
	}
	levels := (&ops.MatMulBnb4{NormalFloat: true}).Levels()
	codes, scales := anyCodes(1, tensor.Uint8, (k*n+1)/2), o.Random(2, tensor.Float32, (k*n+blockSize-1)/blockSize)
	for _, rows := range []int{2, 9} {
		a := o.Random(3, tensor.Float32, rows, k)
		atA, atScale := o.Reader(a), o.Reader(scales)
		want := o.Tabulate(tensor.Float32, o.Dims(rows, n), func(i []int) float64 {
			return sumOver(k, func(d int) float64 {
				at := i[1]*k + d
				return atA(i[0], d) * float64(levels[codes.Bytes()[at/2]>>(4-at%2*4)&15]) * atScale(at/blockSize)
			})
		})
		cases = append(cases, opxtest.Case{Op: name, Name: fmt.Sprint(rows, " rows with blocks across columns"), In: o.Values(a, codes, scales), Want: o.Values(want),
			Attrs: onnx.Attributes{"K": k, "N": n, "block_size": blockSize, "quant_type": 1}})
	}
	return cases
})
