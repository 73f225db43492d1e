package conv

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
)

// The loops of a convolution. Inside this package
//
//	an output is  [batch, depth, height, width, group, output channel],
//	an input is   [batch, depth, height, width, group, input channel], and
//	weights are   [depth, height, width, input channel, group, output channel],
//
// so the first six loops are an output's dimensions, and the rest are summed over.
const (
	fieldDims = 3

	batchLoop  = 0
	fieldLoop  = 1
	groupLoop  = fieldLoop + fieldDims
	outLoop    = groupLoop + 1
	inLoop     = outLoop + 1
	kernelLoop = inLoop + 1
	loops      = kernelLoop + fieldDims

	rank = inLoop
)

// A nest has a number for each loop.
type nest [loops]int

// A box has a number for each dimension of an operand.
type box [rank]int

func (n *nest) output() box { return box(n[:rank]) }

func (n *nest) weights() box {
	return box{n[kernelLoop], n[kernelLoop+1], n[kernelLoop+2], n[inLoop], n[groupLoop], n[outLoop]}
}

// input takes the field as it is, so it suits counts and indexes of blocks but not their sizes.
func (n *nest) input() box {
	b := n.output()
	b[rank-1] = n[inLoop]
	return b
}

func (n *nest) pixels() int { return n[0] * n[1] * n[2] * n[3] }

func (n *nest) taps() int { return n[kernelLoop] * n[kernelLoop+1] * n[kernelLoop+2] }

func (n *nest) depth() int { return n[inLoop] * n.taps() }

func (n *nest) outputs() int { return n.pixels() * n[groupLoop] * n[outLoop] }

// volume counts the multiplications, up to [mostMACs].
func (n *nest) volume() int { return cappedMACs(n.outputs(), n.depth()) }

// mostMACs leaves an int room for the sums and factors of a cost.
const mostMACs = math.MaxInt / 8

func cappedMACs(outputs, depth int) int {
	if depth > 0 && outputs > mostMACs/depth {
		return mostMACs
	}
	return outputs * depth
}

// An axis is a [Dim] in canonical form, for operands that are truncated already.
// Tap k of output o meets input i where o*stride + k*dilation - pad = i*spacing,
// with k and i counted from the end if flipped. Outputs outside [first, end) are padding.
type axis struct {
	in, kernel, out                int
	stride, dilation, spacing, pad int
	first, end                     int
	flipIn, flipKernel             bool
}

var unitAxis = axis{in: 1, kernel: 1, out: 1, stride: 1, dilation: 1, spacing: 1, end: 1}

func (d Dim) canonical() axis {
	in, k, out := d.InputTransform, d.KernelTransform, d.OutputTransform
	a := axis{
		in: d.Input - both(in.Truncation), kernel: d.Kernel - both(k.Truncation), out: d.output(),
		stride: max(out.Stride, 1), dilation: max(k.Dilation, 1), spacing: max(in.Dilation, 1),
		first: out.Padding[0], end: d.output() - out.Padding[1], flipIn: in.Flip, flipKernel: k.Flip,
	}
	a.pad = in.leadingZeros() - k.leadingZeros() - out.Truncation[0] + a.first*a.stride
	if a.in <= 1 {
		a.spacing, a.flipIn = 1, false
	}
	if a.kernel <= 1 {
		a.dilation, a.flipKernel = 1, false
	}
	if a.out <= 1 {
		a.stride = 1
	}
	return a
}

// source returns the input that a tap of an output meets, or -1 if it meets a zero.
func (a *axis) source(out, tap int) int {
	if a.flipKernel {
		tap = a.kernel - 1 - tap
	}
	i := out*a.stride + tap*a.dilation - a.pad
	if i < 0 || out < a.first || out >= a.end {
		return -1
	}
	if a.spacing > 1 {
		if i%a.spacing != 0 {
			return -1
		}
		i /= a.spacing
	}
	switch {
	case i >= a.in:
		return -1
	case a.flipIn:
		return a.in - 1 - i
	}
	return i
}

// A span is the range [begin, end).
type span struct{ begin, end int }

func (s span) size() int { return s.end - s.begin }

func (s span) mirrored(size int) span { return span{size - s.end, size - s.begin} }

// blockSpan returns block i of something that is cut into blocks of one size.
func blockSpan(size, block, i int) span { return span{min(i*block, size), min((i+1)*block, size)} }

