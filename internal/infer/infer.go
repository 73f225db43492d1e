// Package infer has the rules of types and shapes that the Infer methods of ops share.
package infer

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Types is a set of element types.
type Types uint64

// The sets that operators are defined on.
const (
	Floats   Types = 1<<tensor.Float16 | 1<<tensor.BFloat16 | 1<<tensor.Float32 | 1<<tensor.Float64
	Float8s  Types = 1<<tensor.Float8E4M3FN | 1<<tensor.Float8E4M3FNUZ | 1<<tensor.Float8E5M2 | 1<<tensor.Float8E5M2FNUZ
	Indexes  Types = 1<<tensor.Int32 | 1<<tensor.Int64
	Signed   Types = 1<<tensor.Int8 | 1<<tensor.Int16 | Indexes
	Unsigned Types = 1<<tensor.Uint8 | 1<<tensor.Uint16 | 1<<tensor.Uint32 | 1<<tensor.Uint64
	Bytes    Types = 1<<tensor.Int8 | 1<<tensor.Uint8
	Bool     Types = 1 << tensor.Bool
	Int32    Types = 1 << tensor.Int32
	Int64    Types = 1 << tensor.Int64
	Float32  Types = 1 << tensor.Float32
	Complex  Types = 1<<tensor.Complex64 | 1<<tensor.Complex128
	Integers       = Signed | Unsigned
	Numbers        = Floats | Integers
	// WideNumbers is what products and sums are defined on.
	WideNumbers = Floats | Indexes | 1<<tensor.Uint32 | 1<<tensor.Uint64
	// AllTypes leaves out only Undefined.
	AllTypes Types = 1<<(tensor.Int2+1) - 2
	// Comparable is what can be told from zero, and from its like.
	Comparable = Numbers | Bool | Complex | 1<<tensor.String
	Castable   = AllTypes &^ Complex
)

// Has reports whether the set holds a type.
func (s Types) Has(d tensor.DType) bool { return s>>d&1 != 0 }

// Check refuses a type outside the set.
func (s Types) Check(what string, d tensor.DType) error {
	if s.Has(d) {
		return nil
	}
	var allowed []tensor.DType
	for t := range tensor.Int2 + 1 {
		if s.Has(t) {
			allowed = append(allowed, t)
		}
	}
	return errors.Errorf("%s has type %v, but must have one of %v", what, d, allowed)
}

// CheckOperands checks that the inputs given are all of one type, which is in the set.
func (s Types) CheckOperands(in ...*ir.Info) error {
	for _, info := range in[1:] {
		if info != nil && info.DType != in[0].DType {
			return errors.Errorf("inputs must have the same type, but have %v and %v", in[0].DType, info.DType)
		}
	}
	return s.Check("the input", in[0].DType)
}

// Axis checks an axis, and counts a negative one from the end.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, errors.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	if axis < 0 {
		return axis + rank, nil
	}
	return axis, nil
}

// Axes is Axis for a list, in which no axis may repeat.
func Axes(axes []int, rank int) ([]int, error) {
	resolved, named := make([]int, len(axes)), make([]bool, rank)
	for i, axis := range axes {
		axis, err := Axis(axis, rank)
		if err != nil {
			return nil, err
		}
		if named[axis] {
			return nil, errors.Errorf("axes %v name axis %d twice", axes, axis)
		}
		resolved[i], named[axis] = axis, true
	}
	return resolved, nil
}

// Broadcast returns the shape that a and b broadcast to.
func Broadcast(a, b ir.Shape) (ir.Shape, error) {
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

// CheckBroadcastsTo checks that an input, if given, can be broadcast to a shape.
func CheckBroadcastsTo(what string, info *ir.Info, shape ir.Shape) error {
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

// CheckShape checks that an input, if given, can have a shape.
func CheckShape(what string, info *ir.Info, shape ...ir.Dim) error {
	if info == nil || slices.EqualFunc(info.Shape, shape, func(a, b ir.Dim) bool { return !a.Differs(b) }) {
		return nil
	}
	return errors.Errorf("%s has shape %v, but must have %v", what, info.Shape, ir.Shape(shape))
}

// CheckOneElement checks that an input, if given, can be read as a scalar.
func CheckOneElement(what string, info *ir.Info) error {
	if info != nil && info.Shape.Len().Differs(ir.Int(1)) {
		return errors.Errorf("%s has shape %v, but must be a scalar", what, info.Shape)
	}
	return nil
}

// CheckLeastRank checks that an input has at least so many dimensions.
func CheckLeastRank(what string, info *ir.Info, least int) error {
	if info.Rank() < least {
		return errors.Errorf("%s has shape %v, but must have rank %d or more", what, info.Shape, least)
	}
	return nil
}

// CheckIntegerList checks an input, if given, that lists sizes, axes or positions.
func CheckIntegerList(what string, info *ir.Info) error {
	if info == nil {
		return nil
	}
	if info.Rank() > 1 {
		return errors.Errorf("%s has shape %v, but must have rank 1", what, info.Shape)
	}
	return Indexes.Check(what, info.DType)
}

// Unranked describes a tensor of which only the element type is known.
func Unranked(dtype tensor.DType) *ir.Info { return &ir.Info{Kind: ir.KindTensor, DType: dtype} }

// WithSize returns a copy of shape with one size changed.
//
//go:noinline
func WithSize(shape ir.Shape, axis int, size ir.Dim) ir.Shape {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// MatMulShape returns the shape of a matrix product, in which an operand may be a vector and batches broadcast.
func MatMulShape(a, b ir.Shape) (ir.Shape, error) {
	if len(a) == 0 || len(b) == 0 {
		return nil, errors.Errorf("cannot multiply %v by %v: an operand is a scalar", a, b)
	}
	batchA, batchB := max(len(a)-2, 0), max(len(b)-2, 0)
	if a[len(a)-1].Differs(b[batchB]) {
		return nil, errors.Errorf("cannot multiply %v by %v: the inner sizes are %v and %v", a, b, a[len(a)-1], b[batchB])
	}
	batch, err := Broadcast(a[:batchA], b[:batchB])
	if err != nil {
		return nil, errors.WithMessagef(err, "cannot multiply %v by %v", a, b)
	}
	return slices.Concat(batch, a[batchA:len(a)-1], b[batchB+1:]), nil
}

// KnownCondition returns the value of one bool, if it is known.
func KnownCondition(info *ir.Info) (holds, known bool) {
	if info.Const == nil || info.DType != tensor.Bool || info.Const.Len() != 1 {
		return false, false
	}
	return info.Const.Bytes()[0] != 0, true
}
