package wire

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// DType converts a TensorProto.DataType.
func DType(code int32) (tensor.DType, error) {
	if code <= 0 || code > int32(tensor.Int2) {
		return 0, errors.Errorf("element type %d is not supported", code)
	}
	return tensor.DType(code), nil
}

// Sizes checks a shape, and returns it with its number of elements.
func Sizes(dims []int64) (shape []int, elements int, err error) {
	shape = make([]int, len(dims))
	elements, bound := 1, 1.0
	for i, size := range dims {
		if size < 0 {
			return nil, 0, errors.Errorf("shape %v has a negative size", dims)
		}
		if bound *= float64(max(size, 1)); bound >= math.MaxInt/16 {
			return nil, 0, errors.Errorf("shape %v has too many elements", dims)
		}
		shape[i] = int(size)
		elements *= int(size)
	}
	return shape, elements, nil
}

// Tensor converts a tensor whose data is in the message. The result may share x's memory.
func (x *TensorProto) Tensor() (*tensor.Tensor, error) {
	if x.GetDataLocation() == External {
		return nil, errors.New("the data is in an external file, which cannot be used here")
	}
	return x.TensorFrom(x.GetRawData())
}

// TensorFrom is Tensor with data in the place of raw_data.
func (x *TensorProto) TensorFrom(data []byte) (*tensor.Tensor, error) {
	dtype, err := DType(x.GetDataType())
	if err != nil {
		return nil, err
	}
	shape, n, err := Sizes(x.Dims)
	switch {
	case err != nil:
		return nil, err
	case x.Segment != nil:
		return nil, errors.New("tensors in segments are not supported")
	case dtype == tensor.String:
		return tensor.New(Strings(x.StringData), shape...)
	case len(data) == 0:
		data = x.typedData(dtype)
	}
	if want := StoredBytes(dtype, n); len(data) != want {
		return nil, errors.Errorf("%v%v takes %d bytes, but the data has %d", dtype, shape, want, len(data))
	}
	if dtype == tensor.Bool {
		data = normalise(data)
	} else if dtype.Bits() < 8 {
		data = unpack(dtype, data, n)
	} else if !raw.CanHold(data, dtype.Size()) {
		data = append(raw.Aligned(len(data))[:0], data...)
	}
	return tensor.FromBytes(dtype, data, shape...)
}

// StoredBytes is the length of the raw data of n elements.
func StoredBytes(dtype tensor.DType, n int) int {
	if bits := dtype.Bits(); bits < 8 {
		return intmath.CeilDiv(n*bits, 8)
	}
	return n * dtype.Size()
}

// Strings converts a repeated bytes field.
func Strings(list [][]byte) []string {
	texts := make([]string, len(list))
	for i, b := range list {
		texts[i] = string(b)
	}
	return texts
}

// Bytes is the inverse of [Strings].
func Bytes(texts []string) [][]byte {
	list := make([][]byte, len(texts))
	for i, s := range texts {
		list[i] = []byte(s)
	}
	return list
}

// typedData returns the field that holds dtype, laid out as raw_data would be.
func (x *TensorProto) typedData(dtype tensor.DType) []byte {
	switch dtype {
	case tensor.Float32, tensor.Complex64:
		return raw.Bytes(x.FloatData)
	case tensor.Float64, tensor.Complex128:
		return raw.Bytes(x.DoubleData)
	case tensor.Int64:
		return raw.Bytes(x.Int64Data)
	case tensor.Uint64:
		return raw.Bytes(x.Uint64Data)
	case tensor.Uint32:
		return narrow[uint32](x.Uint64Data)
	case tensor.Int32:
		return raw.Bytes(x.Int32Data)
	}
	if dtype.Size() == 2 {
		return narrow[uint16](x.Int32Data)
	}
	return narrow[uint8](x.Int32Data)
}

func narrow[To uint8 | uint16 | uint32, From int32 | uint64](from []From) []byte {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return raw.Bytes(to)
}

// normalise makes every true value 1, copying only if it must.
func normalise(bools []byte) []byte {
	if len(bools) == 0 || slices.Max(bools) <= 1 {
		return bools
	}
	normal := make([]byte, len(bools))
	for i, b := range bools {
		normal[i] = min(b, 1)
	}
	return normal
}

// unpack gives each of n narrow elements a byte. The first is in the lowest bits.
func unpack(dtype tensor.DType, packed []byte, n int) []byte {
	data, bits, signed := make([]byte, n), uint(dtype.Bits()), dtype.IsSigned()
	for i := range data {
		at := uint(i) * bits
		top := packed[at/8] >> (at % 8) << (8 - bits)
		if signed {
			data[i] = byte(int8(top) >> (8 - bits))
		} else {
			data[i] = top >> (8 - bits)
		}
	}
	return data
}

func pack(dtype tensor.DType, data []byte) []byte {
	packed, bits := make([]byte, StoredBytes(dtype, len(data))), dtype.Bits()
	for i, b := range data {
		packed[i*bits/8] |= b & (1<<bits - 1) << (i * bits % 8)
	}
	return packed
}

// FromTensor returns the message for t. It may share t's memory.
func FromTensor(name string, t *tensor.Tensor) (*TensorProto, error) {
	if t == nil || t.DType() == tensor.Undefined {
		return nil, errors.New("the tensor is nil or has no type")
	}
	x := &TensorProto{Name: &name, DataType: new(int32(t.DType()))}
	for _, size := range t.Shape() {
		x.Dims = append(x.Dims, int64(size))
	}
	switch {
	case t.DType() == tensor.String:
		texts, err := tensor.Data[string](t)
		x.StringData = Bytes(texts)
		return x, err
	case t.DType().Bits() < 8:
		x.RawData = pack(t.DType(), t.Bytes())
	default:
		x.RawData = t.Bytes()
	}
	return x, nil
}
