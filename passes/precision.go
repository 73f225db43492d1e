package passes

import (
	"math"
	"slices"

	"github.com/inlay/inlay/tensor"
)

// This file decides whether a constant that a fusion would make keeps what the unfused graph does.

// A precision describes a type that fusions make constants of.
type precision struct {
	largest, leastNormal float64
	// cancellation is how many times larger than a result its terms may be. Their
	// rounding errors then stay within 2⁻⁸ of it in 16 bits, and 2⁻¹⁶ in float32.
	cancellation float64
}

var precisions = map[tensor.DType]precision{
	tensor.Float16:  {largest: 65504, leastNormal: 0x1p-14, cancellation: 8},
	tensor.BFloat16: {largest: 0x1.fep127, leastNormal: 0x1p-126, cancellation: 1},
	tensor.Float32:  {largest: math.MaxFloat32, leastNormal: 0x1p-126, cancellation: 256},
}

// holds reports whether x is finite in the type.
func (p precision) holds(x float64) bool { return math.Abs(x) <= p.largest }

// underflows reports whether x would lose more than two bits for being subnormal.
func (p precision) underflows(x float64) bool { return x != 0 && math.Abs(x) < p.leastNormal/4 }

// cancels reports whether rounding a term could swamp a result of the expected size.
func (p precision) cancels(term, expected float64) bool {
	return math.Abs(term) > p.cancellation*expected
}

// canScale reports whether the weights of each output channel survive a factor of their own, in a type.
func canScale(weights *tensor.Tensor, to tensor.DType, factors []float64, maps []channelMap) bool {
	if weights.Len() == 0 {
		return false
	}
	single, bytes := precisions[tensor.Float32], len(weights.Bytes())/len(factors)
	for i, factor := range factors {
		channel := weights.Bytes()[i*bytes:][:bytes]
		if !single.holds(factor) || single.underflows(factor) || !canScaleChannel(weights.DType(), precisions[to], channel, factor, max(maps[i].slack, 1)) {
			return false
		}
	}
	return true
}

// canScaleChannel lets a few weights underflow, as the smallest of any trained layer do, if
// the largest dwarfs their error. Where the weights matter slack times less, they may be as many times less precise.
func canScaleChannel(dtype tensor.DType, p precision, weights []byte, factor, slack float64) bool {
	const chunkBytes, lostShare = 1 << 14, 4
	// The error of a subnormal float16 is then at most 2⁻¹⁴ of the largest weight.
	const headroom = 8
	nonZero, lost, largest := 0, 0, 0.0
	for data := range slices.Chunk(weights, chunkBytes) {
		chunk, err := tensor.FromBytes(dtype, data, len(data)/dtype.Size())
		if err != nil {
			return false
		}
		for _, w := range chunk.Float64s() {
			if !p.holds(w * factor) {
				return false
			}
			largest = max(largest, math.Abs(w*factor*slack))
			if w != 0 {
				nonZero++
			}
			if math.Abs(factor) < 1 && p.underflows(w*factor*slack) {
				lost++
			}
		}
	}
	return lost == 0 || lost <= nonZero/lostShare && largest >= headroom*p.leastNormal
}

// maxAlpha bounds the factor that a product takes in, and its reciprocal. Operands
// that are scaled by more are likely to have a product that is out of range without it.
const maxAlpha = 1 << 12

// scaled multiplies alpha, unless the result is out of bounds.
func scaled(alpha *float32, factor float64) bool {
	result := float64(*alpha) * factor
	if size := math.Abs(result); !(size >= 1.0/maxAlpha && size <= maxAlpha) {
		return false
	}
	*alpha = float32(result)
	return true
}
