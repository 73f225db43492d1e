package ops

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// typeSet is a set of element types.
type typeSet uint64

const (
	floatTypes    typeSet = 1<<tensor.Float16 | 1<<tensor.BFloat16 | 1<<tensor.Float32 | 1<<tensor.Float64
	float8Types   typeSet = 1<<tensor.Float8E4M3FN | 1<<tensor.Float8E4M3FNUZ | 1<<tensor.Float8E5M2 | 1<<tensor.Float8E5M2FNUZ
	indexTypes    typeSet = 1<<tensor.Int32 | 1<<tensor.Int64
	signedTypes   typeSet = 1<<tensor.Int8 | 1<<tensor.Int16 | indexTypes
	unsignedTypes typeSet = 1<<tensor.Uint8 | 1<<tensor.Uint16 | 1<<tensor.Uint32 | 1<<tensor.Uint64
	byteTypes     typeSet = 1<<tensor.Int8 | 1<<tensor.Uint8
	boolType      typeSet = 1 << tensor.Bool
	integerTypes          = signedTypes | unsignedTypes
	numberTypes           = floatTypes | integerTypes
	// wideTypes is what products and sums are defined on.
	wideTypes = floatTypes | indexTypes | 1<<tensor.Uint32 | 1<<tensor.Uint64
	// allTypes leaves out only Undefined.
	allTypes      typeSet = 1<<(tensor.Int2+1) - 2
	castableTypes         = allTypes &^ (1<<tensor.Complex64 | 1<<tensor.Complex128)
)

func (s typeSet) has(d tensor.DType) bool { return s>>d&1 != 0 }

// check refuses a type outside the set.
func (s typeSet) check(what string, d tensor.DType) error {
	if s.has(d) {
		return nil
	}
	var allowed []tensor.DType
	for t := range tensor.Int2 + 1 {
		if s.has(t) {
			allowed = append(allowed, t)
		}
	}
	return errors.Errorf("%s has type %v, but must have one of %v", what, d, allowed)
}

// checkOperands checks that the inputs given are all of one type, which is in the set.
func (s typeSet) checkOperands(in ...*ir.Info) error {
	for _, info := range in[1:] {
		if info != nil && info.DType != in[0].DType {
			return errors.Errorf("inputs must have the same type, but have %v and %v", in[0].DType, info.DType)
		}
	}
	return s.check("the input", in[0].DType)
}

// ResolveAxis checks an axis, and counts a negative one from the end.
func ResolveAxis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, errors.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	if axis < 0 {
		return axis + rank, nil
	}
	return axis, nil
}

// ResolveAxes is ResolveAxis for a list, in which no axis may repeat.
func ResolveAxes(axes []int, rank int) ([]int, error) {
	resolved := make([]int, len(axes))
	for i, axis := range axes {
		axis, err := ResolveAxis(axis, rank)
		if err != nil {
			return nil, err
		}
		if slices.Contains(resolved[:i], axis) {
			return nil, errors.Errorf("axes %v name axis %d twice", axes, axis)
		}
		resolved[i] = axis
	}
	return resolved, nil
}

// BroadcastShapes returns the shape that a and b broadcast to.
func BroadcastShapes(a, b ir.Shape) (ir.Shape, error) {
	long, short := a, b
	if len(a) < len(b) {
		long, short = b, a
	}
	if long[len(long)-len(short):].Equal(short) {
		return long, nil
	}
	shape := slices.Clone(long)
	tail := shape[len(long)-len(short):]
	for i, d := range short {
		var ok bool
		if tail[i], ok = tail[i].Broadcast(d); !ok {
			return nil, errors.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return shape, nil
}

// checkBroadcastsTo checks that an input, if given, can be broadcast to a shape.
func checkBroadcastsTo(what string, info *ir.Info, shape ir.Shape) error {
	if info == nil {
		return nil
	}
	skip := len(shape) - info.Rank()
	for i, d := range info.Shape {
		if skip < 0 || d.Differs(ir.Int(1)) && d.Differs(shape[skip+i]) {
			return errors.Errorf("%s has shape %v, which does not broadcast to %v", what, info.Shape, shape)
		}
	}
	return nil
}

// checkHasShape checks that an input, if given, can have a shape.
func checkHasShape(what string, info *ir.Info, shape ...ir.Dim) error {
	if info == nil || slices.EqualFunc(info.Shape, shape, func(a, b ir.Dim) bool { return !a.Differs(b) }) {
		return nil
	}
	return errors.Errorf("%s has shape %v, but must have %v", what, info.Shape, ir.Shape(shape))
}

// checkOneElement checks that an input, if given, can be read as a scalar.
func checkOneElement(what string, info *ir.Info) error {
	if info != nil && info.Shape.Len().Differs(ir.Int(1)) {
		return errors.Errorf("%s has shape %v, but must be a scalar", what, info.Shape)
	}
	return nil
}

func checkLeastRank(what string, info *ir.Info, least int) error {
	if info.Rank() < least {
		return errors.Errorf("%s has shape %v, but must have rank %d or more", what, info.Shape, least)
	}
	return nil
}

// checkIntegerList checks an input, if given, that lists sizes, axes or positions.
func checkIntegerList(what string, info *ir.Info) error {
	if info == nil {
		return nil
	}
	if info.Rank() > 1 {
		return errors.Errorf("%s has shape %v, but must have rank 1", what, info.Shape)
	}
	return indexTypes.check(what, info.DType)
}

// firstFault returns the first error that is not nil.
func firstFault(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// unrankedInfo describes a tensor of which only the element type is known.
func unrankedInfo(dtype tensor.DType) *ir.Info { return &ir.Info{Kind: ir.KindTensor, DType: dtype} }

// withSize returns a copy of shape with one size changed.
func withSize(shape ir.Shape, axis int, size ir.Dim) ir.Shape {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// plainOp returns the parser of an operator that has no attributes.
func plainOp(op ir.Op) func(*Attributes) ir.Op { return func(*Attributes) ir.Op { return op } }
