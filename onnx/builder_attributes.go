package onnx

import (
	"slices"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/proto"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
	"github.com/inlay/inlay/tensor"
)

// Attributes holds a node's attributes by name. A value is an int, int64,
// float32, float64, string or *[tensor.Tensor], or a slice of one of these; a
// bool or [tensor.DType], stored as an integer; an *[ir.Info], for a type; or a
// *[Builder] made by [Builder.Subgraph].
type Attributes map[string]any

func (b *Builder) attributeProto(name string, value any) (x *onnxpb.AttributeProto, err error) {
	x = &onnxpb.AttributeProto{Name: &name}
	var kind onnxpb.AttributeProto_AttributeType
	switch v := stored(value).(type) {
	case int64:
		kind, x.I = onnxpb.AttributeProto_INT, &v
	case float32:
		kind, x.F = onnxpb.AttributeProto_FLOAT, &v
	case string:
		kind, x.S = onnxpb.AttributeProto_STRING, []byte(v)
	case []int64:
		kind, x.Ints = onnxpb.AttributeProto_INTS, slices.Clone(v)
	case []float32:
		kind, x.Floats = onnxpb.AttributeProto_FLOATS, slices.Clone(v)
	case []string:
		kind, x.Strings = onnxpb.AttributeProto_STRINGS, onnxpb.Bytes(v)
	case *ir.Info:
		kind, x.Tp = onnxpb.AttributeProto_TYPE_PROTO, typeProto(v)
	case *tensor.Tensor:
		kind = onnxpb.AttributeProto_TENSOR
		x.T, err = onnxpb.FromTensor("", v)
	case []*tensor.Tensor:
		kind, x.Tensors = onnxpb.AttributeProto_TENSORS, make([]*onnxpb.TensorProto, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			x.Tensors[i], err = onnxpb.FromTensor("", v[i])
		}
	case *Builder:
		if v == nil || v.model != b.model || v.graph == b.model.main {
			return nil, errors.New("a graph must come from this model's Subgraph")
		}
		kind, x.G = onnxpb.AttributeProto_GRAPH, proto.CloneOf(v.graph)
	default:
		err = errors.Errorf("a value of type %T cannot be stored", value)
	}
	x.Type = &kind
	return x, err
}

// stored converts numbers to the types that a file has for them.
func stored(value any) any {
	switch v := value.(type) {
	case int:
		return int64(v)
	case tensor.DType:
		return int64(v)
	case bool:
		if v {
			return int64(1)
		}
		return int64(0)
	case float64:
		return float32(v)
	case []int:
		return convert[int64](v)
	case []float64:
		return convert[float32](v)
	}
	return value
}

func convert[To int64 | float32, From int | float64](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}
