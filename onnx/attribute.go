package onnx

import (
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

type attributeSet map[string]*wire.AttributeProto

func (set attributeSet) names() []string { return slices.Sorted(maps.Keys(set)) }

// resolve returns the attributes of n, with references to those of the
// enclosing function followed. One that refers to nothing is left out.
func (c *frame) resolve(n *wire.NodeProto) (attributeSet, error) {
	set := attributeSet{}
	for _, x := range n.Attribute {
		name, reference := x.GetName(), x.GetRefAttrName()
		if set[name] != nil {
			return nil, errors.Errorf("attribute %q is given twice", name)
		}
		if reference != "" {
			if c.defaults == nil {
				return nil, errors.Errorf("attribute %q refers to %q outside any function", name, reference)
			}
			if x = c.arguments[reference]; x == nil {
				x = c.defaults[reference]
			}
			if x.GetG() != nil {
				return nil, errors.Errorf("attribute %q: a graph passed to a function is not supported", name)
			}
		}
		if x != nil {
			set[name] = x
		}
	}
	return set, nil
}

// attributeType allows for the first files, which do not state it.
func attributeType(x *wire.AttributeProto) wire.AttributeType {
	if x.GetType() != wire.AttributeUndefined {
		return x.GetType()
	}
	present := []bool{
		wire.AttributeFloat: x.F != nil, wire.AttributeFloats: x.Floats != nil,
		wire.AttributeInt: x.I != nil, wire.AttributeInts: x.Ints != nil,
		wire.AttributeString: x.S != nil, wire.AttributeStrings: x.Strings != nil,
		wire.AttributeTensor: x.T != nil, wire.AttributeGraph: x.G != nil,
	}
	return wire.AttributeType(max(slices.Index(present, true), 0))
}

// attribute converts any attribute but a graph to the form that package ops reads.
func (s *store) attribute(x *wire.AttributeProto) (any, error) {
	switch attributeType(x) {
	case wire.AttributeFloat:
		return x.GetF(), nil
	case wire.AttributeInt:
		return x.GetI(), nil
	case wire.AttributeString:
		return string(x.S), nil
	case wire.AttributeFloats:
		return x.Floats, nil
	case wire.AttributeInts:
		return x.Ints, nil
	case wire.AttributeStrings:
		return wire.Strings(x.Strings), nil
	case wire.AttributeTensor:
		return s.dense(x.T)
	case wire.AttributeSparseTensor:
		return s.sparse(x.SparseTensor)
	case wire.AttributeTypeProto:
		return s.limits.info(x.Tp, fixedDim)
	case wire.AttributeTensors:
		list := make([]*tensor.Tensor, len(x.Tensors))
		for i, item := range x.Tensors {
			var err error
			if list[i], err = s.dense(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return nil, errors.Errorf("its type %v is not supported", attributeType(x))
}

// constant returns the value of a Constant node.
func (s *scope) constant(n *wire.NodeProto, attributes attributeSet) ([]*ir.Value, error) {
	if len(attributes) != 1 || len(n.Input) != 0 || len(n.Output) != 1 {
		return nil, errors.New("needs one attribute, no input and one output")
	}
	name := attributes.names()[0]
	value, err := s.store.attribute(attributes[name])
	if err != nil {
		return nil, errors.WithMessagef(err, "attribute %q", name)
	}
	t, form := constantTensor(value)
	sparse := attributeType(attributes[name]) == wire.AttributeSparseTensor
	if sparse {
		form = "sparse_value"
	}
	if t == nil || name != form {
		return nil, errors.Errorf("attribute %q of type %v is not supported", name, attributeType(attributes[name]))
	}
	return []*ir.Value{s.newConstant(n.Output[0], t, sparse)}, nil
}

// constantTensor also returns the name of the attribute that holds such a value.
func constantTensor(value any) (*tensor.Tensor, string) {
	switch v := value.(type) {
	case *tensor.Tensor:
		return v, "value"
	case float32:
		return tensor.Scalar(v), "value_float"
	case int64:
		return tensor.Scalar(v), "value_int"
	case string:
		return tensor.Scalar(v), "value_string"
	case []float32:
		return tensor.Vector(v...), "value_floats"
	case []int64:
		return tensor.Vector(v...), "value_ints"
	case []string:
		return tensor.Vector(v...), "value_strings"
	}
	return nil, ""
}
