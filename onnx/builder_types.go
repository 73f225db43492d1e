package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

func shapeOf(sizes []any) (ir.Shape, error) {
	shape := ir.UnknownDims(len(sizes))
	for i, size := range sizes {
		switch size := size.(type) {
		case int:
			shape[i] = ir.Int(size)
		case string:
			shape[i] = ir.Symbol(size)
		case nil:
		default:
			return nil, errors.Errorf("a size must be an int, a string or nil, not %T", size)
		}
	}
	return shape, nil
}

func typeProto(info *ir.Info) *wire.TypeProto {
	if info == nil {
		return nil
	}
	x, dtype, item := &wire.TypeProto{}, new(int32(info.DType)), typeProto(info.Item)
	switch info.Kind {
	case ir.KindTensor:
		x.TensorType = &wire.TensorType{ElemType: dtype, Shape: shapeProto(info)}
	case ir.KindSequence:
		x.SequenceType = &wire.ItemType{ElemType: item}
	case ir.KindMap:
		x.MapType = &wire.MapType{KeyType: dtype, ValueType: item}
	case ir.KindOptional:
		x.OptionalType = &wire.ItemType{ElemType: item}
	default:
		return nil
	}
	return x
}

func shapeProto(info *ir.Info) *wire.TensorShapeProto {
	if !info.Ranked {
		return nil
	}
	x := &wire.TensorShapeProto{}
	for _, d := range info.Shape {
		dim := &wire.Dimension{}
		if size, ok := d.Int(); ok {
			dim.DimValue = new(int64(size))
		} else if name, ok := d.Symbol(); ok {
			dim.DimParam = &name
		}
		x.Dim = append(x.Dim, dim)
	}
	return x
}

func sparseProto(name string, t *tensor.Tensor) (*wire.SparseTensorProto, error) {
	if t == nil || t.DType().Size() == 0 || len(t.Shape()) == 0 {
		return nil, errors.New("a sparse tensor must hold numbers, and have a dimension")
	}
	var data []byte
	var places []int64
	for i, size := 0, t.DType().Size(); i < t.Len(); i++ {
		if element := t.Bytes()[i*size:][:size]; slices.Max(element) != 0 {
			data, places = append(data, element...), append(places, int64(i))
		}
	}
	values, err := tensor.FromBytes(t.DType(), data, len(places))
	if err != nil {
		return nil, err
	}
	x := &wire.SparseTensorProto{Dims: convert[int64](t.Shape())}
	if x.Values, err = wire.FromTensor(name, values); err != nil {
		return nil, err
	}
	x.Indices, err = wire.FromTensor("", tensor.Vector(places...))
	return x, err
}
