package builtin_test

import (
	"fmt"
	"math"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// A codeTable is a GatherBlockQuantized of a matrix.
type codeTable struct {
	codes, scales           tensor.DType
	bits, gathered, blocked int
	hasZeros                bool
}

// reader returns the codes of a matrix that may be packed.
func (c codeTable) reader(t *tensor.Tensor) func(i ...int) float64 {
	at := o.Reader(t)
	if c.codes != tensor.Uint8 {
		return at
	}
	return func(i ...int) float64 {
		return float64(int(at(i[0], i[1]*c.bits/8)) >> (i[1] * c.bits % 8) % (1 << c.bits))
	}
}

func (c codeTable) row() opxtest.Case {
	const blockSize = 16
	shape, packing := o.Dims(35, 40), c.codes.Bits()/c.bits
	blocks := slices.Clone(shape)
	blocks[c.blocked] = 3
	table, zeros := anyCodes(1, c.codes, shape[0], shape[1]/packing), anyCodes(2, c.codes, blocks[0], (blocks[1]+packing-1)/packing)
	// Powers of two keep the results free of rounding.
	scales := o.Tabulate(c.scales, blocks, func(i []int) float64 { return math.Ldexp(1, (i[0]+2*i[1])%5) })
	indices := o.Shaped[int32](o.Dims(2, 2), 34, -1, 16, -20)
	atCode, atZero, atScale, atIndex := c.reader(table), c.reader(zeros), o.Reader(scales), o.Reader(indices)
	in := o.Values(table, indices, scales, zeros)
	if !c.hasZeros {
		in, atZero = in[:3], func(...int) float64 { return 0 }
	}
	if !c.hasZeros && c.codes == tensor.Uint8 {
		atZero = func(...int) float64 { return math.Ldexp(1, c.bits-1) }
	}
	size := shape[c.gathered]
	want := o.Tabulate(c.scales, slices.Replace(shape, c.gathered, c.gathered+1, 2, 2), func(i []int) float64 {
		at := slices.Replace(slices.Clone(i), c.gathered, c.gathered+2, (int(atIndex(i[c.gathered:][:2]...))+size)%size)
		code := atCode(at...)
		at[c.blocked] /= blockSize
		return (code - atZero(at...)) * atScale(at...)
	})
	return opxtest.Case{Op: "com.microsoft.GatherBlockQuantized", Name: fmt.Sprint(c), In: in, Want: o.Values(want),
		Attrs: onnx.Attributes{"bits": c.bits, "block_size": blockSize, "gather_axis": c.gathered, "quantize_axis": c.blocked - 2}}
}

var _ = addFamily(func() (cases []opxtest.Case) {
	for _, c := range []codeTable{
		{tensor.Uint8, tensor.Float32, 4, 0, 1, false},
		{tensor.Uint8, tensor.Float16, 4, 0, 1, true},
		{tensor.Uint8, tensor.Float32, 2, 0, 1, true},
		{tensor.Uint8, tensor.Float32, 8, 0, 1, false},
		{tensor.Int4, tensor.Float32, 4, 0, 1, false},
		{tensor.Uint4, tensor.Float32, 4, 1, 0, true},
		{tensor.Int4, tensor.Float16, 4, 0, 0, true},
		{tensor.Uint4, tensor.Float32, 4, 1, 1, false},
	} {
		cases = append(cases, c.row())
	}
	table, scales := anyCodes(1, tensor.Uint8, 2, 4), o.F32(o.Dims(2, 1), 1, 1)
	refused := func(err string, attrs onnx.Attributes, index int64) opxtest.Case {
		return opxtest.Case{Op: "com.microsoft.GatherBlockQuantized", Name: err, Attrs: attrs, In: o.Values(table, o.I64(index), scales), Err: err}
	}
	return append(cases, refused("must be the last axis", onnx.Attributes{"quantize_axis": 0}, 0), refused("bits", onnx.Attributes{"bits": 3}, 0), refused("out of range", nil, 2))
})
