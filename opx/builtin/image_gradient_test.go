package builtin_test

import (
	"fmt"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addGradientFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	cases := []opxtest.Case{
		gradientCase("Conv", "grouped line", attrs{"group": 2, "strides": []int{3}, "dilations": []int{2}, "pads": []int{3, 1}}, floats(1, 2, 4, 11), floats(2, 6, 2, 3), floats(3, 6)),
		gradientCase("Conv", "depthwise", attrs{"group": 3, "strides": []int{2, 2}, "auto_pad": "SAME_LOWER"}, floats(1, 2, 3, 6, 5), floats(2, 3, 1, 3, 3)),
		gradientCase("Conv", "unread pixels", attrs{"strides": []int{3, 2}}, floats(1, 1, 2, 6, 4), floats(2, 3, 2, 1, 1)),
		gradientCase("Conv", "volume", attrs{"strides": []int{1, 2, 1}, "auto_pad": "SAME_UPPER"}, floats(1, 1, 2, 3, 4, 3), floats(2, 2, 2, 2, 3, 2), floats(3, 2)),
		gradientCase("ConvTranspose", "padded output", attrs{"group": 2, "strides": []int{2, 3}, "pads": []int{1, 0, 0, 1}, "output_padding": []int{1, 2}},
			floats(1, 2, 4, 3, 2), floats(2, 4, 2, 3, 2), floats(3, 4)),
		gradientCase("ConvTranspose", "beyond the windows", attrs{"strides": []int{2}, "dilations": []int{2}, "output_shape": []int{14}}, floats(1, 2, 2, 3), floats(2, 2, 3, 3)),
		gradientCase("LRN", "even size", attrs{"size": 4, "alpha": 2.0}, floats(1, 2, 6, 3)),
	}
	for _, op := range []string{"MaxPool", "AveragePool", "LpPool"} {
		for i, window := range []attrs{
			{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}},
			{"kernel_shape": []int{2, 3}, "strides": []int{3, 2}, "dilations": []int{2, 1}, "ceil_mode": 1},
			{"kernel_shape": []int{6, 6}},
		} {
			cases = append(cases, gradientCase(op, fmt.Sprint("window ", i), window, floats(4, 1, 9, 6, 6)))
		}
	}
	for _, mode := range []string{"nearest", "linear", "cubic"} {
		cases = append(cases,
			gradientCase("Resize", mode+" both ways", attrs{"mode": mode}, floats(5, 1, 2, 7, 3), nil, nil, o.I64(1, 2, 3, 8)),
			gradientCase("Resize", mode+" reversed crop", attrs{"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize"},
				floats(5, 2, 9), tensor.Vector[float32](0, 1.2, 1, 0.1), nil, o.I64(2, 12)))
	}
	return cases
})
