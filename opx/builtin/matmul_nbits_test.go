package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() (cases []opxtest.Case) {
	const k, n, blockSize, blocks = 40, 18, 16, 3
	for _, c := range []struct {
		bits, rows int
		zeros      tensor.DType
		grouped    bool
	}{{4, 1, tensor.Undefined, false}, {4, 9, tensor.Uint8, false}, {2, 2, tensor.Uint8, false}, {8, 1, tensor.Float32, false}, {4, 2, tensor.Uint8, true}} {
		a, b := o.Random(1, tensor.Float32, 1, c.rows, k), anyCodes(2, tensor.Uint8, n, blocks, blockSize*c.bits/8)
		scales, bias := o.Random(3, tensor.Float32, n*blocks), o.Random(4, tensor.Float32, n)
		code := func(packed *tensor.Tensor, column, i int) float64 {
			return float64(int(packed.Bytes()[column*packed.Len()/n+i*c.bits/8]) >> (i * c.bits % 8) % (1 << c.bits))
		}
		in, zero := o.Values(a, b, scales, nil, nil, bias), func(_, _ int) float64 { return float64(int(1) << (c.bits - 1)) }
		if zeros := anyCodes(5, tensor.Uint8, n, (blocks*c.bits+7)/8); c.zeros == tensor.Uint8 {
			in[3], zero = zeros, func(j, block int) float64 { return code(zeros, j, block) }
		} else if c.zeros == tensor.Float32 {
			in[3], zero = o.Ramp(tensor.Float32, n, blocks), func(j, block int) float64 { return float64(j*blocks + block) }
		}
		blockOf := func(d int) int { return d / blockSize }
		if c.grouped {
			blockOf = func(d int) int { return d % blocks }
			in[4] = o.Tabulate(tensor.Int32, o.Dims(k), func(i []int) float64 { return float64(blockOf(i[0])) })
		}
		atA, atScale, atBias := o.Reader(a), o.Reader(scales), o.Reader(bias)
		want := o.Tabulate(tensor.Float32, o.Dims(1, c.rows, n), func(i []int) float64 {
			j := i[2]
			return atBias(j) + sumOver(k, func(d int) float64 {
				return atA(0, i[1], d) * (code(b, j, d) - zero(j, blockOf(d))) * atScale(j*blocks+blockOf(d))
			})
		})
		cases = append(cases, opxtest.Case{Op: "com.microsoft.MatMulNBits", Name: fmt.Sprint(c), Tolerance: 1e-4, In: in, Want: o.Values(want),
			Attrs: onnx.Attributes{"K": k, "N": n, "bits": c.bits, "block_size": blockSize}})
	}
	return cases
})
