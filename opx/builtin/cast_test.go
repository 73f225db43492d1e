package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const big = 1<<53 + 1
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	f32, i32, u8, texts := tensor.Vector[float32], tensor.Vector[int32], tensor.Vector[uint8], tensor.Vector[string]
	row := oneOutputCase
	to := func(dtype tensor.DType) onnx.Attributes { return onnx.Attributes{"to": int(dtype)} }
	return []opxtest.Case{
		row("Cast", "wraps", to(tensor.Int8), tensor.Vector[int8](-56, 1), o.I64(200, big)),
		row("Cast", "to itself", to(tensor.Int32), i32(1, 2), i32(1, 2)),
		row("Cast", "saturates", to(tensor.Float8E4M3FN), o.Of(tensor.Float8E4M3FN, o.Dims(2), 448, -1), f32(inf, -1)),
		row("Cast", "from strings", to(tensor.Float32), f32(1e-5, inf, -inf, nan), texts("1E-5", "+inf", "-INF", "NaN")),
		row("Cast", "strings to integers", to(tensor.Int64), o.I64(big, -3, 100), texts("9007199254740993", "-3", "100.5")),
		row("Cast", "fractions and exponents to integers", to(tensor.Int64), o.I64(big, -big, 0, 0), texts("9007199254740993.7", "-9.007199254740993e15", "0.99999999999999999999", "1e-99999999")),
		row("Cast", "strings to uint64", to(tensor.Uint64), tensor.Vector[uint64](math.MaxUint64, 18e18+1), texts("+18446744073709551615", "1.8000000000000000001e19")),
		{Op: "Cast", Name: "a string beyond int64", Attrs: to(tensor.Int64), In: o.Values(texts("9223372036854775808")), Err: "out of the range of int64"},
		{Op: "Cast", Name: "NaN to an integer", Attrs: to(tensor.Int32), In: o.Values(texts("NaN")), Err: "out of the range of int32"},
		row("Cast", "int64 rounds once", to(tensor.BFloat16), o.Of(tensor.BFloat16, o.Dims(3), 1<<60+1<<53, -1<<60, math.MinInt64), o.I64(1<<60+1<<52+1, -1<<60-1<<52, math.MinInt64)),
		row("Cast", "uint64 rounds up to a power of two", to(tensor.Float8E8M0), o.Of(tensor.Float8E8M0, o.Dims(2), 1<<63, 1<<64), tensor.Vector[uint64](1<<63, 1<<63+1)),
		row("Cast", "to strings", to(tensor.String), texts("0.1", "-INF", "NaN", "100"), f32(0.1, -inf, nan, 100)),
		row("Cast", "uint64 to strings", to(tensor.String), texts("18446744073709551615"), tensor.Vector[uint64](math.MaxUint64)),
		{Op: "Cast", Name: "from words", Attrs: to(tensor.Float32), In: o.Values(texts("one")), Err: `"one" is not a number`},
		row("CastLike", "", nil, i32(-1, 2), f32(-1.9, 2.9), i32(0)),
		row("CastLike", "from strings", nil, u8(7), texts("7"), u8(0)),
	}
})
