package builtin_test

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	for _, shapes := range [][2][]int{{{4}, {2, 4, 3}}, {{2, 3, 4}, {4}}, {{2, 3, 4}, {1, 1, 4, 5}}, {{1, 3, 4}, {2, 3, 4, 5}}, {{3, 1}, {1, 1}}} {
		cases = append(cases, gradientCase("MatMul", fmt.Sprint(shapes), nil, floats(1, shapes[0]...), floats(2, shapes[1]...)))
	}
	for turned := range 4 {
		left, right := []int{3, 4}, []int{4, 5}
		attrs := onnx.Attributes{"transA": turned % 2, "transB": turned / 2, "alpha": 1.5, "beta": -0.25}
		if turned%2 == 1 {
			slices.Reverse(left)
		}
		if turned/2 == 1 {
			slices.Reverse(right)
		}
		cases = append(cases, gradientCase("Gemm", fmt.Sprint(left, right), attrs, floats(1, left...), floats(2, right...), floats(3, 5)))
	}
	return cases
})
