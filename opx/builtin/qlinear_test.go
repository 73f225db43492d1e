package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	u8, i8 := tensor.Vector[uint8], tensor.Vector[int8]
	scale, zero := tensor.Scalar[float32], tensor.Scalar[uint8]
	row, two := oneOutputCase, o.Dims(2, 2)
	return []opxtest.Case{
		row("com.microsoft.QLinearAdd", "", nil, u8(6, 255), u8(3, 255), scale(2), zero(1), u8(2), scale(0.5), nil, scale(1), zero(1)),
		row("com.microsoft.QLinearMul", "", nil, i8(-6, 127), i8(-1, 100), scale(2), nil, i8(3), scale(1), nil, scale(1)),
		row("com.microsoft.QLinearSigmoid", "", nil, u8(0, 128, 187), u8(0, 100, 101), scale(1), zero(100), scale(1.0/256), zero(0)),
		row("com.microsoft.QLinearLeakyRelu", "", onnx.Attributes{"alpha": 0.25}, i8(-2, 8), i8(-8, 8), scale(1), nil, scale(1)),
		row("com.microsoft.QLinearWhere", "", nil, u8(4, 1), tensor.Vector(true, false), u8(3, 3), scale(2), zero(1), u8(1), scale(1), zero(0), scale(1), zero(0)),
		row("com.microsoft.QLinearConcat", "", onnx.Attributes{"axis": 0}, u8(5, 3, 2), scale(1), zero(1), u8(2, 1), scale(2), zero(0), u8(8), scale(1), zero(7)),
		row("com.microsoft.QLinearSoftmax", "", onnx.Attributes{"opset": 13, "axis": 0},
			o.Shaped[uint8](two, 128, 128, 128, 128), o.Shaped[uint8](two, 5, 9, 5, 9), scale(1), zero(0), scale(1.0/256), zero(0)),
		row("com.microsoft.QLinearSoftmax", "flattening", onnx.Attributes{"opset": 11, "axis": 0},
			o.Shaped[uint8](two, 64, 64, 64, 64), o.Shaped[uint8](two, 5, 5, 5, 5), scale(1), zero(0), scale(1.0/256), zero(0)),
		row("com.microsoft.QLinearAveragePool", "", onnx.Attributes{"kernel_shape": []int{2}},
			o.Shaped[uint8](o.Dims(1, 1, 2), 2, 6), o.Shaped[uint8](o.Dims(1, 1, 3), 1, 3, 5), scale(2), zero(1), scale(1), zero(0)),
		row("com.microsoft.QLinearGlobalAveragePool", "channels last", onnx.Attributes{"channels_last": 1},
			o.Shaped[uint8](o.Dims(1, 1, 2), 2, 15), o.Shaped[uint8](o.Dims(1, 2, 2), 1, 10, 3, 20), scale(1), zero(0), scale(1), zero(0)),
	}
})
