package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const op = microsoftDomain + "MurmurHash3"
	row, i32, u32 := oneOutputCase, tensor.Vector[int32], tensor.Vector[uint32]
	unsigned, signed := onnx.Attributes{"seed": int64(1<<32 - 5)}, onnx.Attributes{"seed": -5, "positive": 0}
	return []opxtest.Case{
		row(op, "strings", nil, o.Shaped[uint32](o.Dims(2, 3), 0, 1009084850, 269551495, 3017643002, 1139631978, 1692606858),
			o.Shaped(o.Dims(2, 3), "", "a", "é", "abc", "abcd", "thé vert!")),
		row(op, "int32", signed, i32(-1298121298, 1637975429), i32(3, -2)),
		row(op, "uint32", unsigned, u32(2996845998), u32(3)),
		row(op, "int64", signed, i32(1161894155, 1116564005), o.I64(3, -2)),
		row(op, "uint64", unsigned, tensor.Scalar[uint32](1161894155), tensor.Scalar[uint64](3)),
		row(op, "float32", signed, i32(-1574092722, 1645694171), vector(3, -2)),
		row(op, "float64", signed, i32(126288079, 867345358), tensor.Vector(3.0, -2)),
		row(op, "empty", nil, u32(), tensor.Vector[string]()),
		{Op: op, Name: "bytes", In: o.Values(tensor.Vector[uint8](1)), Err: "uint8"},
	}
})
