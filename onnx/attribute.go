package onnx

import (
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
	"github.com/inlay/inlay/tensor"
)

type attributeSet map[string]*onnxpb.AttributeProto

func (set attributeSet) names() []string { return slices.Sorted(maps.Keys(set)) }

// resolve returns the attributes of n, with references to those of the
// enclosing function followed. One that refers to nothing is left out.
func (c *frame) resolve(n *onnxpb.NodeProto) (attributeSet, error) {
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
func attributeType(x *onnxpb.AttributeProto) onnxpb.AttributeProto_AttributeType {
	if x.GetType() != onnxpb.AttributeProto_UNDEFINED {
		return x.GetType()
	}
	present := []bool{
		onnxpb.AttributeProto_FLOAT: x.F != nil, onnxpb.AttributeProto_FLOATS: x.Floats != nil,
		onnxpb.AttributeProto_INT: x.I != nil, onnxpb.AttributeProto_INTS: x.Ints != nil,
		onnxpb.AttributeProto_STRING: x.S != nil, onnxpb.AttributeProto_STRINGS: x.Strings != nil,
		onnxpb.AttributeProto_TENSOR: x.T != nil, onnxpb.AttributeProto_GRAPH: x.G != nil,
	}
	return onnxpb.AttributeProto_AttributeType(max(slices.Index(present, true), 0))
}

// attribute converts any attribute but a graph to the form that package ops reads.
func (s *store) attribute(x *onnxpb.AttributeProto) (any, error) {
	switch attributeType(x) {
	case onnxpb.AttributeProto_FLOAT:
		return x.GetF(), nil
	case onnxpb.AttributeProto_INT:
		return x.GetI(), nil
	case onnxpb.AttributeProto_STRING:
		return string(x.S), nil
	case onnxpb.AttributeProto_FLOATS:
		return x.Floats, nil
	case onnxpb.AttributeProto_INTS:
		return x.Ints, nil
	case onnxpb.AttributeProto_STRINGS:
		return onnxpb.Strings(x.Strings), nil
	case onnxpb.AttributeProto_TENSOR:
		return s.dense(x.T)
	case onnxpb.AttributeProto_SPARSE_TENSOR:
		return s.sparse(x.SparseTensor)
	case onnxpb.AttributeProto_TYPE_PROTO:
		return s.limits.info(x.Tp, fixedDim)
	case onnxpb.AttributeProto_TENSORS:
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
func (s *scope) constant(n *onnxpb.NodeProto, attributes attributeSet) ([]*ir.Value, error) {
	if len(attributes) != 1 || len(n.Input) != 0 || len(n.Output) != 1 {
		return nil, errors.New("needs one attribute, no input and one output")
	}
	name := attributes.names()[0]
	value, err := s.store.attribute(attributes[name])
	if err != nil {
		return nil, errors.WithMessagef(err, "attribute %q", name)
	}
	t, form := constantTensor(value)
	sparse := attributeType(attributes[name]) == onnxpb.AttributeProto_SPARSE_TENSOR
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
