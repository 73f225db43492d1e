package builtin_test

import (
	"math"
	"strconv"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// outputTooLarge is part of the refusal of billions of elements. Where int has 32 bits, no shape can have so many.
func outputTooLarge() string {
	if strconv.IntSize == 32 {
		return "too many elements"
	}
	return "but the limit is"
}

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	words, texts := tensor.Vector("b", "z", "a"), func(s ...string) *tensor.Tensor { return tensor.Vector(s...) }
	categories := attrs{"cats_strings": []string{"a", "b"}, "cats_int64s": []int64{5, 1 << 60}}
	floats := tensor.Map{Keys: o.I64(3, 0), Values: tensor.Vector[float32](1.5, -2)}
	numerals := tensor.Map{Keys: o.I64(3, 0), Values: texts("15", "-2")}
	return []opxtest.Case{
		mlCase("CategoryMapper", "to integers", categories, words, o.I64(1<<60, -1, 5)),
		mlCase("CategoryMapper", "to strings", categories, o.I64(5, 1<<60+1, 1<<60), texts("a", "_Unused", "b")),
		mlRefusal("CategoryMapper", attrs{"cats_strings": []string{"a"}}, words, "1 keys but 0 values"),
		mlCase("LabelEncoder", "classes to integers", attrs{"classes_strings": []string{"a", "b"}, "default_int64": 9}, words, o.I64(1, 9, 0)),
		mlCase("LabelEncoder", "classes to strings", attrs{"classes_strings": []string{"a", "b"}, "default_string": "?"}, o.I64(1, -1), texts("b", "?")),
		mlCase("LabelEncoder", "NaN and a repeated key", attrs{"keys_floats": []float64{1, math.NaN(), 1, 0}, "values_floats": []float32{2, 3, 4, 5}, "default_float": 9.0},
			o.F32(o.Dims(2, 2), -math.NaN(), 1, 1.5, math.Copysign(0, -1)), o.F32(o.Dims(2, 2), 3, 4, 9, 5)),
		mlCase("LabelEncoder", "tensors", attrs{"keys_tensor": texts("a", "b"), "values_tensor": tensor.Vector[int16](7, 8), "default_tensor": tensor.Vector[int16](42)},
			words, tensor.Vector[int16](8, 42, 7)),
		mlRefusal("LabelEncoder", attrs{"keys_int64s": []int{1}, "values_int64s": []int{2}}, words, "has type string"),
		mlRefusal("LabelEncoder", attrs{"keys_int64s": []int{1}, "keys_strings": []string{"a"}, "values_int64s": []int{2}}, words, "only one of"),
		mlCase("OneHotEncoder", "strings", attrs{"cats_strings": []string{"a", "b"}}, words, o.F32(o.Dims(3, 2), 0, 1, 0, 0, 1, 0)),
		mlCase("OneHotEncoder", "floats", attrs{"cats_int64s": []int{4, 0}}, o.F32(o.Dims(3, 1), 4.7, math.NaN(), -0.5), o.F32(o.Dims(3, 1, 2), 1, 0, 0, 0, 0, 1)),
		mlCase("OneHotEncoder", "the least int64", attrs{"cats_int64s": []int64{math.MinInt64}}, vector(math.NaN(), 1e30, math.MinInt64), scoreColumn(0, 0, 1)),
		mlRefusal("OneHotEncoder", attrs{"cats_strings": []string{"a", "b"}, "zeros": 0}, words, "element 1 of the input is in no category"),
		mlCase("DictVectorizer", "", attrs{"string_vocabulary": []string{"a", "c", "b"}}, tensor.Map{Keys: words, Values: o.I64(4, 5, 6)}, o.Shaped[int64](o.Dims(1, 3), 6, 0, 4)),
		mlCase("DictVectorizer", "strings", attrs{"int64_vocabulary": []int{0, 1}}, numerals, o.Shaped(o.Dims(1, 2), "-2", "")),
		mlCase("DictVectorizer", "a repeated key", attrs{"int64_vocabulary": []int{3, 1, 3}}, floats, o.F32(o.Dims(1, 3), 1.5, 0, 1.5)),
		mlRefusal("DictVectorizer", attrs{"string_vocabulary": []string{"a"}}, floats, "keys of type string"),
		mlCase("CastMap", "dense", nil, floats, o.F32(o.Dims(1, 2), -2, 1.5)),
		mlCase("CastMap", "sparse", attrs{"map_form": "SPARSE", "max_map": 5, "cast_to": "TO_INT64"}, floats, o.Shaped[int64](o.Dims(1, 5), -2, 0, 0, 1, 0)),
		mlCase("CastMap", "to strings", attrs{"cast_to": "TO_STRING"}, floats, o.Shaped(o.Dims(1, 2), "-2", "1.5")),
		mlCase("CastMap", "strings to floats", nil, numerals, o.F32(o.Dims(1, 2), -2, 15)),
		mlCase("CastMap", "strings to integers", attrs{"cast_to": "TO_INT64"}, numerals, o.Shaped[int64](o.Dims(1, 2), -2, 15)),
		mlRefusal("CastMap", attrs{"map_form": "SPARSE", "max_map": 3}, floats, "max_map is 3"),
		mlRefusal("CastMap", attrs{"map_form": "SPARSE", "max_map": int64(1 << 40)}, floats, outputTooLarge()),
		mlRefusal("CastMap", nil, words, "must be a map"),
		mlCase("ZipMap", "", attrs{"classlabels_strings": []string{"a", "b"}}, o.F32(o.Dims(2, 2), 1, 2, 3, 4), tensor.Sequence{
			tensor.Map{Keys: texts("a", "b"), Values: tensor.Vector[float32](1, 2)}, tensor.Map{Keys: texts("a", "b"), Values: tensor.Vector[float32](3, 4)}}),
		mlCase("ZipMap", "one row", attrs{"classlabels_int64s": []int{3, 0}}, floats.Values, tensor.Sequence{floats}),
		mlRefusal("ZipMap", attrs{"classlabels_int64s": []int{3}}, floats.Values, "2 columns"),
	}
})
