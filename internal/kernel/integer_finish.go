package kernel

import (
	"math"

	"github.com/inlay/inlay/internal/raw"
)

// SumColumns is the columns of integer sums that are finished at a time.
const SumColumns = 64

// IntegerResult says what becomes of a matrix of integer sums. Offset is added to them. With no Scale
// they are then the int32 result. With one, that is the float32 Activation(Alpha*Scale*sums + Bias + Residual).
type IntegerResult struct {
	// These have an entry for each column, or one for all, or none.
	Offset []int32
	Scale  []float32

	Alpha float32
	Epilogue

	// Quantizes has that rounded and stored as codes. It allows no Residual, and no Activation but a Clip.
	Quantizes bool
	Coding

	C   []byte
	LDC int // in elements
}

// Coding is the type and the zero point of 8-bit codes.
type Coding struct {
	Signed bool
	Zero   byte
}

// unsignedZero is the zero point once the codes are made unsigned.
func (c Coding) unsignedZero() float32 { return float32(c.Zero ^ signFlip(c.Signed)) }

// codeArgs tells assembly how to turn floats into codes, and must come first in a block that embeds it.
// A float is held below high and rounded. It takes zero, is held above low as an unsigned byte, and takes flip.
type codeArgs struct {
	high            float32
	zero, low, flip uint32
}

var unbounded = Clip{Min: -math.MaxFloat32, Max: math.MaxFloat32}

// args returns the arguments for values that are clipped before they take the zero point.
func (c Coding) args(bounds Clip) codeArgs {
	zero := c.unsignedZero()
	code := func(bound, otherwise float32) float32 {
		if math.IsNaN(float64(bound)) {
			return otherwise
		}
		return min(max(float32(math.RoundToEven(float64(bound)))+zero, 0), math.MaxUint8)
	}
	high := code(bounds.Max, math.MaxUint8)
	return codeArgs{high: high - zero, zero: uint32(zero), low: uint32(min(code(bounds.Min, 0), high)), flip: uint32(signFlip(c.Signed))}
}

// encode gives the least code for NaN.
func (c *codeArgs) encode(x float32) byte {
	if least := float32(c.low) - float32(c.zero); !(x > least) {
		x = least
	}
	return byte(int32(math.RoundToEven(float64(min(x, c.high))))+int32(c.zero)) ^ byte(c.flip)
}

// finishArgs describes a block of sums. Its strides are in bytes.
type finishArgs struct {
	codeArgs
	// The result is (start + sums - zero*rowSums), times scale, plus bias and residual.
	start, zero [SumColumns]int32
	scale, bias [SumColumns]float32

	sums, rowSums             []int32 // sums has SumColumns in a row
	out                       []byte
	residual                  []float32
	outStride, residualStride int
	rows, columns             int
}

func (r *IntegerResult) elementBytes() int {
	if r.Quantizes {
		return 1
	}
	return 4
}

func (r *IntegerResult) mustHold(rows, columns int) {
	extent(0).along(rows, r.LDC).along(columns, 1).mustFit("C", len(r.C)/r.elementBytes())
	if r.Residual != nil {
		extent(0).along(rows, r.ResidualStride).along(columns, 1).mustFit("Residual", len(r.Residual))
	}
	if _, clips := r.Activation.(Clip); r.Quantizes && (r.Residual != nil || r.Activation != nil && !clips) {
		panic("kernel: a result that is quantised may only be clipped")
	}
}

// entries reads from a column on a list such as [entry] takes.
func entries[T any](dst, list []T, column int) {
	switch len(list) {
	case 0:
		clear(dst)
	case 1:
		for j := range dst {
			dst[j] = list[0]
		}
	default:
		copy(dst, list[column:column+len(dst)])
	}
}

// prepare sets what a block needs for its columns, which start at the given one.
func (r *IntegerResult) prepare(f *finishArgs, column int) {
	entries(f.start[:f.columns], r.Offset, column)
	entries(f.scale[:f.columns], r.Scale, column)
	entries(f.bias[:f.columns], r.Bias, column)
	if r.Alpha != 1 {
		for j := range f.columns {
			f.scale[j] *= r.Alpha
		}
	}
	if r.Quantizes && column == 0 {
		bounds, clips := r.Activation.(Clip)
		if !clips {
			bounds = unbounded
		}
		f.codeArgs = r.args(bounds)
	}
}

// place says where in the result a block belongs.
func (r *IntegerResult) place(f *finishArgs, row, column int) {
	f.out, f.outStride = r.C[(row*r.LDC+column)*r.elementBytes():], r.LDC*r.elementBytes()
	if r.Residual != nil {
		f.residual, f.residualStride = r.Residual[row*r.ResidualStride+column:], 4*r.ResidualStride
	}
}

// finish stores a block in the result, with all done but the activation of floats.
func (r *IntegerResult) finish(f *finishArgs) {
	switch {
	case r.Quantizes:
		requantizeSums(f)
	case len(r.Scale) > 0:
		scaleSums(f)
	default:
		for i := range f.rows {
			out := raw.As[int32](f.out[i*f.outStride:])
			for j, sum := range f.sums[i*SumColumns:][:f.columns] {
				out[j] = sum + f.start[j]
			}
		}
	}
}

// activate completes some whole rows.
func (r *IntegerResult) activate(first, rows, columns int) {
	if r.Quantizes || r.Activation == nil {
		return
	}
	for i := range rows {
		results := raw.As[float32](r.C)[(first+i)*r.LDC:][:columns]
		r.Activation.Apply(results, results)
	}
}

func subtractZerosPlain(f *finishArgs) {
	for i, rowSum := range f.rowSums[:f.rows] {
		for j, zero := range f.zero[:f.columns] {
			f.sums[i*SumColumns+j] -= zero * rowSum
		}
	}
}

func scaleSumsPlain(f *finishArgs) {
	for i := range f.rows {
		out := raw.As[float32](f.out[i*f.outStride:])
		for j, sum := range f.sums[i*SumColumns:][:f.columns] {
			x := float32(float32(sum+f.start[j])*f.scale[j]) + f.bias[j]
			if f.residual != nil {
				x += f.residual[i*f.residualStride/4+j]
			}
			out[j] = x
		}
	}
}

// multiplyAdd does not round the product, which float64 holds exactly.
func multiplyAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

func requantizeSumsPlain(f *finishArgs) {
	for i := range f.rows {
		out := f.out[i*f.outStride:]
		for j, sum := range f.sums[i*SumColumns:][:f.columns] {
			out[j] = f.encode(multiplyAdd(float32(sum+f.start[j]), f.scale[j], f.bias[j]))
		}
	}
}
