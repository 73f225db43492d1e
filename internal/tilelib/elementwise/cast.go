package elementwise

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/minifloat"
	"github.com/inlay/inlay/tensor"
)

var formats = map[tensor.DType]*minifloat.Format{
	tensor.Float16: minifloat.Float16, tensor.BFloat16: minifloat.BFloat16,
	tensor.Float8E4M3FN: minifloat.E4M3FN, tensor.Float8E4M3FNUZ: minifloat.E4M3FNUZ,
	tensor.Float8E5M2: minifloat.E5M2, tensor.Float8E5M2FNUZ: minifloat.E5M2FNUZ,
	tensor.Float4E2M1: minifloat.E2M1, tensor.Float8E8M0: minifloat.E8M0,
}

// conversionStep returns the first step on the way from one type to another, and the type that it reaches.
func conversionStep(from, to tensor.DType, rounding expr.Rounding) (*routine, tensor.DType) {
	switch {
	case formats[from] != nil:
		return decoding(from), tensor.Float32
	case formats[to] != nil:
		// The type that is rounded must hold the source exactly, or there would be two roundings.
		exact := tensor.Float64
		if to.Bits() == 16 && (from == tensor.Float32 || from.Bits() <= 16) {
			exact = tensor.Float32
		}
		if from == exact {
			return encoding(from, to, rounding), to
		}
		switch from {
		case tensor.Int64:
			return unary(divisionCost, roundToOdd[int64]), tensor.Float64
		case tensor.Uint64:
			return unary(divisionCost, roundToOdd[uint64]), tensor.Float64
		}
		to = exact
	case expr.WorkingType(to) != to && from == expr.WorkingType(to):
		return wrapping(to), to
	}
	to = expr.WorkingType(to)
	return converting(expr.WorkingType(from), to), to
}

// roundToOdd serves integers that no float holds exactly, on their way to a narrow one.
func roundToOdd[T int64 | uint64](dst []float64, a []T) {
	for i, n := range a {
		dst[i] = minifloat.FromInteger(n)
	}
}

func decoding(from tensor.DType) *routine {
	switch from {
	case tensor.Float16:
		return simd(unary(1, kernel.Float16ToFloat32))
	case tensor.BFloat16:
		return simd(unary(1, kernel.BFloat16ToFloat32))
	}
	var values [256]float32
	for code := range values {
		values[code] = formats[from].Decode(uint16(code))
	}
	return unary(1, func(dst []float32, a []uint8) {
		for i, code := range a {
			dst[i] = values[code]
		}
	})
}

func encoding(from, to tensor.DType, rounding expr.Rounding) *routine {
	format := formats[to]
	switch {
	case from == tensor.Float32 && to == tensor.Float16:
		return simd(unary(1, kernel.Float32ToFloat16))
	case from == tensor.Float32:
		return simd(unary(1, kernel.Float32ToBFloat16))
	case to.Bits() == 16:
		return encodingWith(func(x float64) uint16 { return format.Encode(x, false) })
	case to == tensor.Float8E8M0:
		return encodingWith(func(x float64) uint8 {
			return uint8(format.Encode(toPowerOfTwo(rounding.Direction, math.Abs(x)), rounding.Saturate))
		})
	}
	return encodingWith(func(x float64) uint8 { return uint8(format.Encode(x, rounding.Saturate)) })
}

func encodingWith[Code uint8 | uint16](encode func(float64) Code) *routine {
	return unary(divisionCost, func(dst []Code, a []float64) {
		for i, x := range a {
			dst[i] = encode(x)
		}
	})
}

// toPowerOfTwo rounds a magnitude up or down, and leaves the nearest to the encoder.
func toPowerOfTwo(d expr.Direction, x float64) float64 {
	fraction, exponent := math.Frexp(x)
	switch {
	case d == expr.Nearest || !(fraction > 0.5 && fraction < 1):
		return x
	case d == expr.Up:
		return math.Ldexp(1, exponent)
	}
	return math.Ldexp(0.5, exponent)
}

// wrapping cuts bytes down to an integer type that is narrower.
func wrapping(to tensor.DType) *routine {
	if to.IsSigned() {
		return keepingLowBits[int8](to.Bits())
	}
	return keepingLowBits[uint8](to.Bits())
}

func keepingLowBits[T int8 | uint8](bits int) *routine {
	spare := uint(8 - bits)
	return unary(1, func(dst, a []T) {
		for i, x := range a {
			dst[i] = x << spare >> spare
		}
	})
}

var conversionsFrom = map[tensor.DType]map[tensor.DType]*routine{
	tensor.Float32: conversions[float32](), tensor.Float64: conversions[float64](),
	tensor.Int8: conversions[int8](), tensor.Int16: conversions[int16](), tensor.Int32: conversions[int32](), tensor.Int64: conversions[int64](),
	tensor.Uint8: conversions[uint8](), tensor.Uint16: conversions[uint16](), tensor.Uint32: conversions[uint32](), tensor.Uint64: conversions[uint64](),
}

// converting goes between two of the types that Go has.
func converting(from, to tensor.DType) *routine {
	if from == tensor.Bool {
		from = tensor.Uint8
	}
	if to == tensor.Float32 && from == tensor.Uint8 {
		return simd(unary(1, kernel.Uint8ToFloat32))
	} else if to == tensor.Float32 && from == tensor.Int8 {
		return simd(unary(1, kernel.Int8ToFloat32))
	}
	r, ok := conversionsFrom[from][to]
	if !ok {
		panic(errors.Errorf("there is no cast from %v to %v", from, to))
	}
	return r.withLoop(conversionLoop(from, to))
}

func conversions[From number]() map[tensor.DType]*routine {
	// Truncating leaves the same bits, signed or not.
	to8, to16, to32 := unary(1, truncate[int8, From]), unary(1, truncate[int16, From]), unary(1, truncate[int32, From])
	return map[tensor.DType]*routine{
		tensor.Float32: unary(1, convert[float32, From]), tensor.Float64: unary(1, convert[float64, From]),
		tensor.Int8: to8, tensor.Uint8: to8, tensor.Int16: to16, tensor.Uint16: to16, tensor.Int32: to32, tensor.Uint32: to32,
		tensor.Int64: unary(1, convert[int64, From]), tensor.Uint64: unary(1, convert[uint64, From]),
		tensor.Bool: unary(1, isNonZero[From]),
	}
}

func convert[To, From number](dst []To, a []From) {
	for i, x := range a {
		dst[i] = To(x)
	}
}

// truncate goes by way of int64, so that a float out of range wraps alike on every processor.
func truncate[To integer, From number](dst []To, a []From) {
	for i, x := range a {
		dst[i] = To(int64(x))
	}
}

func isNonZero[T number](dst []bool, a []T) {
	for i, x := range a {
		dst[i] = x != 0
	}
}

// Convert is a cast of a value outside any graph. It returns t if that has the type.
func Convert(t *tensor.Tensor, to tensor.DType, rounding expr.Rounding) (*tensor.Tensor, error) {
	for t.DType() != to {
		r, reached := conversionStep(t.DType(), to, rounding)
		next, err := tensor.Zeros(reached, t.Shape()...)
		if err == nil {
			err = r.run(next.Bytes(), t.Bytes(), nil, nil)
		}
		if err != nil {
			return nil, err
		}
		t = next
	}
	return t, nil
}
