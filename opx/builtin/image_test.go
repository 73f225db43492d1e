package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	file := func(data string) []tensor.Value { return o.Values(tensor.Vector([]byte(data)...)) }
	decoded := func(format string, pixels ...byte) opxtest.Case {
		return opxtest.Case{Op: "ImageDecoder", Name: format, Attrs: onnx.Attributes{"pixel_format": format}, In: file("P3 2 1 255 255 0 0 10 20 30"),
			Want: o.Values(o.Shaped(o.Dims(1, 2, len(pixels)/2), pixels...))}
	}
	return []opxtest.Case{
		decoded("RGB", 255, 0, 0, 10, 20, 30), decoded("BGR", 0, 0, 255, 30, 20, 10), decoded("Grayscale", 76, 18),
		{Op: "ImageDecoder", Name: "corrupt", In: file("\x89PNG and no more"), Want: o.Values(o.Shaped[byte](o.Dims(0, 0, 3)))},
		{Op: "ImageDecoder", Name: "JPEG 2000", In: file("\xff\x4f\xff\x51"), Err: "JPEG 2000"},
	}
})
