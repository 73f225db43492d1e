package conv

import (
	"sync"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/minifloat"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// sumType returns the number type that holds elements of a type, or Undefined if none does.
func sumType(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Uint32, tensor.Uint64:
		return dtype
	case tensor.Float16, tensor.BFloat16:
		return tensor.Float32
	}
	if isFloat8(dtype) {
		return tensor.Float32
	}
	return tensor.Undefined
}

func isFloat8(dtype tensor.DType) bool {
	return dtype >= tensor.Float8E4M3FN && dtype <= tensor.Float8E5M2FNUZ
}

// float8Values has the value of each code, for the types from Float8E4M3FN on.
var float8Values = sync.OnceValue(func() *[4][256]float32 {
	var values [4][256]float32
	for i, format := range []*minifloat.Format{minifloat.E4M3FN, minifloat.E4M3FNUZ, minifloat.E5M2, minifloat.E5M2FNUZ} {
		for code := range values[i] {
			values[i][code] = format.Decode(uint16(code))
		}
	}
	return &values
})

// widen is [epilogue.Widen] for an input or weights, which may be float8 too.
func widen[T epilogue.Number](dst []T, o *tile.Operand, offset int) {
	if !isFloat8(o.DType) {
		epilogue.Widen(dst, o, offset)
		return
	}
	values := &float8Values()[o.DType-tensor.Float8E4M3FN]
	for i, code := range o.Data[offset:][:len(dst)] {
		dst[i] = T(values[code])
	}
}

// roundToFloat16 loses the precision that float16 partials do not have.
func roundToFloat16(sums []float32) {
	var codes [64]uint16
	for len(sums) > 0 {
		n := min(len(sums), len(codes))
		kernel.Float32ToFloat16(codes[:n], sums[:n])
		kernel.Float16ToFloat32(sums[:n], codes[:n])
		sums = sums[n:]
	}
}
