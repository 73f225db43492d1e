package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	x, targets := floats(1, 2, 4, 3), o.Shaped[int32](o.Dims(2, 3), 0, 3, 3, 1, 2, 0)
	for _, op := range []string{"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"} {
		for _, reduction := range []string{"none", "sum", "mean"} {
			cases = append(cases,
				gradientCase(op, reduction+" plain", onnx.Attributes{"reduction": reduction}, x, targets),
				gradientCase(op, reduction+" weighted", onnx.Attributes{"reduction": reduction, "ignore_index": 1}, x, targets, vector(0.5, 1, 2, 3)))
		}
	}
	return cases
})
