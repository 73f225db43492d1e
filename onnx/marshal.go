package onnx

import (
	"github.com/pkg/errors"
	"google.golang.org/protobuf/proto"

	"github.com/inlay/inlay/onnx/internal/onnxpb"
	"github.com/inlay/inlay/tensor"
)

// MarshalValue returns the contents of a .pb file that holds v: a TensorProto,
// SequenceProto, MapProto or OptionalProto.
func MarshalValue(name string, v tensor.Value) ([]byte, error) {
	message, err := valueProto(name, v)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}

func valueProto(name string, v tensor.Value) (proto.Message, error) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return onnxpb.FromTensor(name, v)
	case tensor.Sequence:
		return sequenceProto(name, v)
	case tensor.Map:
		return mapProto(name, v)
	case tensor.Optional:
		return optionalProto(name, v)
	}
	return nil, errors.Errorf("%v is not a tensor, sequence, map or optional", v)
}

func sequenceProto(name string, s tensor.Sequence) (*onnxpb.SequenceProto, error) {
	x, kind := &onnxpb.SequenceProto{Name: &name}, onnxpb.SequenceProto_TENSOR
	for i, item := range s {
		message, err := valueProto("", item)
		if err != nil {
			return nil, errors.WithMessagef(err, "item %d", i)
		}
		previous := kind
		switch m := message.(type) {
		case *onnxpb.TensorProto:
			x.TensorValues, kind = append(x.TensorValues, m), onnxpb.SequenceProto_TENSOR
		case *onnxpb.SequenceProto:
			x.SequenceValues, kind = append(x.SequenceValues, m), onnxpb.SequenceProto_SEQUENCE
		case *onnxpb.MapProto:
			x.MapValues, kind = append(x.MapValues, m), onnxpb.SequenceProto_MAP
		case *onnxpb.OptionalProto:
			x.OptionalValues, kind = append(x.OptionalValues, m), onnxpb.SequenceProto_OPTIONAL
		}
		if i > 0 && kind != previous {
			return nil, errors.Errorf("item %d is of another kind than the items before it", i)
		}
	}
	x.ElemType = new(int32(kind))
	return x, nil
}

func mapProto(name string, m tensor.Map) (*onnxpb.MapProto, error) {
	if m.Keys == nil || m.Values == nil || m.Keys.Len() != m.Values.Len() {
		return nil, errors.New("a map needs as many values as keys")
	}
	x := &onnxpb.MapProto{Name: &name, KeyType: new(int32(m.Keys.DType()))}
	if texts, err := tensor.Data[string](m.Keys); err == nil {
		x.StringKeys = onnxpb.Bytes(texts)
	} else if m.Keys.DType().IsInteger() {
		x.Keys = m.Keys.Int64s()
	} else {
		return nil, errors.Errorf("a map cannot have keys of %v", m.Keys.DType())
	}
	values, err := scalars(m.Values)
	if err != nil {
		return nil, err
	}
	x.Values, err = sequenceProto("", values)
	return x, err
}

// scalars makes a tensor of each element of t.
func scalars(t *tensor.Tensor) (tensor.Sequence, error) {
	items, size := make(tensor.Sequence, t.Len()), t.DType().Size()
	if texts, err := tensor.Data[string](t); err == nil {
		for i, text := range texts {
			items[i] = tensor.Scalar(text)
		}
		return items, nil
	}
	for i := range items {
		var err error
		if items[i], err = tensor.FromBytes(t.DType(), t.Bytes()[i*size:][:size]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func optionalProto(name string, o tensor.Optional) (*onnxpb.OptionalProto, error) {
	x, kind := &onnxpb.OptionalProto{Name: &name}, onnxpb.OptionalProto_UNDEFINED
	if o.Value != nil {
		message, err := valueProto("", o.Value)
		if err != nil {
			return nil, err
		}
		switch m := message.(type) {
		case *onnxpb.TensorProto:
			x.TensorValue, kind = m, onnxpb.OptionalProto_TENSOR
		case *onnxpb.SequenceProto:
			x.SequenceValue, kind = m, onnxpb.OptionalProto_SEQUENCE
		case *onnxpb.MapProto:
			x.MapValue, kind = m, onnxpb.OptionalProto_MAP
		case *onnxpb.OptionalProto:
			x.OptionalValue, kind = m, onnxpb.OptionalProto_OPTIONAL
		}
	}
	x.ElemType = new(int32(kind))
	return x, nil
}
