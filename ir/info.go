package ir

import (
	"github.com/inlay/inlay/tensor"
)

// Kind is the sort of a value.
type Kind uint8

// The kinds of value.
const (
	KindUnknown Kind = iota
	KindTensor
	KindSequence
	KindMap
	KindOptional
)

var kindNames = [...]string{"unknown", "tensor", "sequence", "map", "optional"}

func (k Kind) String() string { return kindNames[k] }

// MaxElems is the length of the longest tensor whose elements are followed one by one.
const MaxElems = 64

// Info is what is known about a value before it is computed. An Info is never
// changed once it is shared, nor are the slices in it. The zero value knows nothing.
type Info struct {
	Kind Kind
	// DType is a tensor's element type, or a map's key type.
	DType tensor.DType
	// Ranked says whether Shape is known, even if none of its sizes is.
	Ranked bool
	Shape  Shape
	// Item describes what a sequence, map or optional holds. It may be nil.
	Item *Info
	// Const is the tensor itself, when it is known.
	Const *tensor.Tensor
	// Elems is the elements of a short integer or bool tensor that is known only
	// in part or in symbols. Read it through [Info.Elements].
	Elems []Dim
}

// TensorInfo describes a tensor of known rank.
//
//go:noinline
func TensorInfo(dtype tensor.DType, shape Shape) *Info {
	return &Info{Kind: KindTensor, DType: dtype, Ranked: true, Shape: shape}
}

// ConstInfo describes a tensor that is known whole.
func ConstInfo(t *tensor.Tensor) *Info {
	info := TensorInfo(t.DType(), Dims(t.Shape()...))
	info.Const = t
	return info
}

// InfoOf describes the kind, type and shape of v, but not its contents.
func InfoOf(v tensor.Value) *Info {
	switch v := v.(type) {
	case *tensor.Tensor:
		return TensorInfo(v.DType(), Dims(v.Shape()...))
	case tensor.Sequence:
		return &Info{Kind: KindSequence}
	case tensor.Map:
		return &Info{Kind: KindMap, DType: v.Keys.DType()}
	case tensor.Optional:
		return &Info{Kind: KindOptional}
	}
	return &Info{}
}

// WithElements describes an integer or bool tensor by its elements. If all are
// plain numbers, the result is a constant.
func WithElements(dtype tensor.DType, shape Shape, elems []Dim) *Info {
	info := TensorInfo(dtype, shape)
	sizes, ok := shape.Ints()
	if !ok || len(elems) > MaxElems || !followed(dtype) {
		return info
	}
	if !Shape(elems).IsConcrete() {
		info.Elems = elems
		return info
	}
	numbers := make([]int64, len(elems))
	for i, d := range elems {
		numbers[i] = int64(d.constant)
	}
	if t, err := tensor.FromInt64s(dtype, numbers, sizes...); err == nil {
		info.Const = t
	}
	return info
}

// followed reports whether shape arithmetic is evaluated in a type.
func followed(dtype tensor.DType) bool {
	return dtype == tensor.Int64 || dtype == tensor.Int32 || dtype == tensor.Bool
}

// Rank returns the number of dimensions of a ranked tensor.
func (i *Info) Rank() int { return len(i.Shape) }

// IsConcrete reports whether the value is a tensor whose type and sizes are all known.
func (i *Info) IsConcrete() bool { return i.Kind == KindTensor && i.Ranked && i.Shape.IsConcrete() }

// Elements returns the elements of an int64, int32 or bool tensor of at most
// [MaxElems], if anything is known of them. Some may be [Unknown].
func (i *Info) Elements() ([]Dim, bool) {
	if i.Const == nil || i.Const.Len() > MaxElems || !followed(i.DType) {
		return i.Elems, i.Elems != nil
	}
	return constElements(i.Const), true
}

func constElements(t *tensor.Tensor) []Dim {
	elems := make([]Dim, t.Len())
	for k, n := range t.Int64s() {
		elems[k] = Unknown()
		if int64(int(n)) == n {
			elems[k] = Int(int(n))
		}
	}
	return elems
}

// Type returns i without what it knows of the contents.
//
//go:noinline
func (i *Info) Type() *Info {
	if i.Const == nil && i.Elems == nil {
		return i
	}
	return TensorInfo(i.DType, i.Shape)
}

// String gives the type, as in "float32[batch 3]".
func (i *Info) String() string {
	switch {
	case i.Kind == KindTensor && i.Ranked:
		return i.DType.String() + i.Shape.String()
	case i.Kind == KindTensor:
		return i.DType.String() + "[...]"
	case i.Item == nil:
		return i.Kind.String()
	case i.Kind == KindMap:
		return "map(" + i.DType.String() + ", " + i.Item.String() + ")"
	}
	return i.Kind.String() + "(" + i.Item.String() + ")"
}
