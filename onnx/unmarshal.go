package onnx

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

type namedMessage interface{ GetName() string }

// UnmarshalValue reads the contents of a .pb file. Such a file does not say
// which kind of value it holds, so the caller does; [ir.KindUnknown] is taken
// for a tensor. The value shares no memory with data.
func UnmarshalValue(data []byte, kind ir.Kind) (name string, v tensor.Value, err error) {
	var message namedMessage
	switch kind {
	case ir.KindSequence:
		message = &wire.SequenceProto{}
	case ir.KindMap:
		message = &wire.MapProto{}
	case ir.KindOptional:
		message = &wire.OptionalProto{}
	default:
		message, kind = &wire.TensorProto{}, ir.KindTensor
	}
	if err = (wire.Decoder{}).Decode(data, message); err == nil {
		v, err = valueOf(message)
	}
	if err != nil {
		return "", nil, errors.WithMessagef(err, "not a valid ONNX %v", kind)
	}
	return message.GetName(), v, nil
}

var errSparse = errors.New("sparse tensors are not supported as values")

func valueOf(message any) (tensor.Value, error) {
	switch x := message.(type) {
	case *wire.TensorProto:
		return x.Tensor()
	case *wire.SequenceProto:
		return sequenceOf(x)
	case *wire.MapProto:
		return mapOf(x)
	case *wire.OptionalProto:
		return optionalOf(x)
	}
	return nil, errSparse
}

func sequenceOf(x *wire.SequenceProto) (tensor.Sequence, error) {
	switch x.GetElemType() {
	case wire.ItemUndefined, wire.ItemTensor:
		return itemsOf(x.GetTensorValues())
	case wire.ItemSparseTensor:
		return itemsOf(x.SparseTensorValues)
	case wire.ItemSequence:
		return itemsOf(x.SequenceValues)
	case wire.ItemMap:
		return itemsOf(x.MapValues)
	case wire.ItemOptional:
		return itemsOf(x.OptionalValues)
	}
	return nil, errors.Errorf("%d is no kind of item", x.GetElemType())
}

func itemsOf[M any](messages []M) (tensor.Sequence, error) {
	items := make(tensor.Sequence, len(messages))
	for i, message := range messages {
		var err error
		if items[i], err = valueOf(message); err != nil {
			return nil, errors.WithMessagef(err, "item %d", i)
		}
	}
	return items, nil
}

func mapOf(x *wire.MapProto) (m tensor.Map, err error) {
	keyType, err := wire.DType(x.GetKeyType())
	switch {
	case err != nil:
	case keyType == tensor.String:
		m.Keys = tensor.Vector(wire.Strings(x.StringKeys)...)
	case keyType.IsInteger():
		m.Keys, err = tensor.FromInt64s(keyType, x.Keys, len(x.Keys))
	default:
		err = errors.Errorf("a map cannot have keys of %v", keyType)
	}
	if err != nil {
		return m, err
	}
	items, err := sequenceOf(x.Values)
	if err != nil {
		return m, err
	}
	if len(items) != m.Keys.Len() {
		return m, errors.Errorf("the map has %d keys, but %d values", m.Keys.Len(), len(items))
	}
	m.Values, err = join(items)
	return m, err
}

// join makes a vector of scalars. Without any, the file gives no type, and it is float32.
func join(items tensor.Sequence) (*tensor.Tensor, error) {
	dtype := tensor.Float32
	var data []byte
	var texts []string
	for i, item := range items {
		t, ok := item.(*tensor.Tensor)
		if !ok || t.Len() != 1 || i > 0 && t.DType() != dtype {
			return nil, errors.Errorf("a map's values must be scalars of one type, but value %d is %v", i, item)
		}
		dtype, data = t.DType(), append(data, t.Bytes()...)
		if text, err := tensor.Data[string](t); err == nil {
			texts = append(texts, text...)
		}
	}
	if dtype == tensor.String {
		return tensor.Vector(texts...), nil
	}
	return tensor.FromBytes(dtype, data, len(items))
}

func optionalOf(x *wire.OptionalProto) (o tensor.Optional, err error) {
	switch {
	case x.TensorValue != nil:
		o.Value, err = valueOf(x.TensorValue)
	case x.SequenceValue != nil:
		o.Value, err = valueOf(x.SequenceValue)
	case x.MapValue != nil:
		o.Value, err = valueOf(x.MapValue)
	case x.OptionalValue != nil:
		o.Value, err = valueOf(x.OptionalValue)
	case x.SparseTensorValue != nil:
		err = errSparse
	}
	return o, err
}
