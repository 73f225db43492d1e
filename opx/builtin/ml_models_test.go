package builtin_test

import (
	"maps"
	"math"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// amended returns a copy of some attributes with others put in.
func amended(attrs, changes onnx.Attributes) onnx.Attributes {
	attrs = maps.Clone(attrs)
	maps.Copy(attrs, changes)
	return attrs
}

func scoreColumn(values ...float64) *tensor.Tensor { return o.F32(o.Dims(len(values), 1), values...) }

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

// numberedTrees is a tree that asks whether feature 1 is at most 0, and a tree that is one leaf.
func numberedTrees(prefix string, ids []int, weights ...float64) onnx.Attributes {
	return onnx.Attributes{
		"nodes_treeids": []int{0, 0, 0, 1}, "nodes_nodeids": []int{2, 0, 1, 0}, "nodes_modes": []string{"LEAF", "BRANCH_LEQ", "LEAF", "LEAF"},
		"nodes_featureids": []int{0, 1, 0, 0}, "nodes_values": []float32{0, 0, 0, 0}, "nodes_truenodeids": []int{0, 1, 0, 0}, "nodes_falsenodeids": []int{0, 2, 0, 0},
		prefix + "_treeids": []int{0, 0, 1}, prefix + "_nodeids": []int{1, 2, 0}, prefix + "_ids": ids, prefix + "_weights": weights,
	}
}

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	const regressor, classifier = "TreeEnsembleRegressor", "TreeEnsembleClassifier"
	x, pairs := o.F32(o.Dims(4, 2), 9, -1, 9, 0, 9, 1, 9, math.NaN()), o.Dims(4, 2)
	trees := func(changes attrs) attrs {
		return amended(amended(numberedTrees("target", []int{0, 0, 0}, 1, 5, 3), attrs{"n_targets": 1}), changes)
	}
	binary := func(transform string, weights ...float64) attrs {
		return amended(numberedTrees("class", []int{0, 0, 0}, weights...), attrs{"classlabels_int64s": []int{5, 7}, "post_transform": transform})
	}
	cases := []opxtest.Case{
		mlCase(regressor, "missing is true", trees(attrs{"nodes_missing_value_tracks_true": []int{0, 1, 0, 0}}), x, scoreColumn(4, 4, 8, 4)),
		mlCase(regressor, "average", trees(attrs{"aggregate_function": "AVERAGE", "base_values_as_tensor": tensor.Vector(10.0)}), x, scoreColumn(12, 12, 14, 14)),
		mlCase(regressor, "least", trees(attrs{"aggregate_function": "MIN", "n_targets": 2}), x, o.F32(pairs, 1, 0, 1, 0, 3, 0, 3, 0)),
		mlCase(regressor, "greatest", trees(attrs{"aggregate_function": "MAX"}), o.I64(0, 0), scoreColumn(3)),
		mlRefusal(regressor, trees(nil), scoreColumn(1), "test feature 1"),
		mlRefusal(regressor, trees(attrs{"nodes_falsenodeids": []int{0, 0, 0, 0}}), x, "cycle"),
		mlRefusal(regressor, trees(attrs{"nodes_falsenodeids": []int{0, 3, 0, 0}}), x, "tree 0 has no node 3"),
		mlRefusal(regressor, trees(attrs{"nodes_nodeids": []int{2, 0, 2, 0}}), x, "node 2 twice"),
		mlRefusal(regressor, trees(attrs{"nodes_featureids": []int{0, -1, 0, 0}}), x, "no feature -1"),
		mlRefusal(regressor, trees(attrs{"nodes_featureids": []int{0}}), x, "has length 1"),
		mlRefusal(regressor, trees(attrs{"target_ids": []int{0, 1, 0}}), x, "target 1"),
		mlRefusal(regressor, trees(attrs{"n_targets": 1 << 30}), x, "but the limit is"),
		mlCase(classifier, "", amended(numberedTrees("class", []int{0, 2, 1}, 1, 5, 3), attrs{"classlabels_strings": []string{"a", "b", "c"}}),
			o.F32(o.Dims(2, 2), 0, 0, 0, 1), tensor.Vector("b", "c"), o.F32(o.Dims(2, 3), 1, 3, 0, 0, 3, 5)),
		mlCase(classifier, "one probability", binary("NONE", 0.1, 0.5, 0.2), x, o.I64(5, 5, 7, 7), o.F32(pairs, 0.7, 0.3, 0.7, 0.3, 0.3, 0.7, 0.3, 0.7)),
		mlCase(classifier, "one margin", binary("NONE", -1, 0.25, 0), x, o.I64(5, 5, 7, 7), o.F32(pairs, 1, -1, 1, -1, -0.25, 0.25, -0.25, 0.25)),
		mlCase(classifier, "log-odds", amended(binary("LOGISTIC", 0, 2*math.Log(3), 0), attrs{"base_values": []float64{-math.Log(3)}}),
			x, o.I64(5, 5, 7, 7), o.F32(pairs, 0.75, 0.25, 0.75, 0.25, 0.25, 0.75, 0.25, 0.75)),
	}
	for mode, want := range map[string][]float64{
		"LEQ": {4, 4, 8, 8}, "LT": {4, 8, 8, 8}, "GTE": {8, 4, 4, 8}, "GT": {8, 8, 4, 8}, "EQ": {8, 4, 8, 8}, "NEQ": {4, 8, 4, 8},
	} {
		cases = append(cases, mlCase(regressor, mode, trees(attrs{"nodes_modes": []string{"LEAF", "BRANCH_" + mode, "LEAF", "LEAF"}}), x, scoreColumn(want...)))
	}
	return cases
})

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	tree := attrs{
		"n_targets": 2, "tree_roots": []int{0}, "nodes_featureids": []int{0, 0}, "nodes_modes": tensor.Vector[uint8](1, 6),
		"nodes_splits": tensor.Vector(0.1, 0), "membership_values": tensor.Vector(7, 3, math.NaN()),
		"nodes_trueleafs": []int{1, 1}, "nodes_truenodeids": []int{0, 1}, "nodes_falseleafs": []int{0, 1}, "nodes_falsenodeids": []int{1, 2},
		"leaf_targetids": []int{0, 1, 0}, "leaf_weights": tensor.Vector(10.0, 20, 30),
	}
	x := o.Of(tensor.Float64, o.Dims(4, 1), 0.1-1e-12, 0.1, 3, 7)
	return []opxtest.Case{
		mlCase("TreeEnsemble", "", tree, x, o.Of(tensor.Float64, o.Dims(4, 2), 10, 0, 30, 0, 0, 20, 0, 20)),
		mlCase("TreeEnsemble", "softmax of nonzeros", amended(tree, attrs{"post_transform": 3}), x, o.Of(tensor.Float64, o.Dims(4, 2), 1, 0, 1, 0, 0, 1, 0, 1)),
		mlRefusal("TreeEnsemble", amended(tree, attrs{"nodes_trueleafs": []int{1, 0}}), x, "cycle"),
		mlRefusal("TreeEnsemble", amended(tree, attrs{"nodes_truenodeids": []int{3, 1}}), x, "no leaf 3"),
		mlRefusal("TreeEnsemble", amended(tree, attrs{"tree_roots": []int{2}}), x, "no branch 2"),
		mlRefusal("TreeEnsemble", amended(tree, attrs{"nodes_modes": tensor.Vector[uint8](6, 6)}), x, "no set for branch 1"),
		mlRefusal("TreeEnsemble", amended(tree, attrs{"aggregate_function": 4}), x, "must have 0 to 3"),
	}
})
