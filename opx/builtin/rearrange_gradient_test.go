package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addGradientFamily(func() []opxtest.Case {
	row, x, middle := gradientCase, floats(1, 3, 7, 4), onnx.Attributes{"axis": -2}
	cases := []opxtest.Case{
		row("Transpose", "a cycle", onnx.Attributes{"perm": []int{1, 2, 0}}, x),
		row("Expand", "both ways", nil, floats(1, 3, 1, 4), o.I64(2, 1, 5, 1)),
		row("Concat", "with an empty vector", middle, x, floats(2, 0), floats(3, 3, 2, 4)),
		{Op: "Split", Name: "an omitted part", Attrs: middle, In: o.Values(x, o.I64(2, 1, 4)), Want: o.Values(x, nil, x)},
		row("Slice", "steps both ways", nil, x, o.I64(-1, 1, 3), o.I64(-9, 7, 0), o.I64(0, 1, -1), o.I64(-2, 3, -1)),
		row("Gather", "repeated indices", middle, x, o.Shaped[int64](o.Dims(2, 3), 6, -1, 0, 2, 2, 6)),
		row("Gather", "a table over several tiles", nil, floats(1, 300, 70), o.Random(2, tensor.Int64, 9, 11)),
		row("GatherND", "batch of floats", onnx.Attributes{"batch_dims": 1}, x, o.Shaped[int64](o.Dims(3, 2, 1), 1, 1, 0, -1, 6, 2)),
		row("Tile", "three axes", nil, floats(1, 2, 1, 3), o.I64(2, 3, 1)),
		row("DepthToSpace", "channels first", onnx.Attributes{"blocksize": 2, "mode": "CRD"}, floats(1, 2, 12, 2, 3)),
		row("DepthToSpace", "channels last", onnx.Attributes{"blocksize": 2}, floats(1, 2, 12, 2, 3)),
		row("CenterCropPad", "odd amounts", nil, x, o.I64(6, 4, 3)),
		row("Trilu", "lower", onnx.Attributes{"upper": 0}, x, tensor.Scalar[int64](-1)),
		row("ReverseSequence", "floats", nil, floats(1, 4, 3, 2), o.I64(4, 1, 3)),
		row("TopK", "values alone", middle, x, o.I64(3)),
		row("Compress", "floats", onnx.Attributes{"axis": 0}, x, tensor.Vector(true, false, true)),
		row("EyeLike", "floats", nil, floats(1, 2, 3)),
		row("Dropout", "seeded", onnx.Attributes{"seed": 3}, x, tensor.Scalar[float32](0.3), tensor.Scalar(true)),
		row("Dropout", "default ratio", onnx.Attributes{"seed": 3}, x, nil, tensor.Scalar(true)),
		row("Dropout", "turned off", nil, x, tensor.Scalar[float32](0.3), tensor.Scalar(false)),
		row("RandomNormalLike", "seeded", onnx.Attributes{"seed": 3.0, "dtype": int(tensor.Float32)}, x),
		row("RandomUniformLike", "seeded", onnx.Attributes{"seed": 3.0, "dtype": int(tensor.Float32)}, x),
	}
	for _, mode := range []string{"constant", "edge", "reflect", "wrap"} {
		attrs := onnx.Attributes{"mode": mode}
		cases = append(cases,
			row("Pad", mode+" with a crop", attrs, x, o.I64(0, 2, -1, 0, -3, 2), tensor.Scalar[float32](2)),
			row("Pad", mode+" wider than the axis", attrs, x, o.I64(9, 1, 5, 4), nil, o.I64(-1, 0)))
	}
	for flags := range 4 {
		attrs := onnx.Attributes{"exclusive": flags % 2, "reverse": flags / 2}
		cases = append(cases, row("CumSum", fmt.Sprint(attrs), attrs, x, tensor.Scalar[int64](1)), row("CumProd", fmt.Sprint(attrs), attrs, x, tensor.Scalar[int64](-1)))
	}
	for _, reduction := range []string{"none", "add", "mul", "max", "min"} {
		cases = append(cases,
			row("ScatterND", reduction+" twice", onnx.Attributes{"reduction": reduction}, x, o.Shaped[int64](o.Dims(3, 2), 1, 2, 0, -1, 1, 2), floats(2, 3, 4)),
			row("ScatterElements", reduction+" often", amended(middle, onnx.Attributes{"reduction": reduction}), x, o.Tabulate(tensor.Int64, o.Dims(2, 5, 4), func(i []int) float64 { return float64(i[1] * i[2] % 7) }), floats(2, 2, 5, 4)))
	}
	return cases
})
