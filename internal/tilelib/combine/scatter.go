package combine

import (
	"unsafe"

	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// Scatter folds single elements of values, a step apart, into those at some offsets in a table, in order.
// Both count bytes, and a negative offset is skipped. It serves the common types, and returns false for others.
func (op Op) Scatter(dtype tensor.DType, values, table []byte, offsets []int, step int) bool {
	switch dtype {
	case tensor.Float32:
		scatter(op, raw.As[float32](values), raw.As[float32](table), offsets, step)
	case tensor.Float64:
		scatter(op, raw.As[float64](values), raw.As[float64](table), offsets, step)
	case tensor.Int32:
		scatter(op, raw.As[int32](values), raw.As[int32](table), offsets, step)
	case tensor.Int64:
		scatter(op, raw.As[int64](values), raw.As[int64](table), offsets, step)
	default:
		return false
	}
	return true
}

func scatter[T realNumber](op Op, values, table []T, offsets []int, step int) {
	size := uint(unsafe.Sizeof(T(0)))
	adds, multiplies, takesMax := op == Add, op == Mul, op == Max
	for i, offset := range offsets {
		if offset < 0 {
			continue
		}
		held, value := &table[uint(offset)/size], values[uint(i*step)/size]
		switch {
		case adds:
			*held += value
		case multiplies:
			*held *= value
		case takesMax:
			*held = max(*held, value)
		default:
			*held = min(*held, value)
		}
	}
}
