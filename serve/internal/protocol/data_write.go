package protocol

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// jsonOf returns a tensor's elements as a flat list.
func jsonOf(t *tensor.Tensor) ([]byte, error) {
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		texts, _ := tensor.Data[string](t)
		if i := slices.IndexFunc(texts, isNotUTF8); i >= 0 {
			return nil, errors.Errorf("element %d is not UTF-8, so ask for it with the parameter binary_data", i)
		}
		return json.Marshal(append([]string{}, texts...))
	case dtype == tensor.Bool:
		truths, _ := tensor.Data[bool](t)
		return listOf(truths, strconv.AppendBool), nil
	case dtype == tensor.Uint64:
		integers, _ := tensor.Data[uint64](t)
		return listOf(integers, func(text []byte, n uint64) []byte { return strconv.AppendUint(text, n, 10) }), nil
	case dtype.IsInteger():
		return listOf(t.Int64s(), func(text []byte, n int64) []byte { return strconv.AppendInt(text, n, 10) }), nil
	}
	bits := max(t.DType().Bits(), 32)
	return listOf(t.Float64s(), func(text []byte, x float64) []byte { return appendFloat(text, x, bits) }), nil
}

func isNotUTF8(text string) bool { return !utf8.ValidString(text) }

func listOf[T any](elements []T, appendElement func([]byte, T) []byte) []byte {
	text := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendElement(text, element)
	}
	return append(text, ']')
}

// appendFloat writes what JSON has no number for as the strings of protobuf's JSON, which NumPy reads as floats.
func appendFloat(text []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		// Python would read -0 as an integer.
		return append(text, "-0.0"...)
	}
	shortest := strconv.AppendFloat(text, x, 'g', -1, bits)
	if bits == 32 && !survivesFloat64(shortest[len(text):], float32(x)) {
		return strconv.AppendFloat(text, x, 'g', -1, 64)
	}
	return shortest
}

// survivesFloat64 reports whether digits give x to a client that rounds twice, as Python and JavaScript do.
func survivesFloat64(digits []byte, x float32) bool {
	wide, _ := strconv.ParseFloat(string(digits), 64)
	return float32(wide) == x
}
