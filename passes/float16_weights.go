package passes

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// A rounding is a float32 constant in float16, and what it lost on the way.
type rounding struct {
	halves *tensor.Tensor
	// overflows says that a finite element became infinite.
	overflows bool
	// vanishes says that there are elements other than 0, and that all are below the least normal number.
	vanishes bool
}

// round converts a stretch at a time and releases its source, so that a weight is not in memory twice.
func (r *run) round(t *tensor.Tensor) *rounding {
	const stretch = 1 << 17
	floats := raw.As[float32](t.Bytes())
	data := raw.Aligned(len(floats) * tensor.Float16.Size())
	halves := raw.As[uint16](data)
	stretches := intmath.CeilDiv(len(floats), stretch)
	var taken atomic.Int64
	var overflows, anyNormal atomic.Bool
	parallel.For(min(max(r.Threads, 1), stretches), func(int) {
		for i := int(taken.Add(1)); i <= stretches && r.Context.Err() == nil; i = int(taken.Add(1)) {
			begin, end := (i-1)*stretch, min(i*stretch, len(floats))
			kernel.Float32ToFloat16(halves[begin:end], floats[begin:end])
			normal, special := exponentsOf(halves[begin:end])
			if normal {
				anyNormal.Store(true)
			}
			if special && slices.ContainsFunc(floats[begin:end], overflowsFloat16) {
				overflows.Store(true)
			}
			r.release(raw.Bytes(floats[begin:end]))
		}
	})
	r.tick(len(floats))
	result := &rounding{overflows: overflows.Load()}
	result.vanishes = !anyNormal.Load() && slices.ContainsFunc(floats, func(x float32) bool { return x != 0 })
	result.halves, _ = tensor.FromBytes(tensor.Float16, data, t.Shape()...) // the counts agree
	// A read also maps the pages around it, some of which had been released.
	r.release(t.Bytes())
	return result
}

// exponentsOf reports whether any float16 has an exponent above 0, and whether any is infinite or NaN. It tests four at once.
func exponentsOf(halves []uint16) (normal, special bool) {
	const lanes = 0x0001_0001_0001_0001
	const exponents, ones, carries = 0x7c00 * lanes, 0x0400 * lanes, 0x8000 * lanes
	var seen, incremented uint64
	words := raw.As[uint64](raw.Bytes(halves))
	for _, word := range words {
		seen |= word
		incremented |= word&exponents + ones
	}
	for _, half := range halves[4*len(words):] {
		seen |= uint64(half)
		incremented |= uint64(half)&exponents + ones
	}
	return seen&exponents != 0, incremented&carries != 0
}

func overflowsFloat16(x float32) bool {
	const roundsToInfinity = 65520
	size := math.Abs(float64(x))
	return size >= roundsToInfinity && size <= math.MaxFloat32
}
