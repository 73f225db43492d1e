package builtin_test

import (
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	nan, square := math.NaN(), o.Dims(2, 2)
	x := o.F32(o.Dims(3, 2), -3, 4, 0, 0, 1, 2)
	const extractor, vectorizer = "ai.onnx.ml.ArrayFeatureExtractor", "ai.onnx.ml.FeatureVectorizer"
	return []opxtest.Case{
		{Op: extractor, In: o.Values(x, o.I64(1, 1, 0)), Want: o.Values(o.F32(o.Dims(3, 3), 4, 4, -3, 0, 0, 0, 2, 2, 1))},
		{Op: extractor, Name: "strings", In: o.Values(tensor.Vector("a", "b"), o.Shaped[int64](o.Dims(3, 1), 1, 0, 1)),
			Want: o.Values(o.Shaped(o.Dims(1, 3), "b", "a", "b"))},
		{Op: extractor, Name: "scalar index", In: o.Values(x, tensor.Scalar[int64](1)), Want: o.Values(o.F32(o.Dims(3, 1), 4, 0, 2))},
		oneOutputCase(extractor, "large integers", nil, o.Shaped[int64](o.Dims(1, 1), 1<<60+1), o.I64(0, 1<<60+1), o.I64(1)),
		{Op: extractor, Name: "bad index", In: o.Values(x, o.I64(2)), Err: "out of range"},
		{Op: vectorizer, Name: "cuts and pads", Attrs: attrs{"inputdimensions": []int{1, 3}}, In: o.Values(o.I64(7, 8), o.Shaped[int64](o.Dims(1, 2), 1, 2)),
			Want: o.Values(o.F32(o.Dims(1, 4), 7, 1, 2, 0))},
		{Op: vectorizer, In: o.Values(x, o.F32(o.Dims(3, 1), 7, 8, 9)), Want: o.Values(o.F32(o.Dims(3, 3), -3, 4, 7, 0, 0, 8, 1, 2, 9))},
		{Op: vectorizer, Name: "rows differ", In: o.Values(x, o.F32(o.Dims(1), 1)), Err: "rows"},

		mlCase("Binarizer", "", attrs{"threshold": 1.0}, x, o.F32(o.Dims(3, 2), 0, 1, 0, 0, 0, 1)),
		mlCase("Binarizer", "integers", attrs{"threshold": -0.5}, o.I64(-1, 0, 5), o.I64(0, 1, 1)),
		mlCase("Binarizer", "large integers", attrs{"threshold": float32(1 << 60)}, o.I64(1<<60, 1<<60+1), o.I64(0, 1)),
		mlCase("Binarizer", "a threshold beyond int64", attrs{"threshold": float32(1 << 63)}, o.I64(math.MaxInt64), o.I64(0)),
		mlCase("Imputer", "large integers", attrs{"imputed_value_int64s": []int64{1<<60 + 3}, "replaced_value_int64": int64(1<<60 + 1)},
			o.I64(1<<60, 1<<60+1), o.I64(1<<60, 1<<60+3)),
		mlCase("Imputer", "NaN", attrs{"imputed_value_floats": []float32{7, 8}, "replaced_value_float": nan},
			o.F32(square, nan, 0, 1, nan), o.F32(square, 7, 0, 1, 8)),
		mlCase("Imputer", "zero", attrs{"imputed_value_floats": []float32{7}}, o.Of(tensor.Float64, square, nan, 0, 1, 0), o.Of(tensor.Float64, square, nan, 7, 1, 7)),
		mlCase("Imputer", "integers", attrs{"imputed_value_int64s": []int{9}, "replaced_value_int64": -1}, tensor.Vector[int32](-1, 2), tensor.Vector[int32](9, 2)),
		mlRefusal("Imputer", attrs{"imputed_value_floats": []float32{1, 2, 3}}, x, "3 imputed values"),
		mlRefusal("Imputer", attrs{"imputed_value_int64s": []int{1}}, x, "do not fit"),
		mlCase("Normalizer", "MAX", nil, x, o.F32(o.Dims(3, 2), -0.75, 1, 0, 0, 0.5, 1)),
		mlCase("Normalizer", "L1", attrs{"norm": "L1"}, x, o.F32(o.Dims(3, 2), -3.0/7, 4.0/7, 0, 0, 1.0/3, 2.0/3)),
		mlCase("Normalizer", "L2", attrs{"norm": "L2"}, o.I64(-3, 4), o.F32(o.Dims(2), -0.6, 0.8)),
		mlCase("Scaler", "", attrs{"offset": []float32{1, 2}, "scale": []float32{2, -1}}, x, o.F32(o.Dims(3, 2), -8, -2, -2, 2, 0, 0)),
		mlCase("Scaler", "one for all", attrs{"offset": []float32{1 << 30}, "scale": []float32{0.5}}, o.I64(1<<30+1, 1<<30+4), o.F32(o.Dims(2), 0.5, 2)),
		mlCase("Scaler", "large integers", attrs{"offset": []float32{-1 << 60}, "scale": []float32{2}}, o.I64(-1<<60+1, -1<<60-3), vector(2, -6)),
		mlRefusal("Scaler", attrs{"offset": []float32{1, 2, 3}}, x, "3 offsets"),
	}
})
