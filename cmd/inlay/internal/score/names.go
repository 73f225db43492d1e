package score

import (
	"context"
	"maps"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Names are the classes and categories that the operators of a classical model hold. The zero value has none.
type Names struct {
	// classes are by output.
	classes    map[string][]string
	categories map[feature]*categories
}

// A feature is a column of an input.
type feature struct {
	input  string
	column int
}

// ReadNames reads a model's file. Outputs is empty for the model's own.
func ReadNames(ctx context.Context, path string, outputs []string) (Names, error) {
	model, err := onnx.Open(path, onnx.Limits{})
	if err != nil {
		return Names{}, err
	}
	defer model.Close()
	isClassical := func(t ir.OpType) bool { return t.Domain == "ai.onnx.ml" }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(model.Operators)), isClassical) {
		return Names{}, nil
	}
	g, err := model.Graph(ctx, onnx.GraphOptions{Outputs: outputs})
	if err != nil {
		return Names{}, err
	}
	if len(outputs) == 0 {
		for _, p := range model.Outputs {
			outputs = append(outputs, p.Name)
		}
	}
	names := Names{classes: map[string][]string{}, categories: categoriesOf(g)}
	for i, v := range g.Outputs {
		names.classes[outputs[i]] = classesOf(v)
	}
	return names, nil
}

// classesOf follows scores back to the classifier that gave them, through operators that keep the columns in place.
func classesOf(v *ir.Value) []string {
	n := v.Producer
	if n == nil {
		return nil
	}
	if svm, ok := n.Op.(*ops.SVMClassifier); ok && len(svm.ProbA) == 0 && len(svm.VectorsPerClass) > 2 {
		// Its scores are for pairs of classes.
		return nil
	}
	if classifier, ok := n.Op.(ops.Labeller); ok && slices.Index(n.Outputs, v) == 1 {
		return spellings(classifier.ClassLabels())
	}
	switch n.Op.Type().Name {
	case "Identity", "Cast", "Normalizer", "Softmax", "Sigmoid":
		return classesOf(n.Inputs[0])
	}
	return nil
}

// categoriesOf follows the inputs' columns to the encoders that read them.
func categoriesOf(g *ir.Graph) map[feature]*categories {
	found, held := map[feature]*categories{}, map[*ir.Value][]feature{}
	for _, v := range g.Inputs {
		for column := range min(featuresOf(v.Info), mostTraced) {
			held[v] = append(held[v], feature{v.Name, column})
		}
	}
	for _, n := range g.Nodes {
		if n.Input(0) == nil || held[n.Inputs[0]] == nil {
			continue
		}
		if keys, strict := keysOf(n); keys != nil {
			for _, f := range held[n.Inputs[0]] {
				found[f] = found[f].with(keys, strict)
			}
		} else if len(n.Outputs) > 0 {
			held[n.Outputs[0]] = passedOn(n, held)
		}
	}
	return found
}

// mostTraced bounds the columns of one value that are followed.
const mostTraced = 1 << 16

// featuresOf returns how many values one row of an input has, or 0 if that is open.
func featuresOf(info *ir.Info) int {
	if !info.Ranked {
		return 0
	}
	sizes, fixed := info.Shape[min(1, info.Rank()):].Ints()
	if !fixed {
		return 0
	}
	return intmath.Product(sizes)
}

// keysOf returns an encoder's categories, and whether it refuses any other.
func keysOf(n *ir.Node) (keys *tensor.Tensor, strict bool) {
	switch op := n.Op.(type) {
	case *ops.OneHotEncoder:
		return op.Categories.Keys, !op.Zeros
	case *ops.Encoder:
		// An encoder of one key is how exporters test for a missing value.
		if e, err := op.For(n.Inputs[0].Info.DType); err == nil && e.Keys.Len() > 1 && e.Keys.DType() == tensor.String {
			return e.Keys, false
		}
	}
	return nil, false
}

// passedOn returns the features in a row of a node's result, or nil if it does more than move them.
func passedOn(n *ir.Node, held map[*ir.Value][]feature) []feature {
	x := n.Inputs[0]
	isColumns := func(axis int) bool { return x.Info.Rank() == 2 && (axis == 1 || axis == -1) }
	var features []feature
	switch op := n.Op.(type) {
	case *ops.Concat:
		for _, part := range n.Inputs {
			if !isColumns(op.Axis) || held[part] == nil || len(features) > mostTraced {
				return nil
			}
			features = append(features, held[part]...)
		}
		return features
	case *ops.Gather:
		if isColumns(op.Axis) {
			return picked(held[x], n.Inputs[1])
		}
	case *ops.ArrayFeatureExtractor:
		if isColumns(-1) {
			return picked(held[x], n.Inputs[1])
		}
	}
	switch n.Op.Type().Name {
	case "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze":
		return held[x]
	case "Cast":
		if (x.Info.DType == tensor.String) == (n.Outputs[0].Info.DType == tensor.String) {
			return held[x]
		}
	}
	return nil
}

func picked(features []feature, indices *ir.Value) []feature {
	if indices.Info.Const == nil {
		return nil
	}
	var chosen []feature
	for _, i := range indices.Info.Const.Int64s() {
		if i < 0 || i >= int64(len(features)) {
			return nil
		}
		chosen = append(chosen, features[i])
	}
	return chosen
}
