package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	for _, name := range []string{"Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"} {
		op, x, flat := "Reduce"+name, floats(1, 2, 3, 4), onnx.Attributes{"keepdims": 0}
		if name == "LogSum" {
			x = o.Tabulate(tensor.Float32, x.Shape(), func(i []int) float64 { return float64(1 + i[0] + i[1]*i[2]) })
		}
		cases = append(cases,
			gradientCase(op, "outer axes", flat, x, o.I64(-1, 0)),
			gradientCase(op, "every axis", flat, x),
			gradientCase(op, "no axis", onnx.Attributes{"keepdims": 0, "noop_with_empty_axes": 1}, x, o.I64()),
			gradientCase(op, "kept, in float16", nil, o.Of(tensor.Float16, x.Shape(), x.Float64s()...), o.I64(1)),
		)
	}
	return cases
})
