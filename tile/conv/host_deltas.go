package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	axes "github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// On the host, weight deltas have kernels of their own, which read both operands channels-last, as they lie.
// The work is cut between channels, and between parts of the pixels. Parts are added up in a fixed order.

// hasDeltaKernels reports whether the plan's weight deltas are computed so.
func (p *Plan) hasDeltaKernels() bool {
	input := p.problem.inputShape()
	isTruncated := slices.ContainsFunc(p.params.Dims, func(d Dim) bool { return both(d.KernelTransform.Truncation) > 0 })
	return !isTruncated && p.strategy == host{} && p.problem.directOnHost() && intmath.Product(input[:]) > 0
}

// A deltaMethod is a kernel, with how it cuts the pixels.
type deltaMethod struct {
	name    string
	run     func(*kernel.DeltaArgs)
	scratch func(*kernel.DeltaArgs) int
	// units is the most parts that the pixels can be cut into.
	units int
}

// leastDeltaSquares is how many it takes to repay Winograd's last step, from the points to the taps.
const leastDeltaSquares = 16

func (p *problem) deltaMethod() (m deltaMethod, inPanels bool) {
	window, width := p.window.forKernel(), p.sizes[groupLoop-1]
	squares := p.sizes[batchLoop] * p.sizes[fieldLoop] * intmath.CeilDiv(p.sizes[groupLoop-2], kernel.WinogradSide) * intmath.CeilDiv(width, kernel.WinogradSide)
	switch {
	case p.depthwise():
		return deltaMethod{"depthwise", kernel.DepthwiseDeltas, func(*kernel.DeltaArgs) int { return 0 }, p.sizes.pixels() / width}, false
	case squares >= leastDeltaSquares && p.winogradOnHost() && kernel.SuitsWinogradDeltas(&window, p.sizes[inLoop], p.sizes[outLoop]):
		return deltaMethod{"Winograd", kernel.WinogradDeltas, kernel.WinogradDeltaScratch, squares}, true
	}
	return deltaMethod{"direct", kernel.Deltas, kernel.DeltaScratch, p.sizes.pixels()}, false
}

// deltaShares returns the parts of the pixels, and the ways to cut the input channels or, if there are several, the groups.
// A part costs a copy of the deltas, and a range of channels another reading of the gradient.
func (p *problem) deltaShares(target *tile.Target, units int) (parts int, channels grid) {
	const leastChannels = 4 * kernel.Panel
	macs := p.sizes.volume()
	channels = newGrid([]int{p.sizes[groupLoop], p.sizes[inLoop]})
	channels.grains[1] = leastChannels
	if p.depthwise() {
		macs, channels.grains[0] = macs*slowMAC, leastChannels
	}
	shares := min(hostShares(target, macs, 0, p.sizes.outputs()), target.Threads)
	if p.sizes.pixels() > 2*p.sizes.depth() {
		parts = min(shares, units)
		channels.deal(span{0, 2}, shares/parts)
		return parts, channels
	}
	channels.deal(span{0, 2}, shares)
	return min(shares/intmath.Product(channels.counts), units), channels
}

// deltasOnHost lays the result out as the host's weights are, so that an update is one pass over both.
func (plan *Plan) deltasOnHost(g *tile.Graph, gradient, input *tile.Tensor) *tile.Tensor {
	p, q := &plan.problem, &plan.params
	groups, in, out, taps := q.Groups, q.InChannels, q.OutChannels, p.sizes.taps()
	input = withRuns(g, activationsIn(g, truncate(input, q.Dims, inputTransform), 1, groups*in), rank-1)
	gradient = withRuns(g, g.Reshape(gradient.MoveDim(1, gradient.Rank()-1), p.sizes.pixels(), groups*out), 1)
	method, inPanels := p.deltaMethod()
	parts, channels := p.deltaShares(g.Target(), method.units)

	// Sums are [part, group, panel, tap, input channel, column].
	sums := g.Variable("deltas", tensor.Float32, parts, taps, in, groups, 1, out).Transpose(0, 3, 4, 1, 2, 5)
	if inPanels {
		sums = g.Variable("deltas", tensor.Float32, parts, groups, out/kernel.Panel, taps, in, kernel.Panel)
	}
	set := g.Compute(method.name + " weight deltas")
	for part := range parts {
		channels.each(func(begin, end []int) {
			v := &deltaVertex{run: method.run, depthwise: p.depthwise(), groupInputs: in, args: kernel.DeltaArgs{
				Window: p.window.forKernel(), Batch: q.Batch, InChannels: end[1] - begin[1], OutChannels: out, Part: part, Parts: parts,
			}}
			addShare(g, set, v, tile.Out(sums.Index(0, part).Slice(0, begin[0], end[0]).Slice(3, begin[1], end[1])).Rows(),
				tile.In(input.Slice(rank-1, begin[0]*in+begin[1], (end[0]-1)*in+end[1])).Rows(),
				tile.In(gradient.Slice(1, begin[0]*out, end[0]*out)).Rows(), tile.Scratch(method.scratch(&v.args)*tensor.Float32.Size()))
		})
	}
	if parts > 1 {
		sums = axes.Apply(g, axes.Sum, sums, []int{0})
	}
	deltas := g.Reshape(sums.Index(0, 0).Transpose(0, 1, 4, 3, 2), q.WeightsShape()...)
	g.Scope().FLOPs += plan.FLOPs()
	if inPanels || p.depthwise() || p.narrowOnHost() || out <= kernel.Panel {
		return deltas
	}
	likeWeights, ok := weightsOut(host{}.createWeights(&Plan{params: Params{InputType: tensor.Float32}, problem: *p}, g, "deltas"), deltas.Shape())
	if !ok {
		return deltas
	}
	g.Copy(likeWeights, deltas)
	return likeWeights
}

// A deltaVertex has the sums of some groups and input channels, and the input and the gradient from their first channels on.
type deltaVertex struct {
	run         func(*kernel.DeltaArgs)
	args        kernel.DeltaArgs
	groupInputs int
	depthwise   bool
}

func (v *deltaVertex) Cycles(_ *tile.Target, o []tile.Operand) int {
	return cappedMACs(o[0].Len(), o[2].Shape[0]/v.args.Parts) / hostMACs
}

func (v *deltaVertex) Run(o []tile.Operand) error {
	sums, input, gradient := &o[0], &o[1], &o[2]
	args, groups := v.args, sums.Shape[0]
	args.Input, args.PixelStride, args.Scratch, args.Ticker = imageOf(input, 0), gradient.Strides[0], floatsFrom(&o[3], 0), sums
	args.PanelStride, args.TapStride, args.LDB = sums.Strides[1], sums.Strides[2], sums.Strides[3]
	if v.depthwise {
		args.InChannels, groups = groups, 1
	}
	for group := range groups {
		args.Input.Data, args.Gradient = floatsFrom(input, group*v.groupInputs), floatsFrom(gradient, group*args.OutChannels)
		args.Deltas = floatsFrom(sums, group*sums.Strides[0])
		v.run(&args)
	}
	return nil
}
