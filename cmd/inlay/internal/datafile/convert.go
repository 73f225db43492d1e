package datafile

import (
	"math"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// convert changes t's element type. Floats may round; any other loss is an error.
func (r *reader) convert(t *tensor.Tensor, to tensor.DType) (*tensor.Tensor, error) {
	from := t.DType()
	if to == from || to == tensor.Undefined {
		return t, nil
	}
	r.notef("converted %v to %v", from, to)
	switch {
	case from == tensor.Complex128 && to == tensor.Complex64:
		parts, err := tensor.FromBytes(tensor.Float64, t.Bytes(), 2*t.Len())
		if err != nil {
			return nil, err
		}
		if parts, err = toFloats(tensor.Float32, parts.Float64s(), parts.Shape(), element); err != nil {
			return nil, err
		}
		return tensor.FromBytes(to, parts.Bytes(), t.Shape()...)
	case !isReal(from) || !isReal(to):
		return nil, errors.Errorf("the data is %v, but the model wants %v", from, to)
	case to.IsFloat():
		return toFloats(to, t.Float64s(), t.Shape(), element)
	}
	return toIntegers(to, t)
}

func isReal(d tensor.DType) bool { return d.IsFloat() || d.IsInteger() || d == tensor.Bool }

// A locator says where in the file the i-th element is.
type locator func(i int) string

func element(i int) string { return "element " + strconv.Itoa(i) }

func isFinite(v float64) bool { return !math.IsInf(v, 0) && !math.IsNaN(v) }

func toFloats(to tensor.DType, values []float64, shape []int, where locator) (*tensor.Tensor, error) {
	t, err := tensor.FromFloat64s(to, values, shape...)
	if err != nil {
		return nil, err
	}
	for i, rounded := range t.Float64s() {
		if isFinite(values[i]) != isFinite(rounded) {
			return nil, errors.Errorf("%s: %v does not fit in %v", where(i), values[i], to)
		}
	}
	return t, nil
}

// An integer is any value of int64 or uint64, in two's complement.
type integer struct {
	bits     int64
	negative bool
}

func (n integer) fitsIn(d tensor.DType) bool {
	switch {
	case d == tensor.Bool:
		return n.bits == 0 || n.bits == 1
	case n.negative:
		return d.IsSigned() && n.bits>>(d.Bits()-1) == -1
	case d.IsSigned():
		return uint64(n.bits)>>(d.Bits()-1) == 0
	}
	return uint64(n.bits)>>d.Bits() == 0
}

func (n integer) String() string {
	if n.negative {
		return strconv.FormatInt(n.bits, 10)
	}
	return strconv.FormatUint(uint64(n.bits), 10)
}

func toIntegers(to tensor.DType, t *tensor.Tensor) (*tensor.Tensor, error) {
	from, values, floats := t.DType(), t.Int64s(), t.Float64s()
	for i, v := range floats {
		if from.IsFloat() {
			if v != math.Trunc(v) || v < -(1<<63) || v >= 1<<64 {
				return nil, errors.Errorf("%s: %v is not a whole number that fits in %v", element(i), v, to)
			}
			if v > 0 {
				values[i] = int64(uint64(v))
			}
		}
		if n := (integer{values[i], v < 0}); !n.fitsIn(to) {
			return nil, errors.Errorf("%s: %v does not fit in %v", element(i), n, to)
		}
	}
	return tensor.FromInt64s(to, values, t.Shape()...)
}
