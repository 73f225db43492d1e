package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// Attributes holds a node's attributes by name. A value is an int, int64,
// float32, float64, string or *[tensor.Tensor], or a slice of one of these; a
// bool or [tensor.DType], stored as an integer; an *[ir.Info], for a type; or a
// *[Builder] made by [Builder.Subgraph].
type Attributes map[string]any

func (b *Builder) attributeProto(name string, value any) (x *wire.AttributeProto, err error) {
	x = &wire.AttributeProto{Name: &name}
	var kind wire.AttributeType
	switch v := stored(value).(type) {
	case int64:
		kind, x.I = wire.AttributeInt, &v
	case float32:
		kind, x.F = wire.AttributeFloat, &v
	case string:
		kind, x.S = wire.AttributeString, []byte(v)
	case []int64:
		kind, x.Ints = wire.AttributeInts, slices.Clone(v)
	case []float32:
		kind, x.Floats = wire.AttributeFloats, slices.Clone(v)
	case []string:
		kind, x.Strings = wire.AttributeStrings, wire.Bytes(v)
	case *ir.Info:
		kind, x.Tp = wire.AttributeTypeProto, typeProto(v)
	case *tensor.Tensor:
		kind = wire.AttributeTensor
		x.T, err = wire.FromTensor("", v)
	case []*tensor.Tensor:
		kind, x.Tensors = wire.AttributeTensors, make([]*wire.TensorProto, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			x.Tensors[i], err = wire.FromTensor("", v[i])
		}
	case *Builder:
		if v == nil || v.model != b.model || v.graph == b.model.main {
			return nil, errors.New("a graph must come from this model's Subgraph")
		}
		kind, x.G = wire.AttributeGraph, new(*v.graph) // a builder only appends
	default:
		err = errors.Errorf("a value of type %T cannot be stored", value)
	}
	x.Type = new(int32(kind))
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
