package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/onnx/internal/onnxpb"
)

func defaultedInputs(g *onnxpb.GraphProto) []*onnxpb.ValueInfoProto {
	fed := map[*onnxpb.ValueInfoProto]bool{}
	for _, x := range fedInputs(g) {
		fed[x] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Input), func(x *onnxpb.ValueInfoProto) bool { return fed[x] })
}

// overriding returns the main graph without the initializers of some inputs, which go last.
func (m *Model) overriding(names []string) (*onnxpb.GraphProto, error) {
	if len(names) == 0 {
		return m.graph, nil
	}
	declared := map[string]*onnxpb.ValueInfoProto{}
	for _, x := range defaultedInputs(m.graph) {
		declared[x.GetName()] = x
	}
	g, overridden := &onnxpb.GraphProto{Node: m.graph.Node, Input: fedInputs(m.graph)}, map[string]bool{}
	for _, name := range names {
		if declared[name] == nil || overridden[name] {
			return nil, errors.Errorf("%q is no input with an initializer, or is overridden twice", name)
		}
		g.Input, overridden[name] = append(g.Input, declared[name]), true
	}
	g.Initializer = slices.DeleteFunc(slices.Clone(m.graph.Initializer), func(x *onnxpb.TensorProto) bool { return overridden[x.GetName()] })
	g.SparseInitializer = slices.DeleteFunc(slices.Clone(m.graph.SparseInitializer), func(x *onnxpb.SparseTensorProto) bool {
		return overridden[x.GetValues().GetName()]
	})
	return g, nil
}

// dropRepeatedInitializers keeps the last of each name, as ONNX Runtime does.
func dropRepeatedInitializers(g *onnxpb.GraphProto) {
	last := map[string]*onnxpb.TensorProto{}
	for _, x := range g.Initializer {
		last[x.GetName()] = x
	}
	g.Initializer = slices.DeleteFunc(g.Initializer, func(x *onnxpb.TensorProto) bool { return last[x.GetName()] != x })
}
