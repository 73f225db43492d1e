package onnx

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/onnxpb"
)

func initializerNames(g *onnxpb.GraphProto) []string {
	var names []string
	for _, x := range g.Initializer {
		names = append(names, x.GetName())
	}
	for _, x := range g.SparseInitializer {
		names = append(names, x.GetValues().GetName())
	}
	return names
}

// fedInputs lists the inputs that have no initializer.
func fedInputs(g *onnxpb.GraphProto) []*onnxpb.ValueInfoProto {
	constant := map[string]bool{}
	for _, name := range initializerNames(g) {
		constant[name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Input), func(x *onnxpb.ValueInfoProto) bool { return constant[x.GetName()] })
}

func (m *Model) ports(role string, list []*onnxpb.ValueInfoProto) ([]Port, error) {
	ports := make([]Port, len(list))
	for i, x := range list {
		info, err := m.limits.declared(x.Type, declaredDim)
		if err != nil {
			return nil, errors.WithMessagef(err, "%s %q", role, x.GetName())
		}
		ports[i] = Port{x.GetName(), info}
	}
	return ports, nil
}

type dimension = onnxpb.TensorShapeProto_Dimension

func declaredDim(x *dimension) ir.Dim {
	// Some exporters write "?" for every size that they do not know.
	if name := x.GetDimParam(); name != "" && name != "?" {
		return ir.Symbol(name)
	}
	return fixedDim(x)
}

func fixedDim(x *dimension) ir.Dim {
	if size, ok := x.Value.(*onnxpb.TensorShapeProto_Dimension_DimValue); ok && size.DimValue >= 0 {
		return ir.Int(int(size.DimValue))
	}
	return ir.Unknown()
}

// info converts a type for the compiler to rely on. It drops the shapes of items,
// since exporters declare one shape for items of many.
func (l Limits) info(x *onnxpb.TypeProto, dim func(*dimension) ir.Dim) (*ir.Info, error) {
	if x.GetTensorType() == nil && x.GetSparseTensorType() == nil {
		dim = nil
	}
	return l.declared(x, dim)
}

// declared converts a type as the file states it. With a nil dim, it drops the shapes.
func (l Limits) declared(x *onnxpb.TypeProto, dim func(*dimension) ir.Dim) (*ir.Info, error) {
	info := &ir.Info{}
	var item *onnxpb.TypeProto
	var err error
	switch x := x.GetValue().(type) {
	case *onnxpb.TypeProto_TensorType:
		return l.tensorInfo(x.TensorType.GetElemType(), x.TensorType.GetShape(), dim)
	case *onnxpb.TypeProto_SparseTensorType:
		return l.tensorInfo(x.SparseTensorType.GetElemType(), x.SparseTensorType.GetShape(), dim)
	case *onnxpb.TypeProto_SequenceType:
		info.Kind, item = ir.KindSequence, x.SequenceType.GetElemType()
	case *onnxpb.TypeProto_OptionalType:
		info.Kind, item = ir.KindOptional, x.OptionalType.GetElemType()
	case *onnxpb.TypeProto_MapType:
		info.Kind, item = ir.KindMap, x.MapType.GetValueType()
		info.DType, err = onnxpb.DType(x.MapType.GetKeyType())
	case *onnxpb.TypeProto_OpaqueType:
		err = errors.New("opaque types are not supported")
	}
	if err == nil && item != nil {
		info.Item, err = l.declared(item, dim)
	}
	return info, err
}

func (l Limits) tensorInfo(code int32, shape *onnxpb.TensorShapeProto, dim func(*dimension) ir.Dim) (*ir.Info, error) {
	if code == 0 {
		return &ir.Info{}, nil
	}
	dtype, err := onnxpb.DType(code)
	if err != nil || shape == nil || dim == nil {
		return &ir.Info{Kind: ir.KindTensor, DType: dtype}, err
	}
	if err := l.checkRank(len(shape.Dim)); err != nil {
		return nil, err
	}
	dims, known := make(ir.Shape, len(shape.Dim)), make([]int64, len(shape.Dim))
	for i, d := range shape.Dim {
		dims[i], known[i] = dim(d), max(d.GetDimValue(), 0)
	}
	_, _, err = onnxpb.Sizes(known)
	return ir.TensorInfo(dtype, dims), err
}
