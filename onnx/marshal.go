package onnx

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// MarshalValue returns the contents of a .pb file that holds v: a TensorProto,
// SequenceProto, MapProto or OptionalProto.
func MarshalValue(name string, v tensor.Value) ([]byte, error) {
	message, err := valueProto(name, v)
	if err != nil {
		return nil, err
	}
	return wire.Encode(message), nil
}

func valueProto(name string, v tensor.Value) (any, error) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return wire.FromTensor(name, v)
	case tensor.Sequence:
		return sequenceProto(name, v)
	case tensor.Map:
		return mapProto(name, v)
	case tensor.Optional:
		return optionalProto(name, v)
	}
	return nil, errors.Errorf("%v is not a tensor, sequence, map or optional", v)
}

func sequenceProto(name string, s tensor.Sequence) (*wire.SequenceProto, error) {
	x, kind := &wire.SequenceProto{Name: &name}, wire.ItemTensor
	for i, item := range s {
		message, err := valueProto("", item)
		if err != nil {
			return nil, errors.WithMessagef(err, "item %d", i)
		}
		previous := kind
		switch m := message.(type) {
		case *wire.TensorProto:
			x.TensorValues, kind = append(x.TensorValues, m), wire.ItemTensor
		case *wire.SequenceProto:
			x.SequenceValues, kind = append(x.SequenceValues, m), wire.ItemSequence
		case *wire.MapProto:
			x.MapValues, kind = append(x.MapValues, m), wire.ItemMap
		case *wire.OptionalProto:
			x.OptionalValues, kind = append(x.OptionalValues, m), wire.ItemOptional
		}
		if i > 0 && kind != previous {
			return nil, errors.Errorf("item %d is of another kind than the items before it", i)
		}
	}
	x.ElemType = &kind
	return x, nil
}

func mapProto(name string, m tensor.Map) (*wire.MapProto, error) {
	if m.Keys == nil || m.Values == nil || m.Keys.Len() != m.Values.Len() {
		return nil, errors.New("a map needs as many values as keys")
	}
	x := &wire.MapProto{Name: &name, KeyType: new(int32(m.Keys.DType()))}
	if texts, err := tensor.Data[string](m.Keys); err == nil {
		x.StringKeys = wire.Bytes(texts)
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

func optionalProto(name string, o tensor.Optional) (*wire.OptionalProto, error) {
	x, kind := &wire.OptionalProto{Name: &name}, wire.ItemUndefined
	if o.Value != nil {
		message, err := valueProto("", o.Value)
		if err != nil {
			return nil, err
		}
		switch m := message.(type) {
		case *wire.TensorProto:
			x.TensorValue, kind = m, wire.ItemTensor
		case *wire.SequenceProto:
			x.SequenceValue, kind = m, wire.ItemSequence
		case *wire.MapProto:
			x.MapValue, kind = m, wire.ItemMap
		case *wire.OptionalProto:
			x.OptionalValue, kind = m, wire.ItemOptional
		}
	}
	x.ElemType = &kind
	return x, nil
}
