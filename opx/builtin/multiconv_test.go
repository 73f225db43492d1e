package builtin_test

import (
	"maps"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	random := func(seed uint64, shape ...int) *tensor.Tensor { return o.Random(seed, tensor.Float32, shape...) }
	a, wa, bias, b, wb := random(1, 1, 4, 6, 6), random(2, 8, 4, 3, 3), random(3, 8), random(4, 2, 6, 9), random(5, 4, 3, 2)
	in := o.Values(a, wa, bias, b, wb, nil)
	want := o.Values(convByDefinition(a, wa, bias, o.Dims(1, 2), o.Dims(1, 1), o.Dims(1, 0, 2, 1)), convByDefinition(b, wb, nil, o.Dims(3), o.Dims(2), o.Dims(0, 1)))
	row := func(name, err string, more onnx.Attributes) opxtest.Case {
		attrs := onnx.Attributes{"numConvs": 2, "strides": []int{1, 2, 3}, "dilations": []int{1, 1, 2}, "pads": []int{1, 0, 2, 1, 0, 1}}
		maps.Copy(attrs, more)
		return opxtest.Case{Op: "ai.graphcore.MultiConv", Name: name, Attrs: attrs, In: in, Want: want, Err: err}
	}
	return []opxtest.Case{
		row("cheapest", "", nil),
		row("serial", "", onnx.Attributes{"planType": "serial", "__enable_conv_dithering": []int{0, 1}, "__available_memory": []float32{0, 0.3}}),
		row("parallel", "", onnx.Attributes{"planType": "parallel", "perConvReservedTiles": 2, "cycleBackOff": 0.5, "__partials_type": []string{"float", "half"}}),
		row("wrong count", "numConvs is 3", onnx.Attributes{"numConvs": 3}),
		row("too few strides", "strides is [1 2], but must have 3 values", onnx.Attributes{"strides": []int{1, 2}}),
		row("too few options", "has 1 values for 2 convolutions", onnx.Attributes{"__available_memory": []float32{0.5}}),
		row("input dilation", "\"inDilations\" is not supported", onnx.Attributes{"inDilations": []int{2, 2, 2}}),
	}
})
