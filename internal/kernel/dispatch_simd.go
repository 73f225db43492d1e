//go:build (amd64 || arm64) && !purego

package kernel

import "math"

// The _simd files block and tile the work for assembly, which amd64 and arm64 each supply under
// the same names.

// burst bounds the elements in one call of assembly, which the scheduler cannot interrupt.
const burst = 1 << 15

// storeArgs tells assembly how to finish and store results. Its strides are in bytes, like
// those of all argument blocks, and it must come first in a block that embeds it.
type storeArgs struct {
	out, bias, residual       *float32
	outStride, residualStride int
	alpha, low, high          float32
	clip                      bool
}

// fuse takes on as much of an activation as assembly can do, and returns what is left.
func (s *storeArgs) fuse(a Activation) Activation {
	bounds, clips := a.(Clip)
	s.clip = clips
	if !clips {
		return a
	}
	s.low, s.high = clipBounds(bounds.Min, bounds.Max)
	return nil
}

// clipBounds replaces a bound of NaN, which clips nothing, but which NEON would pass on.
func clipBounds(low, high float32) (float32, float32) {
	if math.IsNaN(float64(low)) {
		low = float32(math.Inf(-1))
	}
	if math.IsNaN(float64(high)) {
		high = float32(math.Inf(1))
	}
	return low, high
}

// activateRows applies an activation in place to a matrix.
func activateRows(a Activation, x []float32, rows, columns, stride int) {
	if a == nil {
		return
	}
	if stride == columns {
		rows, columns = 1, rows*columns
	}
	for i := range rows {
		row := x[i*stride:][:columns]
		a.Apply(row, row)
	}
}

// element points into an operand that may be absent or empty.
func element(x []float32, i int) *float32 {
	if len(x) == 0 {
		return nil
	}
	return &x[i]
}

// WithoutAssembly has all kernels use their plain Go twins while test runs. None may be running when it starts or ends.
func WithoutAssembly(test func()) {
	defer func(was bool) { useSIMD = was }(useSIMD)
	useSIMD = false
	test()
}
