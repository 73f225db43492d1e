// Package combine folds values into others, for the libraries that index at run time.
package combine

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Func folds the elements of src into as many of dst.
type Func func(dst, src []byte)

// Replace is copy, without the call for the commonest single elements.
func Replace(dst, src []byte) {
	switch len(dst) {
	case 4:
		*(*[4]byte)(dst) = [4]byte(src)
	case 8:
		*(*[8]byte)(dst) = [8]byte(src)
	default:
		copy(dst, src)
	}
}

// Move folds values into what a tensor holds, after saving that to the journal if
// there is one. A nil Func goes the other way, and copies what is held to the values.
func (f Func) Move(held, values []byte, journal tile.Journal) {
	if f == nil {
		Replace(values, held)
		return
	}
	if journal != nil {
		journal.Save(held)
	}
	f(held, values)
}

// Op is a way to fold.
type Op string

// On bools, Add and Max are "or", and Mul and Min are "and". Max and Min pass NaN on.
const (
	Add Op = "add"
	Mul Op = "mul"
	Max Op = "max"
	Min Op = "min"
)

// For returns the function that applies op to a type.
func (op Op) For(dtype tensor.DType) (Func, error) {
	if makeFunc, ok := makers[dtype]; ok {
		if f := makeFunc(op); f != nil {
			return f, nil
		}
	}
	return nil, errors.Errorf("%s is not defined on %v", op, dtype)
}

var makers = map[tensor.DType]func(Op) Func{
	tensor.Int8: ordered[int8], tensor.Int16: ordered[int16], tensor.Int32: ordered[int32], tensor.Int64: ordered[int64],
	tensor.Uint8: ordered[uint8], tensor.Uint16: ordered[uint16], tensor.Uint32: ordered[uint32], tensor.Uint64: ordered[uint64],
	tensor.Float32: vectorised, tensor.Float64: ordered[float64],
	tensor.Complex64: arithmetic[complex64], tensor.Complex128: arithmetic[complex128],
	tensor.Float16: func(op Op) Func { return widened(op, false) }, tensor.BFloat16: func(op Op) Func { return widened(op, true) },
	tensor.Bool: func(op Op) Func { return ordered[uint8](map[Op]Op{Add: Max, Max: Max, Mul: Min, Min: Min}[op]) },
}

type realNumber interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

type number interface {
	realNumber | complex64 | complex128
}

func arithmetic[T number](op Op) Func {
	if op != Add && op != Mul {
		return nil
	}
	return func(dst, src []byte) { foldArithmetic(op, raw.As[T](dst), raw.As[T](src)) }
}

func ordered[T realNumber](op Op) Func {
	return func(dst, src []byte) { fold(op, raw.As[T](dst), raw.As[T](src)) }
}

var vectorFolds = map[Op]func(dst, a, b []float32){Add: kernel.Add, Mul: kernel.Mul, Max: kernel.Max, Min: kernel.Min}

// vectorised folds float32, with a kernel where there are enough to repay the call.
func vectorised(op Op) Func {
	const leastVector = 8
	foldVector := vectorFolds[op]
	return func(dstBytes, srcBytes []byte) {
		dst, src := raw.As[float32](dstBytes), raw.As[float32](srcBytes)
		if len(dst) < leastVector {
			fold(op, dst, src)
		} else {
			foldVector(dst, dst, src[:len(dst)])
		}
	}
}

func foldArithmetic[T number](op Op, dst, src []T) {
	if op == Add {
		for i := range dst {
			dst[i] += src[i]
		}
		return
	}
	for i := range dst {
		dst[i] *= src[i]
	}
}

func fold[T realNumber](op Op, dst, src []T) {
	switch op {
	case Max:
		for i := range dst {
			dst[i] = max(dst[i], src[i])
		}
	case Min:
		for i := range dst {
			dst[i] = min(dst[i], src[i])
		}
	default:
		foldArithmetic(op, dst, src)
	}
}

// widened folds float16 or bfloat16 by way of float32.
func widened(op Op, brain bool) Func {
	return func(dstBytes, srcBytes []byte) {
		var a, b [16]float32
		for dst, src := raw.As[uint16](dstBytes), raw.As[uint16](srcBytes); len(dst) > 0; {
			n := min(len(dst), len(a))
			if brain {
				kernel.BFloat16ToFloat32(a[:n], dst[:n])
				kernel.BFloat16ToFloat32(b[:n], src[:n])
				fold(op, a[:n], b[:n])
				kernel.Float32ToBFloat16(dst[:n], a[:n])
			} else {
				kernel.Float16ToFloat32(a[:n], dst[:n])
				kernel.Float16ToFloat32(b[:n], src[:n])
				fold(op, a[:n], b[:n])
				kernel.Float32ToFloat16(dst[:n], a[:n])
			}
			dst, src = dst[n:], src[n:]
		}
	}
}
