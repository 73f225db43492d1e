package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

func defaultedInputs(g *wire.GraphProto) []*wire.ValueInfoProto {
	fed := map[*wire.ValueInfoProto]bool{}
	for _, x := range fedInputs(g) {
		fed[x] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Input), func(x *wire.ValueInfoProto) bool { return fed[x] })
}

// overriding returns the main graph without the initializers of some inputs, which go last.
func (m *Model) overriding(names []string) (*wire.GraphProto, error) {
	if len(names) == 0 {
		return m.graph, nil
	}
	declared := map[string]*wire.ValueInfoProto{}
	for _, x := range defaultedInputs(m.graph) {
		declared[x.GetName()] = x
	}
	g, overridden := &wire.GraphProto{Node: m.graph.Node, Input: fedInputs(m.graph)}, map[string]bool{}
	for _, name := range names {
		if declared[name] == nil || overridden[name] {
			return nil, errors.Errorf("%q is no input with an initializer, or is overridden twice", name)
		}
		g.Input, overridden[name] = append(g.Input, declared[name]), true
	}
	g.Initializer = slices.DeleteFunc(slices.Clone(m.graph.Initializer), func(x *wire.TensorProto) bool { return overridden[x.GetName()] })
	g.SparseInitializer = slices.DeleteFunc(slices.Clone(m.graph.SparseInitializer), func(x *wire.SparseTensorProto) bool {
		return overridden[x.GetValues().GetName()]
	})
	return g, nil
}

// dropRepeatedInitializers keeps the last of each name, as ONNX Runtime does.
func dropRepeatedInitializers(g *wire.GraphProto) {
	last := map[string]*wire.TensorProto{}
	for _, x := range g.Initializer {
		last[x.GetName()] = x
	}
	g.Initializer = slices.DeleteFunc(g.Initializer, func(x *wire.TensorProto) bool { return last[x.GetName()] != x })
}

// Initializers names those of the main graph, in the file's order with the sparse ones last.
func (m *Model) Initializers() []string {
	var names []string
	for _, x := range m.graph.Initializer {
		names = append(names, x.GetName())
	}
	for _, x := range m.graph.SparseInitializer {
		names = append(names, x.GetValues().GetName())
	}
	return names
}

func (s *scope) newInitializer(name string, t *tensor.Tensor, isSparse bool) *ir.Value {
	if s.target.bodyPrefix == "" && s.variables[name] {
		return s.target.AddInput(name, ir.InfoOf(t))
	}
	return s.newConstant(name, t, isSparse)
}
