// Package conv plans convolutions and matrix products, and adds them to a tile program.
//
// A [Plan] says how one convolution is split over a target. It creates operands
// in the layouts that suit that split, but accepts them in any. Activations have
// the shape [batch, groups × channels, field...], and weights
// [groups × output channels, input channels, kernel...].
package conv

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// Params describes a convolution.
type Params struct {
	// InputType is that of both operands: a floating-point type of 8 to 64 bits,
	// or an integer of 32 or 64.
	InputType tensor.DType
	// OutputType is InputType if Undefined. Floats of up to 32 bits may give
	// Float32, Float16 or BFloat16, and float8 operands must.
	OutputType    tensor.DType
	Batch, Groups int
	// InChannels and OutChannels count the channels of one group.
	InChannels, OutChannels int
	// Dims has an entry for each spatial dimension, up to three.
	Dims []Dim
	// WeightsType is InputType if Undefined. On the host, it may be Float16 or BFloat16 beside Float32.
	WeightsType tensor.DType
}

// Dim is a spatial dimension. The transformed kernel is correlated with the
// transformed input wherever it lies wholly inside it.
type Dim struct {
	// Input and Kernel are the operands' sizes, before their transforms.
	Input, Kernel                   int
	InputTransform, KernelTransform Transform
	OutputTransform                 OutputTransform
}

// Transform changes an operand along a dimension, in the order of its fields.
// A pair holds the amounts at the lower and the upper end.
type Transform struct {
	Truncation [2]int
	// Dilation is the distance between elements, with zeros between. 0 stands for 1.
	Dilation int
	Padding  [2]int
	Flip     bool
}

// OutputTransform changes the result along a dimension, in the order of its fields.
type OutputTransform struct {
	Truncation [2]int
	// Stride keeps every so many elements. 0 stands for 1.
	Stride  int
	Padding [2]int
}

func both(ends [2]int) int { return ends[0] + ends[1] }

// apply returns the length that n elements come to.
func (t Transform) apply(n int) int {
	return dilated(n-both(t.Truncation), max(t.Dilation, 1)) + both(t.Padding)
}

func dilated(n, dilation int) int { return max((n-1)*dilation+1, 0) }

// leadingZeros is the padding that comes first once the flip is done.
func (t Transform) leadingZeros() int {
	if t.Flip {
		return t.Padding[1]
	}
	return t.Padding[0]
}

// correlated is the length of the result before its transform.
func (d Dim) correlated() int {
	return d.InputTransform.apply(d.Input) - d.KernelTransform.apply(d.Kernel) + 1
}

func (d Dim) output() int {
	t := d.OutputTransform
	return intmath.CeilDiv(d.correlated()-both(t.Truncation), max(t.Stride, 1)) + both(t.Padding)
}

//go:noinline
func (p Params) shape(outer, channels int, size func(Dim) int) []int {
	shape := append(make([]int, 0, 2+len(p.Dims)), outer, channels)
	for _, d := range p.Dims {
		shape = append(shape, size(d))
	}
	return shape
}

// InputShape returns [batch, groups × input channels, field...].
//
//go:noinline
func (p Params) InputShape() []int {
	return p.shape(p.Batch, p.Groups*p.InChannels, func(d Dim) int { return d.Input })
}

// WeightsShape returns [groups × output channels, input channels, kernel...].
//
//go:noinline
func (p Params) WeightsShape() []int {
	return p.shape(p.Groups*p.OutChannels, p.InChannels, func(d Dim) int { return d.Kernel })
}

// OutputShape returns [batch, groups × output channels, field...].
//
//go:noinline
func (p Params) OutputShape() []int { return p.shape(p.Batch, p.Groups*p.OutChannels, Dim.output) }

// String gives the types and shapes.
func (p Params) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v%v * ", p.InputType, p.InputShape())
	if p.weightsType() != p.InputType {
		fmt.Fprint(&text, p.WeightsType)
	}
	fmt.Fprintf(&text, "%v -> %v%v", p.WeightsShape(), p.outputType(), p.OutputShape())
	if p.Groups != 1 {
		fmt.Fprintf(&text, " in %d groups", p.Groups)
	}
	return text.String()
}

func (p Params) outputType() tensor.DType {
	if p.OutputType == tensor.Undefined {
		return p.InputType
	}
	return p.OutputType
}

// maxWork bounds the elements of an operand and the multiplications, so that no estimate overflows.
const maxWork = 1 << 52

func (p Params) validate() error {
	if err := checkTypes(p.InputType, p.outputType()); err != nil {
		return err
	}
	if min(p.Batch, p.Groups, p.InChannels, p.OutChannels) < 0 {
		return errors.Errorf("batch %d, %d groups, %d input and %d output channels: none may be negative",
			p.Batch, p.Groups, p.InChannels, p.OutChannels)
	}
	if len(p.Dims) > fieldDims {
		return errors.Errorf("a convolution has at most %d spatial dimensions, not %d", fieldDims, len(p.Dims))
	}
	work := 1.0
	for _, n := range [...]int{p.Batch, p.Groups, p.InChannels, p.OutChannels} {
		work *= float64(max(n, 1))
	}
	for i, d := range p.Dims {
		if err := d.validate(); err != nil {
			return errors.WithMessagef(err, "spatial dimension %d", i)
		}
		work *= max(float64(d.output())*float64(d.Kernel), float64(max(d.Input, d.Kernel, d.output(), 1)))
	}
	if work > maxWork {
		return errors.Errorf("%v is too large", p)
	}
	return nil
}

func (d Dim) validate() error {
	in, kernel, out := d.InputTransform, d.KernelTransform, d.OutputTransform
	amounts := []int{d.Input, d.Kernel, in.Dilation, kernel.Dilation, out.Stride}
	for _, ends := range [...][2]int{in.Truncation, in.Padding, kernel.Truncation, kernel.Padding, out.Truncation, out.Padding} {
		amounts = append(amounts, ends[0], ends[1])
	}
	switch {
	case slices.Min(amounts) < 0 || slices.Max(amounts) > math.MaxInt32:
		return errors.Errorf("sizes and amounts must be from 0 to %d in %+v", math.MaxInt32, d)
	case both(in.Truncation) > d.Input:
		return errors.Errorf("the input's truncation %v exceeds its size %d", in.Truncation, d.Input)
	case both(kernel.Truncation) > d.Kernel:
		return errors.Errorf("the kernel's truncation %v exceeds its size %d", kernel.Truncation, d.Kernel)
	case d.correlated() < 0:
		return errors.Errorf("the kernel spans %d, but the input only %d", kernel.apply(d.Kernel), in.apply(d.Input))
	case both(out.Truncation) > d.correlated():
		return errors.Errorf("the output's truncation %v exceeds its size %d", out.Truncation, d.correlated())
	}
	return nil
}

func checkTypes(in, out tensor.DType) error {
	switch sumType(in) {
	case tensor.Undefined:
		return errors.Errorf("cannot multiply elements of type %v", in)
	case tensor.Float32:
		if sumType(out) == tensor.Float32 && !isFloat8(out) {
			return nil
		}
	case out:
		return nil
	}
	return errors.Errorf("operands of type %v cannot give an output of type %v", in, out)
}
