package onnx

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
)

type functionID struct {
	ir.OpType
	overload string
}

// A function is an operator that the model defines by a body.
type function struct {
	id     functionID
	body   *wire.GraphProto
	opsets map[string]int
	size   int // in the file, in bytes
	// defaults has each attribute of the function, nil if it has no default.
	defaults map[string]*wire.AttributeProto
}

func (m *Model) indexFunctions(list []*wire.FunctionProto) error {
	m.functions = map[functionID]*function{}
	for _, x := range list {
		f := &function{
			id:       functionID{ir.OpType{Domain: domain(x.GetDomain()), Name: x.GetName()}, x.GetOverload()},
			body:     &wire.GraphProto{Node: x.Node, Input: untyped(x.Input), Output: untyped(x.Output)},
			opsets:   inherit(opsets(x.OpsetImport), m.versions),
			size:     wire.Size(x),
			defaults: map[string]*wire.AttributeProto{},
		}
		for _, name := range x.Attribute {
			f.defaults[name] = nil
		}
		for _, attribute := range x.AttributeProto {
			f.defaults[attribute.GetName()] = attribute
		}
		if m.functions[f.id] != nil {
			return errors.Errorf("function %v is defined twice", f.id.OpType)
		}
		m.functions[f.id] = f
	}
	return nil
}

func untyped(names []string) []*wire.ValueInfoProto {
	list := make([]*wire.ValueInfoProto, len(names))
	for i := range names {
		list[i] = &wire.ValueInfoProto{Name: &names[i]}
	}
	return list
}

// callee returns the function that n calls, or nil.
func (m *Model) callee(n *wire.NodeProto) *function {
	return m.functions[functionID{opType(n), n.GetOverload()}]
}

// inline adds the body of f to the graph of s, and returns its results.
func (s *scope) inline(f *function, name string, inputs []*ir.Value, attributes attributeSet) ([]*ir.Value, error) {
	if len(inputs) > len(f.body.Input) {
		return nil, errors.Errorf("takes at most %d inputs, but has %d", len(f.body.Input), len(inputs))
	}
	for _, key := range attributes.names() {
		if _, ok := f.defaults[key]; !ok {
			return nil, errors.Errorf("the function has no attribute %q", key)
		}
	}
	prefix := s.newPrefix(name)
	inner := &scope{
		importer: s.importer, target: s.target, values: map[string]*ir.Value{}, valuePrefix: prefix,
		frame: frame{opsets: f.opsets, arguments: attributes, defaults: f.defaults, nodePrefix: prefix},
	}
	for i, formal := range f.body.Input {
		inner.values[formal.GetName()] = nil
		if i < len(inputs) {
			inner.values[formal.GetName()] = inputs[i]
		}
	}
	if err := inner.addNodes(f.body); err != nil {
		return nil, err
	}
	return inner.lookupAll(valueNames(f.body.Output))
}