// outputs narrows the axis to some of its outputs.
func (a axis) outputs(s span) axis {
	a.out, a.pad = s.size(), a.pad-s.begin*a.stride
	a.first, a.end = max(a.first-s.begin, 0), min(a.end-s.begin, a.out)
	return a
}

// part narrows the axis to some outputs and taps, and to the inputs that they meet, which it returns too.
func (a axis) part(outputs, taps span) (axis, span) {
	if a.flipKernel {
		taps = taps.mirrored(a.kernel)
	}
	a = a.outputs(outputs)
	a.kernel, a.pad = taps.size(), a.pad-taps.begin*a.dilation
	var inputs span
	if last := (a.end-1)*a.stride + (a.kernel-1)*a.dilation - a.pad; last >= 0 && a.first < a.end && a.kernel > 0 {
		inputs.end = min(last/a.spacing+1, a.in)
		inputs.begin = min(intmath.CeilDiv(max(a.first*a.stride-a.pad, 0), a.spacing), inputs.end)
	}
	a.pad += inputs.begin * a.spacing
	if a.flipIn {
		inputs = inputs.mirrored(a.in)
	}
	a.in = inputs.size()
	return a, inputs
}

// A window is the axes of a convolution. Those that it does not use come first.
type window [fieldDims]axis

var unitWindow = window{unitAxis, unitAxis, unitAxis}

// plain reports whether package kernel can express the window.
func (w *window) plain() bool {
	for i := range w {
		if a := &w[i]; a.spacing > 1 || a.flipIn || a.flipKernel || a.first > 0 || a.end < a.out || a.kernel == 0 {
			return false
		}
	}
	return true
}

// pointwise reports whether each output pixel meets just the input pixel in its own place.
func (w *window) pointwise() bool {
	for i := range w {
		if a := &w[i]; a.kernel != 1 || a.stride != 1 || a.pad != 0 || a.in != a.out {
			return false
		}
	}
	return w.plain()
}

func (w *window) forKernel() (k kernel.Window) {
	for i := range w {
		a := &w[i]
		k.In[i], k.Out[i], k.Kernel[i] = a.in, a.out, a.kernel
		k.Stride[i], k.Dilation[i], k.PadBefore[i] = a.stride, a.dilation, a.pad
	}
	return k
}

// A problem is [Params] in canonical form: those that differ only in how they are written are equal.
type problem struct {
	in, out, partials tensor.DType
	sizes             nest
	window            window
}

func (p Params) canonical(partials tensor.DType) problem {
	q := problem{in: p.InputType, out: p.outputType(), partials: sumType(p.InputType), window: unitWindow}
	if partials == tensor.Float16 && (q.in == tensor.Float16 || isFloat8(q.in)) {
		q.partials = partials
	}
	for i, d := range p.Dims {
		q.window[fieldDims-len(p.Dims)+i] = d.canonical()
	}
	q.sizes[batchLoop], q.sizes[groupLoop], q.sizes[outLoop], q.sizes[inLoop] = p.Batch, p.Groups, p.OutChannels, p.InChannels
	for i, a := range q.window {
		q.sizes[fieldLoop+i], q.sizes[kernelLoop+i] = a.out, a.kernel
	}
	return q
}

func (p *problem) inputShape() box {
	shape := p.sizes.input()
	for i, a := range p.window {
		shape[fieldLoop+i] = a.in
	}
	return shape
}

func (p *problem) depthwise() bool {
	return p.sizes[groupLoop] > 1 && p.sizes[inLoop] == 1 && p.sizes[outLoop] == 1
}

// direct reports whether package kernel can work on the operands as they are.
func (p *problem) direct() bool {
	return p.in == tensor.Float32 && p.sizes.depth() > 0 && p.window.plain()
}

// eachIndex visits the indexes below counts in row-major order. An index is valid only during the visit.
func eachIndex(counts []int, visit func(at []int)) {
	at := make([]int, len(counts))
	for range intmath.Product(counts) {
		visit(at)
		advance(at, counts)
	}
}

// advance steps an index in row-major order, and wraps around at the end.
func advance(at, counts []int) {
	for d := len(at) - 1; d >= 0; d-- {
		if at[d]++; at[d] < counts[d] {
			return
		}
		at[d] = 0
	}
}

// unravel sets at to the index that is number n in row-major order.
func unravel(at, counts []int, n int) {
	for d := len(at) - 1; d >= 0; d-- {
		at[d], n = n%counts[d], n/counts[d]
	}
}

// dot returns an index's offset.
func dot(at, strides []int) int {
	offset := 0
	for d, i := range at {
		offset += i * strides[d]
	}
	return offset
}
