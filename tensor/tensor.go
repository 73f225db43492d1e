package tensor

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/raw"
)

// Tensor is a dense array in row-major order.
type Tensor struct {
	dtype   DType
	shape   []int
	data    []byte
	strings []string
}

// New wraps data, without copying it, as a tensor of the given shape. An empty
// shape means a scalar. Go's int is copied, as Int64.
func New[T Element](data []T, shape ...int) (*Tensor, error) {
	n, err := count(shape)
	if err != nil {
		return nil, err
	}
	if n != len(data) {
		return nil, errors.Errorf("shape %v holds %d elements, but %d were given", shape, n, len(data))
	}
	t := wrap(data)
	t.shape = slices.Clone(shape)
	return t, nil
}

// Scalar returns a tensor of rank 0.
//
//go:noinline
func Scalar[T Element](value T) *Tensor { return wrap([]T{value}) }

// Vector wraps values, without copying them, as a tensor of rank 1. Go's int is copied, as Int64.
//
//go:noinline
func Vector[T Element](values ...T) *Tensor {
	t := wrap(values)
	t.shape = []int{len(values)}
	return t
}

func wrap[T Element](data []T) *Tensor {
	switch data := any(data).(type) {
	case []string:
		return &Tensor{dtype: String, strings: data}
	case []int:
		return &Tensor{dtype: Int64, data: raw.Bytes(widen(data))}
	}
	return &Tensor{dtype: DTypeOf[T](), data: raw.Bytes(data)}
}

// FromBytes wraps little-endian data, without copying it, as a tensor of any
// type but String.
func FromBytes(dtype DType, data []byte, shape ...int) (*Tensor, error) {
	n, err := count(shape)
	if err != nil {
		return nil, err
	}
	if dtype.Size() == 0 {
		return nil, errors.Errorf("a tensor of %v cannot be made from bytes", dtype)
	}
	if n*dtype.Size() != len(data) {
		return nil, errors.Errorf("%v%v takes %d bytes, but %d were given", dtype, shape, n*dtype.Size(), len(data))
	}
	return &Tensor{dtype: dtype, shape: slices.Clone(shape), data: data}, nil
}

// Zeros returns a tensor whose bytes are all zero, or whose strings are all empty.
func Zeros(dtype DType, shape ...int) (*Tensor, error) {
	n, err := count(shape)
	if err != nil {
		return nil, err
	}
	if dtype == String {
		return New(make([]string, n), shape...)
	}
	return FromBytes(dtype, make([]byte, n*dtype.Size()), shape...)
}

// maxElements keeps the byte count of the widest type within an int.
const maxElements = math.MaxInt / 16

func count(shape []int) (int, error) {
	n, empty := uint64(1), false
	for _, size := range shape {
		if size < 0 {
			return 0, errors.Errorf("shape %v has a negative size", slices.Clone(shape))
		}
		empty = empty || size == 0
		high, low := bits.Mul64(n, uint64(max(size, 1)))
		if high != 0 || low > maxElements {
			return 0, errors.Errorf("shape %v has too many elements", slices.Clone(shape))
		}
		n = low
	}
	if empty {
		return 0, nil
	}
	return int(n), nil
}

// Data returns the elements of v, which must be a tensor of type T. The slice
// shares the tensor's memory. For Go's int it is a copy, of integers of any type.
func Data[T Element](v Value) ([]T, error) {
	t, ok := v.(*Tensor)
	if !ok || t == nil {
		return nil, errors.Errorf("the value is not a tensor but %v", v)
	}
	if _, wantsInts := any([]T(nil)).([]int); wantsInts {
		ints, err := t.ints()
		return any(ints).([]T), err
	}
	if want := DTypeOf[T](); t.dtype != want {
		return nil, errors.Errorf("the tensor holds %v, not %v", t.dtype, want)
	}
	if strings, ok := any(t.strings).([]T); ok {
		return strings, nil
	}
	return raw.As[T](t.data), nil
}

// DType returns the element type.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the size of each dimension. The caller must not change it.
func (t *Tensor) Shape() []int { return t.shape }

// Len returns the number of elements.
func (t *Tensor) Len() int {
	if t.dtype.Size() == 0 {
		return len(t.strings)
	}
	return len(t.data) / t.dtype.Size()
}

// Bytes returns the tensor's own memory. It is nil for strings.
func (t *Tensor) Bytes() []byte { return t.data }

// Reshape returns a tensor of another shape that shares t's memory.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	if t.dtype == String {
		return New(t.strings, shape...)
	}
	return FromBytes(t.dtype, t.data, shape...)
}

// Clone returns a copy that shares no memory with t.
//
//go:noinline
func (t *Tensor) Clone() *Tensor {
	return &Tensor{dtype: t.dtype, shape: t.shape, data: slices.Clone(t.data), strings: slices.Clone(t.strings)}
}

// String gives the type and shape, as in "float32[1 3]".
func (t *Tensor) String() string { return fmt.Sprintf("%v%v", t.dtype, t.shape) }
