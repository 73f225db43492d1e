// Package tensor holds values on the host: tensors, and the sequences, maps
// and optionals that ONNX builds from them.
package tensor

import "strconv"

// DType is an element type. The numbers are those of ONNX's TensorProto.DataType.
//
// Types narrower than a byte take a whole byte per element in memory. The
// signed ones are sign-extended.
type DType uint8

// The element types.
const (
	Undefined DType = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
)

type class uint8

const (
	otherClass class = iota
	floatClass
	signedClass
	unsignedClass
)

type traits struct {
	name  string
	bits  int
	class class
}

var dtypes = [256]traits{
	Undefined:      {"undefined", 0, otherClass},
	Float32:        {"float32", 32, floatClass},
	Uint8:          {"uint8", 8, unsignedClass},
	Int8:           {"int8", 8, signedClass},
	Uint16:         {"uint16", 16, unsignedClass},
	Int16:          {"int16", 16, signedClass},
	Int32:          {"int32", 32, signedClass},
	Int64:          {"int64", 64, signedClass},
	String:         {"string", 0, otherClass},
	Bool:           {"bool", 8, otherClass},
	Float16:        {"float16", 16, floatClass},
	Float64:        {"float64", 64, floatClass},
	Uint32:         {"uint32", 32, unsignedClass},
	Uint64:         {"uint64", 64, unsignedClass},
	Complex64:      {"complex64", 64, otherClass},
	Complex128:     {"complex128", 128, otherClass},
	BFloat16:       {"bfloat16", 16, floatClass},
	Float8E4M3FN:   {"float8e4m3fn", 8, floatClass},
	Float8E4M3FNUZ: {"float8e4m3fnuz", 8, floatClass},
	Float8E5M2:     {"float8e5m2", 8, floatClass},
	Float8E5M2FNUZ: {"float8e5m2fnuz", 8, floatClass},
	Uint4:          {"uint4", 4, unsignedClass},
	Int4:           {"int4", 4, signedClass},
	Float4E2M1:     {"float4e2m1", 4, floatClass},
	Float8E8M0:     {"float8e8m0", 8, floatClass},
	Uint2:          {"uint2", 2, unsignedClass},
	Int2:           {"int2", 2, signedClass},
}

func (d DType) String() string {
	if name := dtypes[d].name; name != "" {
		return name
	}
	return "dtype(" + strconv.Itoa(int(d)) + ")"
}

// Bits is the width of the type's values. It is 0 for String and for unknown types.
func (d DType) Bits() int { return dtypes[d].bits }

// Size is the number of bytes that one element takes in memory.
func (d DType) Size() int { return (dtypes[d].bits + 7) / 8 }

// IsFloat reports whether d is a real floating-point type of any width.
func (d DType) IsFloat() bool { return dtypes[d].class == floatClass }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return d.IsSigned() || dtypes[d].class == unsignedClass }

// IsSigned reports whether d is a signed integer type.
func (d DType) IsSigned() bool { return dtypes[d].class == signedClass }

// Element is a Go type that is an element type as it stands, or int, which stands
// for Int64. Tensors of the other types are made with [FromBytes] or [FromFloat64s].
type Element interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		bool | string | complex64 | complex128 | int
}

// DTypeOf returns the element type that T stands for.
//
//go:noinline
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64, *int:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *bool:
		return Bool
	case *string:
		return String
	case *complex64:
		return Complex64
	default:
		return Complex128
	}
}
