package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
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

func typeProto(info *ir.Info) *onnxpb.TypeProto {
	if info == nil {
		return nil
	}
	x, dtype, item := &onnxpb.TypeProto{}, new(int32(info.DType)), typeProto(info.Item)
	switch info.Kind {
	case ir.KindTensor:
		x.Value = &onnxpb.TypeProto_TensorType{TensorType: &onnxpb.TypeProto_Tensor{ElemType: dtype, Shape: shapeProto(info)}}
	case ir.KindSequence:
		x.Value = &onnxpb.TypeProto_SequenceType{SequenceType: &onnxpb.TypeProto_Sequence{ElemType: item}}
	case ir.KindMap:
		x.Value = &onnxpb.TypeProto_MapType{MapType: &onnxpb.TypeProto_Map{KeyType: dtype, ValueType: item}}
	case ir.KindOptional:
		x.Value = &onnxpb.TypeProto_OptionalType{OptionalType: &onnxpb.TypeProto_Optional{ElemType: item}}
	default:
		return nil
	}
	return x
}

func shapeProto(info *ir.Info) *onnxpb.TensorShapeProto {
	if !info.Ranked {
		return nil
	}
	x := &onnxpb.TensorShapeProto{}
	for _, d := range info.Shape {
		dim := &onnxpb.TensorShapeProto_Dimension{}
		if size, ok := d.Int(); ok {
			dim.Value = &onnxpb.TensorShapeProto_Dimension_DimValue{DimValue: int64(size)}
		} else if name, ok := d.Symbol(); ok {
			dim.Value = &onnxpb.TensorShapeProto_Dimension_DimParam{DimParam: name}
		}
		x.Dim = append(x.Dim, dim)
	}
	return x
}

func sparseProto(name string, t *tensor.Tensor) (*onnxpb.SparseTensorProto, error) {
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
	x := &onnxpb.SparseTensorProto{Dims: convert[int64](t.Shape())}
	if x.Values, err = onnxpb.FromTensor(name, values); err != nil {
		return nil, err
	}
	x.Indices, err = onnxpb.FromTensor("", tensor.Vector(places...))
	return x, err
}
