package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// Along an axis of stride s, the outputs of a transposed convolution fall into s phases. Phase r meets only
// the taps r, r+s, r+2s and so on, so it is a plain convolution of the input. Phases with as
// many taps are the output channels of one convolution, and no sum is made outside the product.

// What moving one element costs, in multiplications of a product.
const (
	overlappedElementCost = 48 // written in a block, read again and added
	copiedElementCost     = 24
)

// A phasedAxis is a spatial dimension. A period is one output of each phase.
type phasedAxis struct{ input, kernel, stride, padBefore, output int }

// periods returns the range of those that hold an output.
func (a phasedAxis) periods() (first, end int) {
	return a.padBefore / a.stride, intmath.CeilDiv(a.padBefore+a.output, a.stride)
}

// phaseRange is neighbouring phases that have as many taps.
type phaseRange struct{ first, end, taps int }

func (a phasedAxis) ranges() []phaseRange {
	taps, longer := a.kernel/a.stride, a.kernel%a.stride
	if longer == 0 {
		return []phaseRange{{0, a.stride, taps}}
	}
	return []phaseRange{{0, longer, taps + 1}, {longer, a.stride, taps}}
}

func (a phasedAxis) dim(taps int) conv.Dim {
	first, end := a.periods()
	return conv.Dim{
		Input: a.input, Kernel: taps,
		InputTransform:  conv.Transform{Padding: [2]int{taps - 1, max(end-a.input, 0)}},
		OutputTransform: conv.OutputTransform{Truncation: [2]int{first, max(a.input-end, 0)}},
	}
}

// phasedAxes returns nil unless the node can be computed by phases, and is faster so.
func (x *convTranspose) phasedAxes(c *opx.Context) []phasedAxis {
	in, weights, out := c.InShape(0), c.InShape(1), c.OutShape(0)
	if !c.Graph.Target().IsHost() || c.InType(0) != tensor.Float32 || len(in) > 5 || slices.Contains(in, 0) {
		return nil
	}
	w := x.op.Resolve(in[2:], weights[2:])
	axes := make([]phasedAxis, len(w.Kernel))
	periods := float64(in[0])
	for d := range axes {
		if w.Dilations[d] != 1 || w.Kernel[d] < w.Strides[d] || w.PadsBefore[d] < 0 {
			return nil
		}
		axes[d] = phasedAxis{in[2+d], w.Kernel[d], w.Strides[d], w.PadsBefore[d], out[2+d]}
		first, end := axes[d].periods()
		periods *= float64(end - first)
	}
	// The costs are for one tap of one output channel. The phases' weights are packed in each run.
	pixels, depth := float64(in[0]*intmath.Product(in[2:])), float64(in[1]/x.op.Group)
	outputsPerTap := float64(intmath.Product(w.Strides)) / float64(intmath.Product(w.Kernel))
	overlapped := pixels * (depth + overlappedElementCost)
	phased := periods*(depth+outputsPerTap*copiedElementCost) + depth*copiedElementCost
	if phased >= overlapped || !x.hasFiniteWeights(c) {
		return nil
	}
	return axes
}

// hasFiniteWeights matters because the phases multiply weights by padding.
func (x *convTranspose) hasFiniteWeights(c *opx.Context) bool {
	if !c.Node.Inputs[1].IsConstant() {
		return false
	}
	if x.finiteWeights == nil {
		sum := float64(kernel.Sum(raw.As[float32](c.Const(1).Bytes())))
		x.finiteWeights = new(math.Abs(sum) <= math.MaxFloat32)
	}
	return *x.finiteWeights
}

// growPhases interleaves the phases, and crops the first and last periods.
func (x *convTranspose) growPhases(c *opx.Context, axes []phasedAxis) {
	g, out := c.Graph, c.OutShape(0)
	shape := []int{out[0]}
	for _, a := range axes {
		first, end := a.periods()
		shape = append(shape, (end-first)*a.stride)
	}
	result := g.Reshape(x.joinPhases(c, axes, nil), append(shape, out[1])...)
	for d, a := range axes {
		skipped := a.padBefore % a.stride
		result = result.Slice(1+d, skipped, skipped+a.output)
	}
	c.SetOut(0, g.Contiguous(result).MoveDim(len(axes)+1, 1))
}

// joinPhases returns [batch, periods, phases, periods, phases, ..., groups, channels], with
// the chosen phases of the first axes, and all those of the others.
func (x *convTranspose) joinPhases(c *opx.Context, axes []phasedAxis, chosen []phaseRange) *tile.Tensor {
	d := len(chosen)
	if d == len(axes) {
		return x.convolvePhases(c, axes, chosen)
	}
	var parts []*tile.Tensor
	for _, phases := range axes[d].ranges() {
		parts = append(parts, x.joinPhases(c, axes, append(chosen[:d:d], phases)))
	}
	return tile.Concat(2+2*d, parts...)
}

func (x *convTranspose) convolvePhases(c *opx.Context, axes []phasedAxis, chosen []phaseRange) *tile.Tensor {
	g, groups, weights, rank := c.Graph, x.op.Group, c.InShape(1), len(axes)
	p := conv.Params{InputType: tensor.Float32, Batch: c.InShape(0)[0], Groups: groups, InChannels: weights[0] / groups}
	channels := []int{groups}
	for d, phases := range chosen {
		p.Dims = append(p.Dims, axes[d].dim(phases.taps))
		channels = append(channels, phases.end-phases.first)
	}
	channels = append(channels, weights[1])
	p.OutChannels = intmath.Product(channels[1:])
	plan, err := conv.NewPlan(g.Target(), p, planOptions(c))
	if err != nil {
		panic(err)
	}
	var tail conv.Tail
	if c.HasIn(forms.BiasInput) {
		bias := g.Reshape(c.In(forms.BiasInput), slices.Concat(channels[:1], slices.Repeat([]int{1}, rank), weights[1:2])...)
		tail.Bias = g.Reshape(bias.Broadcast(channels...), groups*p.OutChannels)
	}
	filters := g.Reshape(x.phaseFilters(c, axes, chosen), p.WeightsShape()...)
	sums := c.Must(plan.Convolution(g, c.In(0), filters, tail))
	sums = g.Reshape(sums, slices.Concat([]int{p.Batch}, channels, sums.Shape()[2:])...)
	order := []int{0}
	for d := range rank {
		order = append(order, rank+3+d, 2+d)
	}
	return sums.Transpose(append(order, 1, rank+2)...)
}

// phaseFilters returns [groups, phases..., output channels, input channels, taps...], with the taps reversed.
func (x *convTranspose) phaseFilters(c *opx.Context, axes []phasedAxis, chosen []phaseRange) *tile.Tensor {
	shape := c.InShape(1)
	filters := c.Graph.Reshape(c.In(1), slices.Concat([]int{x.op.Group, shape[0] / x.op.Group}, shape[1:])...)
	phaseDims, tapDims := make([]int, len(axes)), make([]int, len(axes))
	for d, phases := range chosen {
		dim := 3 + 2*d
		tapDims[d], phaseDims[d] = dim, dim+1
		var taps []*tile.Tensor
		for tap := phases.taps - 1; tap >= 0; tap-- {
			start := tap * axes[d].stride
			taps = append(taps, filters.Slice(dim, start+phases.first, start+phases.end).Unsqueeze(dim))
		}
		filters = tile.Concat(dim, taps...)
	}
	return filters.Transpose(slices.Concat([]int{0}, phaseDims, []int{2, 1}, tapDims)...)
}
