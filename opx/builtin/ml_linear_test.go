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
	x, ln3 := o.F32(o.Dims(2, 2), 1, 0, 0, 2), math.Log(3)
	three := attrs{"coefficients": []float64{ln3, 0, 0, 0, 0, ln3}, "classlabels_strings": []string{"a", "b", "c"}}
	labels, wide := tensor.Vector("a", "c"), o.Dims(2, 3)
	binary := attrs{"coefficients": []float64{ln3, -ln3}, "intercepts": []float32{0}, "classlabels_ints": []int{5, 7}, "post_transform": "LOGISTIC"}
	line := attrs{"coefficients": []float32{1, 2, 3, 4}, "intercepts": []float32{10, 20}, "targets": 2}
	return []opxtest.Case{
		mlCase("LinearRegressor", "", line, x, o.F32(o.Dims(2, 2), 11, 23, 14, 28)),
		mlCase("LinearRegressor", "one row of integers", line, o.I64(1, 1), o.F32(o.Dims(1, 2), 13, 27)),
		mlCase("LinearRegressor", "no rows", line, o.F32(o.Dims(0, 2)), o.F32(o.Dims(0, 2))),
		mlCase("LinearRegressor", "probit", attrs{"coefficients": []float32{1}, "post_transform": "PROBIT"}, scoreColumn(0.5, 0.975), scoreColumn(0, 1.959964)),
		mlRefusal("LinearRegressor", line, o.I64(1, 2, 3), "3 features"),
		mlRefusal("LinearRegressor", amended(line, attrs{"targets": 3}), x, "do not make 3 rows"),
		mlCase("LinearClassifier", "", three, x, labels, o.F32(wide, ln3, 0, 0, 0, 0, 2*ln3)),
		mlCase("LinearClassifier", "labels alone", three, x, labels),
		mlCase("LinearClassifier", "softmax", amended(three, attrs{"post_transform": "SOFTMAX"}), x, labels, o.F32(wide, 0.6, 0.2, 0.2, 1.0/11, 1.0/11, 9.0/11)),
		mlCase("LinearClassifier", "softmax of nonzeros", amended(three, attrs{"post_transform": "SOFTMAX_ZERO"}),
			o.F32(o.Dims(1, 2), 1, 2), tensor.Vector("c"), o.F32(o.Dims(1, 3), 0.25, 0, 0.75)),
		mlCase("LinearClassifier", "one score for two classes", binary, x, o.I64(7, 5), o.F32(o.Dims(2, 2), 0.25, 0.75, 0.9, 0.1)),
	}
})

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	x := o.F32(o.Dims(2, 2), 1, 0, 0, 2)
	machine := func(kernel string) attrs {
		return attrs{"kernel_type": kernel, "kernel_params": []float32{0.5, -1, 3}, "n_supports": 2,
			"support_vectors": []float32{1, 0, 2, 2}, "coefficients": []float32{2, -1}, "rho": []float32{0.5}}
	}
	// The margins of the pairs are 2-x, 1-2x and -3x-1.
	three := attrs{"classlabels_strings": []string{"a", "b", "c"}, "vectors_per_class": []int{2, 0, 1}, "support_vectors": []float32{-1, 1, 3},
		"coefficients": []float32{2, 1, -1, 1, 2, -1}, "rho": []float32{2, 1, -1}}
	two := attrs{"classlabels_ints": []int{5, 7}, "vectors_per_class": []int{1, 1}, "support_vectors": []float32{1, 1}, "coefficients": []float32{2, -1}, "rho": []float32{0}}
	// These pairwise odds are those of probabilities 1/2, 3/10 and 1/5, which coupling nears but does not reach.
	odds := attrs{"prob_a": []float32{0, 0, 0}, "prob_b": []float64{math.Log(3.0 / 5), math.Log(2.0 / 5), math.Log(2.0 / 3)}}
	coupled := mlCase("SVMClassifier", "probabilities", amended(three, odds), scoreColumn(0), tensor.Vector("a"), o.F32(o.Dims(1, 3), 0.5, 0.3, 0.2))
	coupled.Tolerance = 0.005 / 3
	return []opxtest.Case{
		mlCase("SVMRegressor", "linear", machine("LINEAR"), x, scoreColumn(0.5, -3.5)),
		mlCase("SVMRegressor", "polynomial", machine("POLY"), x, scoreColumn(0.25, -2.5)),
		mlCase("SVMRegressor", "sigmoid", machine("SIGMOID"), x, scoreColumn(2*math.Tanh(-0.5)+0.5, -3*math.Tanh(1)+0.5)),
		mlCase("SVMRegressor", "radial", machine("RBF"), x, scoreColumn(2.5-math.Exp(-2.5), 2*math.Exp(-2.5)-math.Exp(-2)+0.5)),
		mlCase("SVMRegressor", "radial far from the origin", amended(machine("RBF"), attrs{"support_vectors": []float32{10001, 10003}}),
			scoreColumn(10002), scoreColumn(math.Exp(-0.5)+0.5)),
		mlCase("SVMRegressor", "radial with one huge feature", amended(machine("RBF"), attrs{"support_vectors": []float32{1 << 31, 1, 1 << 31, 3}}),
			o.F32(o.Dims(1, 2), 1<<31, 2), scoreColumn(math.Exp(-0.5)+0.5)),
		mlCase("SVMRegressor", "one class", amended(machine("LINEAR"), attrs{"one_class": 1}), x, scoreColumn(1, -1)),
		mlCase("SVMRegressor", "no vectors", attrs{"coefficients": []float32{2, -1}, "rho": []float32{0.5}}, x, scoreColumn(2.5, -1.5)),
		mlRefusal("SVMRegressor", amended(machine("RBF"), attrs{"n_supports": 4}), x, `"coefficients" has length 2`),
		mlCase("SVMClassifier", "margins", three, scoreColumn(0, 1, 3), tensor.Vector("a", "c", "c"), o.F32(o.Dims(3, 3), 2, 1, -1, 1, -1, -4, -1, -5, -10)),
		mlCase("SVMClassifier", "two classes", two, scoreColumn(-3, 2), o.I64(7, 5), o.F32(o.Dims(2, 2), 3, -3, -2, 2)),
		mlCase("SVMClassifier", "no vectors", attrs{"classlabels_ints": []int{5, 7}, "coefficients": []float32{1, 0, 0, 1}, "rho": []float32{1}},
			x, o.I64(5, 7), o.F32(o.Dims(2, 2), 2, 1, 1, 3)),
		coupled,
		mlRefusal("SVMClassifier", amended(three, attrs{"rho": []float32{1}}), x, `"rho" has length 1`),
		mlRefusal("SVMClassifier", amended(three, attrs{"vectors_per_class": []int{4, -2, 1}}), x, "no count"),
	}
})
