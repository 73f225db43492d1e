package onnx

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/wire"
)

func initializerNames(g *wire.GraphProto) []string {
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
func fedInputs(g *wire.GraphProto) []*wire.ValueInfoProto {
	constant := map[string]bool{}
	for _, name := range initializerNames(g) {
		constant[name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Input), func(x *wire.ValueInfoProto) bool { return constant[x.GetName()] })
}

func (m *Model) ports(role string, list []*wire.ValueInfoProto) ([]Port, error) {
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

func declaredDim(x *wire.Dimension) ir.Dim {
	// Some exporters write "?" for every size that they do not know.
	if name := x.GetDimParam(); name != "" && name != "?" {
		return ir.Symbol(name)
	}
	return fixedDim(x)
}

func fixedDim(x *wire.Dimension) ir.Dim {
	if x.DimValue != nil && *x.DimValue >= 0 {
		return ir.Int(int(*x.DimValue))
	}
	return ir.Unknown()
}

// info converts a type for the compiler to rely on. It drops the shapes of items,
// since exporters declare one shape for items of many.
func (l Limits) info(x *wire.TypeProto, dim func(*wire.Dimension) ir.Dim) (*ir.Info, error) {
	if x != nil && x.TensorType == nil && x.SparseTensorType == nil {
		dim = nil
	}
	return l.declared(x, dim)
}

// declared converts a type as the file states it. With a nil dim, it drops the shapes.
func (l Limits) declared(x *wire.TypeProto, dim func(*wire.Dimension) ir.Dim) (*ir.Info, error) {
	info := &ir.Info{}
	var item *wire.TypeProto
	var err error
	switch {
	case x == nil:
	case x.TensorType != nil, x.SparseTensorType != nil:
		t := cmp.Or(x.TensorType, x.SparseTensorType)
		return l.tensorInfo(t.GetElemType(), t.Shape, dim)
	case x.SequenceType != nil:
		info.Kind, item = ir.KindSequence, x.SequenceType.ElemType
	case x.OptionalType != nil:
		info.Kind, item = ir.KindOptional, x.OptionalType.ElemType
	case x.MapType != nil:
		info.Kind, item = ir.KindMap, x.MapType.ValueType
		info.DType, err = wire.DType(x.MapType.GetKeyType())
	case x.OpaqueType != nil:
		err = errors.New("opaque types are not supported")
	}
	if err == nil && item != nil {
		info.Item, err = l.declared(item, dim)
	}
	return info, err
}

func (l Limits) tensorInfo(code int32, shape *wire.TensorShapeProto, dim func(*wire.Dimension) ir.Dim) (*ir.Info, error) {
	if code == 0 {
		return &ir.Info{}, nil
	}
	dtype, err := wire.DType(code)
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
	_, _, err = wire.Sizes(known)
	return ir.TensorInfo(dtype, dims), err
}
