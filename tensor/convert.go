package tensor

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/minifloat"
	"github.com/inlay/inlay/internal/raw"
)

var narrowFloats = map[DType]*minifloat.Format{
	Float16:        minifloat.Float16,
	BFloat16:       minifloat.BFloat16,
	Float8E4M3FN:   minifloat.E4M3FN,
	Float8E4M3FNUZ: minifloat.E4M3FNUZ,
	Float8E5M2:     minifloat.E5M2,
	Float8E5M2FNUZ: minifloat.E5M2FNUZ,
	Float4E2M1:     minifloat.E2M1,
	Float8E8M0:     minifloat.E8M0,
}

type number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Float64s returns a converted copy of the elements. It is nil for strings and
// complex numbers.
func (t *Tensor) Float64s() []float64 { return elements[float64](t) }

// Int64s returns a converted copy of the elements, with floats truncated. It is
// nil for strings and complex numbers.
func (t *Tensor) Int64s() []int64 { return elements[int64](t) }

func elements[T int64 | float64](t *Tensor) []T {
	switch t.dtype {
	case Float32:
		return convert[T](raw.As[float32](t.data))
	case Float64:
		return convert[T](raw.As[float64](t.data))
	case Int8, Int4, Int2:
		return convert[T](raw.As[int8](t.data))
	case Int16:
		return convert[T](raw.As[int16](t.data))
	case Int32:
		return convert[T](raw.As[int32](t.data))
	case Int64:
		return convert[T](raw.As[int64](t.data))
	case Uint8, Uint4, Uint2, Bool:
		return convert[T](t.data)
	case Uint16:
		return convert[T](raw.As[uint16](t.data))
	case Uint32:
		return convert[T](raw.As[uint32](t.data))
	case Uint64:
		return convert[T](raw.As[uint64](t.data))
	}
	format := narrowFloats[t.dtype]
	if format == nil {
		return nil
	}
	codes := raw.As[uint16](t.data)
	if t.dtype.Size() == 1 {
		codes = convert[uint16](t.data)
	}
	values := make([]T, len(codes))
	for i, code := range codes {
		values[i] = T(format.Decode(code))
	}
	return values
}

func convert[To, From number](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// FromFloat64s converts values to a real or Bool tensor. Floats round to the
// nearest value, and integers truncate.
func FromFloat64s(dtype DType, values []float64, shape ...int) (*Tensor, error) {
	return fromNumbers(dtype, values, shape)
}

// FromInt64s converts values to a real or Bool tensor. Integers that do not fit wrap.
func FromInt64s(dtype DType, values []int64, shape ...int) (*Tensor, error) {
	return fromNumbers(dtype, values, shape)
}

func fromNumbers[T int64 | float64](dtype DType, values []T, shape []int) (*Tensor, error) {
	var data []byte
	switch format := narrowFloats[dtype]; {
	case dtype == Float32:
		data = raw.Bytes(convert[float32](values))
	case dtype == Float64:
		data = raw.Bytes(convert[float64](values))
	case dtype == Uint64:
		data = raw.Bytes(convert[uint64](values))
	case dtype.IsInteger():
		data = wrapIntegers(dtype, convert[int64](values))
	case dtype == Bool:
		data = make([]byte, len(values))
		for i, v := range values {
			if v != 0 {
				data[i] = 1
			}
		}
	case format != nil:
		codes := make([]uint16, len(values))
		for i, v := range values {
			x := float64(v)
			if n, ok := any(v).(int64); ok {
				x = minifloat.FromInteger(n)
			}
			codes[i] = format.Encode(x, false)
		}
		data = raw.Bytes(codes)
		if dtype.Size() == 1 {
			data = convert[uint8](codes)
		}
	default:
		return nil, errors.Errorf("a tensor of %v cannot be made from real numbers", dtype)
	}
	return FromBytes(dtype, data, shape...)
}

func wrapIntegers(dtype DType, values []int64) []byte {
	switch dtype.Size() {
	case 8:
		return raw.Bytes(values)
	case 4:
		return raw.Bytes(convert[int32](values))
	case 2:
		return raw.Bytes(convert[int16](values))
	}
	data, spare := convert[uint8](values), 8-dtype.Bits()
	for i, b := range data {
		if dtype.IsSigned() {
			data[i] = uint8(int8(b<<spare) >> spare)
		} else {
			data[i] = b << spare >> spare
		}
	}
	return data
}
