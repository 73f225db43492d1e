package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	const op = microsoftDomain + "CDist"
	row, euclidean := oneOutputCase, onnx.Attributes{"metric": "euclidean"}
	random := func(name string, dtype tensor.DType, rows, others, depth int) opxtest.Case {
		a, b := o.Random(1, dtype, rows, depth), o.Random(2, dtype, others, depth)
		aAt, bAt := o.Reader(a), o.Reader(b)
		want := o.Tabulate(dtype, o.Dims(rows, others), func(i []int) float64 {
			return sumOver(depth, func(k int) float64 { return math.Pow(aAt(i[0], k)-bAt(i[1], k), 2) })
		})
		return row(op, name, nil, want, a, b)
	}
	return []opxtest.Case{
		random("float32", tensor.Float32, 13, 29, 7),
		random("wide float32", tensor.Float32, 3, 40, 519),
		random("float64", tensor.Float64, 5, 3, 261),
		random("rows that take several steps", tensor.Float32, 2, 3, 30000),
		random("no rows", tensor.Float32, 0, 3, 2),
		random("no columns", tensor.Float32, 2, 3, 0),
		row(op, "near points far from the origin", euclidean, o.F32(o.Dims(1, 2), 5, 0), o.F32(o.Dims(1, 2), 1e7, 1e7), o.F32(o.Dims(2, 2), 1e7+3, 1e7-4, 1e7, 1e7)),
		{Op: op, Name: "other metric", Attrs: onnx.Attributes{"metric": "cosine"}, In: o.Values(ramp(1, 2), ramp(1, 2)), Err: `"metric" is "cosine"`},
		{Op: op, Name: "columns differ", In: o.Values(ramp(1, 2), ramp(1, 3)), Err: "equally many columns"},
	}
})
