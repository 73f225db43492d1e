package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	deep, grid := o.Ramp(tensor.Float32, 2, 12, 3, 5), o.Ramp(tensor.Float32, 3, 2)
	at := o.Reader(deep)
	wide := o.Tabulate(tensor.Float32, o.Dims(2, 3, 6, 10), func(i []int) float64 { return at(i[0], (i[2]%2*2+i[3]%2)*3+i[1], i[2]/2, i[3]/2) })
	wideCRD := o.Tabulate(tensor.Float32, o.Dims(2, 3, 6, 10), func(i []int) float64 { return at(i[0], i[1]*4+i[2]%2*2+i[3]%2, i[2]/2, i[3]/2) })
	blocks, to := onnx.Attributes{"blocksize": 2}, func(dtype tensor.DType) onnx.Attributes { return onnx.Attributes{"to": int(dtype)} }
	return []opxtest.Case{
		{Op: "Tile", In: o.Values(grid, o.I64(2, 3)), Want: o.Values(o.Tabulate(tensor.Float32, o.Dims(6, 6), func(i []int) float64 { return float64(i[0]%3*2 + i[1]%2) }))},
		{Op: "Tile", Name: "sizes", In: o.Values(o.I64(4, 5), o.I64(2)), Want: o.Values(o.I64(4, 5, 4, 5))},
		{Op: "Tile", Name: "no repeats", In: o.Values(grid, o.I64(0, 1)), Want: o.Values(o.F32(o.Dims(0, 2)))},
		{Op: "Tile", Name: "too few repeats", In: o.Values(grid, o.I64(2)), Err: "repeats has 1 elements"},
		{Op: "Tile", Name: "overflow", In: o.Values(o.I64(1, 2, 3, 4), o.I64(1<<62+1)), Err: "is too large"},
		{Op: "DepthToSpace", Attrs: blocks, In: o.Values(deep), Want: o.Values(wide)},
		{Op: "DepthToSpace", Name: "CRD", Attrs: onnx.Attributes{"blocksize": 2, "mode": "CRD"}, In: o.Values(deep), Want: o.Values(wideCRD)},
		{Op: "SpaceToDepth", Attrs: blocks, In: o.Values(wide), Want: o.Values(deep)},
		{Op: "SpaceToDepth", Name: "odd size", Attrs: blocks, In: o.Values(deep), Err: "must be a multiple of 2"},
		{Op: "ReverseSequence", In: o.Values(grid, o.I64(3, 0)), Want: o.Values(o.F32(o.Dims(3, 2), 4, 1, 2, 3, 0, 5))},
		{Op: "ReverseSequence", Name: "batch first", Attrs: onnx.Attributes{"batch_axis": 0, "time_axis": 1},
			In: o.Values(o.Ramp(tensor.Int8, 1, 3, 2), o.I64(2)), Want: o.Values(o.Shaped[int8](o.Dims(1, 3, 2), 2, 3, 0, 1, 4, 5))},
		{Op: "ReverseSequence", Name: "too long", In: o.Values(grid, o.I64(1, 4)), Err: "sequence length 4 is out of range for 3 steps"},
		{Op: "BitCast", Attrs: to(tensor.Int32), In: o.Values(o.F32(o.Dims(2), 1, -2)), Want: o.Values(tensor.Vector[int32](0x3f800000, -0x40000000))},
		{Op: "BitCast", Name: "to signed nibbles", Attrs: to(tensor.Int4), In: o.Values(o.Of(tensor.Uint4, o.Dims(3), 7, 8, 15)), Want: o.Values(o.Of(tensor.Int4, o.Dims(3), 7, -8, -1))},
		{Op: "BitCast", Name: "from signed pairs", Attrs: to(tensor.Uint2), In: o.Values(o.Of(tensor.Int2, o.Dims(2), 1, -2)), Want: o.Values(o.Of(tensor.Uint2, o.Dims(2), 1, 2))},
		{Op: "BitCast", Name: "another width", Attrs: to(tensor.Int64), In: o.Values(grid), Err: "one width"},
	}
})
