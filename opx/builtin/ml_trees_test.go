package builtin_test

import (
	"math"
	"slices"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// numberedTrees is a tree that asks whether feature 1 is at most 0, and a tree that is one leaf.
func numberedTrees(prefix string, ids []int, weights ...float64) onnx.Attributes {
	return onnx.Attributes{
		"nodes_treeids": []int{0, 0, 0, 1}, "nodes_nodeids": []int{2, 0, 1, 0}, "nodes_modes": []string{"LEAF", "BRANCH_LEQ", "LEAF", "LEAF"},
		"nodes_featureids": []int{0, 1, 0, 0}, "nodes_values": []float32{0, 0, 0, 0}, "nodes_truenodeids": []int{0, 1, 0, 0}, "nodes_falsenodeids": []int{0, 2, 0, 0},
		prefix + "_treeids": []int{0, 0, 1}, prefix + "_nodeids": []int{1, 2, 0}, prefix + "_ids": ids, prefix + "_weights": weights,
	}
}

// staircase has trees that each add 1 if the feature is above their number. There are enough of them, and of rows, to be scored in blocks.
func staircase(trees, rows int) opxtest.Case {
	var treeIDs []int
	var thresholds, x, want []float64
	for tree := range trees {
		treeIDs, thresholds = append(treeIDs, tree, tree, tree), append(thresholds, float64(tree), 0, 0)
	}
	for row := range rows {
		x, want = append(x, float64(row%50)), append(want, float64(min(row%50, trees)))
	}
	each := func(values ...int) []int { return slices.Repeat(values, trees) }
	return mlCase("TreeEnsembleRegressor", "blocks of rows", onnx.Attributes{
		"n_targets": 1, "nodes_treeids": treeIDs, "nodes_nodeids": each(0, 1, 2), "nodes_modes": slices.Repeat([]string{"BRANCH_LEQ", "LEAF", "LEAF"}, trees),
		"nodes_featureids": each(0, 0, 0), "nodes_values": thresholds, "nodes_truenodeids": each(1, 0, 0), "nodes_falsenodeids": each(2, 0, 0),
		"target_treeids": treeIDs, "target_nodeids": each(0, 1, 2), "target_ids": each(0, 0, 0), "target_weights": slices.Repeat([]float64{0, 0, 1}, trees),
	}, scoreColumn(x...), scoreColumn(want...))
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
		staircase(40, 300),
		mlCase(regressor, "average", trees(attrs{"aggregate_function": "AVERAGE", "base_values_as_tensor": tensor.Vector(10.0)}), x, scoreColumn(12, 12, 14, 14)),
		mlCase(regressor, "least", trees(attrs{"aggregate_function": "MIN", "n_targets": 2}), x, o.F32(pairs, 1, 0, 1, 0, 3, 0, 3, 0)),
		mlCase(regressor, "greatest", trees(attrs{"aggregate_function": "MAX"}), o.I64(0, 0), scoreColumn(3)),
		mlCase(regressor, "a repeated vote", trees(attrs{"target_treeids": []int{0, 0, 0}, "target_nodeids": []int{1, 1, 2}, "target_weights": []float32{4, 4, 9}}),
			x, scoreColumn(4, 4, 9, 9)),
		mlCase(regressor, "two votes", trees(attrs{"target_treeids": []int{0, 0, 0}, "target_nodeids": []int{1, 1, 2}}), x, scoreColumn(6, 6, 3, 3)),
		mlCase(regressor, "integers round to meet float32", trees(attrs{"nodes_values": []float32{0, 1 << 30, 0, 0}}),
			o.Shaped[int64](o.Dims(2, 2), 0, 1<<30+1, 0, 1<<30+100), scoreColumn(4, 8)),
		mlCase(regressor, "integers meet float64 exactly", trees(attrs{"nodes_values": []float32{}, "nodes_values_as_tensor": tensor.Vector[float64](0, 1<<60, 0, 0)}),
			o.Shaped[int64](o.Dims(3, 2), 0, 1<<60-1, 0, 1<<60, 0, 1<<60+1), scoreColumn(4, 4, 8)),
		mlRefusal(regressor, trees(nil), scoreColumn(1), "test feature 1"),
		mlRefusal(regressor, trees(attrs{"nodes_falsenodeids": []int{0, 0, 0, 0}}), x, "cycle"),
		mlRefusal(regressor, trees(attrs{"nodes_falsenodeids": []int{0, 3, 0, 0}}), x, "tree 0 has no node 3"),
		mlRefusal(regressor, trees(attrs{"nodes_nodeids": []int{2, 0, 2, 0}}), x, "node 2 twice"),
		mlRefusal(regressor, trees(attrs{"nodes_featureids": []int{0, -1, 0, 0}}), x, "no feature -1"),
		mlRefusal(regressor, trees(attrs{"nodes_featureids": []int{0}}), x, "has length 1"),
		mlRefusal(regressor, trees(attrs{"target_ids": []int{0, 1, 0}}), x, "target 1"),
		mlRefusal(regressor, trees(attrs{"n_targets": 1 << 30}), x, outputTooLarge()),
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
