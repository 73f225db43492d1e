package conv

import (
	"fmt"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tile"
)

// hostChunk keeps what a vertex gathers within L2.
var hostChunk = chunk{rows: 96, depth: 192, columns: 256}

// slowMAC is what a multiplication outside the tiled kernels costs, in ones inside them.
const slowMAC = 6

// host is the strategy that cuts the output into shares, each of which reads the input where it lies.
type host struct{}

func (host) summary(*Plan) (Partition, Estimate) { return Partition{}, Estimate{} }

func (host) appendNotes(p *Plan, notes []fmt.Stringer) []fmt.Stringer { return append(notes, p) }

func (host) convolve(plan *Plan, g *tile.Graph, o operands) *tile.Tensor {
	p := &plan.problem
	shape := p.sizes[:rank]
	if p.directOnHost() && p.window.pointwise() && p.sizes[groupLoop] == 1 {
		o.weights, o.Bias = g.Reshape(o.weights, 1, 1, 1, 1, p.sizes[inLoop], p.sizes[outLoop]), reshape(g, o.Bias, p.sizes[outLoop])
		return multiplyOnHost(g, o, shape)
	}
	if o.weights.DType() != p.in && !p.readsHalves(o.Alpha) {
		o.weights = elementwise.Cast(g, o.weights, p.in)
	}
	if p.phasedOnHost() && o.Alpha == 1 && o.Bias == nil && o.Residual == nil && o.Activation.Name == "" {
		return p.convolvePhases(g, o)
	}
	if p.narrowOnHost() && o.Alpha == 1 {
		return p.convolveNarrowGroups(g, o)
	}
	return p.convolveInShares(g, o, 1)
}

// narrowOnHost reports whether groups have too few outputs to fill a panel, in a way that suits the
// depthwise kernel, which fills its vectors with several groups.
func (p *problem) narrowOnHost() bool {
	in, out := p.sizes[inLoop], p.sizes[outLoop]
	return p.directOnHost() && p.sizes[groupLoop] > 1 && out > 1 && out < kernel.Panel && (in == 1 || in == out && kernel.IsNarrowGroup(in))
}

// convolveNarrowGroups treats each output channel as a group. A lone input channel is repeated for each that reads it.
func (p *problem) convolveNarrowGroups(g *tile.Graph, o operands) *tile.Tensor {
	flat, in := *p, p.inputShape()
	flat.sizes[groupLoop], flat.sizes[outLoop], flat.sizes[inLoop] = p.sizes[groupLoop]*p.sizes[outLoop], 1, 1
	flatIn := flat.inputShape()
	in[rank-1] = p.sizes[outLoop]
	o.in, o.Residual = g.Reshape(o.in.Broadcast(in[:]...), flatIn[:]...), reshape(g, o.Residual, flat.sizes[:rank]...)
	o.Bias = reshape(g, o.Bias, flat.sizes[groupLoop:rank]...)
	return g.Reshape(flat.convolveInShares(g, o, p.sizes[inLoop]), p.sizes[:rank]...)
}

// channelDim is the dimension of activations along which the kernels need neighbours side by side.
func (p *problem) channelDim() int {
	if p.depthwise() {
		return groupLoop
	}
	return outLoop
}

// convolveInShares takes the size of the groups that a depthwise problem stands for.
func (p *problem) convolveInShares(g *tile.Graph, o operands, group int) *tile.Tensor {
	shape, channelDim := p.sizes[:rank], p.channelDim()
	o.in, o.Residual, o.Bias = withRuns(g, o.in, channelDim), withRuns(g, o.Residual, channelDim), withRuns(g, o.Bias, channelDim-groupLoop)
	out := o.hostOutput(g, p.out, shape, channelDim)
	vertex := blockVertex{epilogue: o.Epilogue, window: p.window, partials: p.partials, depthwise: p.depthwise(), group: group}
	var weights panels
	widening := 0
	direct := p.directOnHost() && o.Alpha == 1
	if direct {
		weights, vertex.winograd = p.hostPanels(g, o.weights), p.winogradOnHost()
		widening = wideningBytes(o.weights.DType(), p.sizes.depth(), p.sizes[outLoop])
	} else {
		vertex.chunk, o.weights = hostChunk.within(&p.sizes, p.depthwise()), withRuns(g, o.weights, channelDim)
	}

	set, scratch := g.Compute("convolution"), tile.Scratch(widening+vertex.scratchBytes(p.sizes[inLoop]))
	shares := p.hostGrid(g.Target(), direct)
	shares.each(func(begin, end []int) {
		share := vertex
		for d := range share.window {
			share.window[d] = p.window[d].outputs(span{begin[fieldLoop+d], end[fieldLoop+d]})
		}
		if share.winograd {
			scratch = tile.Scratch(widening + share.winogradScratch(end[batchLoop]-begin[batchLoop], p.sizes[inLoop]))
		}
		in := o.in.Slice(batchLoop, begin[batchLoop], end[batchLoop]).Slice(groupLoop, begin[groupLoop], end[groupLoop])
		add := func(weights *tile.Tensor, channels span) {
			begin[channelDim], end[channelDim] = channels.begin, channels.end
			addShare(g, set, &share, o.withMetadata(o.ConnectBox(out, begin, end, scratch, tile.In(in).Rows(), tile.In(weights).Rows()))...)
		}
		channels := span{begin[channelDim], end[channelDim]}
		switch {
		case !direct:
			add(o.weights.Slice(groupLoop, begin[groupLoop], end[groupLoop]).Slice(outLoop, begin[outLoop], end[outLoop]), channels)
		case p.depthwise():
			add(weights.rest.Slice(3, channels.begin, channels.end), channels)
		default:
			weights.each(begin[groupLoop:outLoop], end[groupLoop:outLoop], channels, add)
		}
	})
	return out
}

// withMetadata appends the connections that float8 operands need.
func (o *operands) withMetadata(connections []tile.Connection) []tile.Connection {
	if !isFloat8(o.in.DType()) {
		return connections
	}
	return append(connections, tile.In(o.in.Metadata()), tile.In(o.weights.Metadata()))
}

// hostPanels views the weights as a matrix for each group, or one for all if
// depthwise, and packs them first if they are not as createWeights has them.
func (p *problem) hostPanels(g *tile.Graph, weights *tile.Tensor) panels {
	if p.depthwise() {
		return panels{rest: withRuns(g, g.Reshape(weights, 1, 1, weights.Len()/p.sizes[groupLoop], p.sizes[groupLoop]), 3)}
	}
	matrices := g.Reshape(weights, p.sizes.depth(), p.sizes[groupLoop], p.sizes[outLoop]).MoveDim(1, 0)
	if view, inPlace := panelsOf(matrices); inPlace {
		return view
	}
	return packed(g, matrices)
}

func (p *problem) hostGrid(target *tile.Target, direct bool) grid {
	if direct && p.winogradOnHost() {
		return p.winogradGrid(target)
	}
	macs, pixels, groups := p.sizes.volume(), span{batchLoop, groupLoop}, span{groupLoop, outLoop}
	if !direct || p.depthwise() {
		macs *= slowMAC
	}
	ways := hostShares(target, macs, p.sizes.depth()*p.sizes[groupLoop]*p.sizes[outLoop], p.sizes.outputs())
	shares := newGrid(p.sizes[:rank])
	shares.grains[groupLoop-1] = kernelRows
	if p.depthwise() {
		shares.grains[groupLoop] = 2 * kernel.Panel
		shares.deal(groups, shares.deal(pixels, ways))
	} else {
		shares.balance(pixels, shares.deal(groups, ways), max(p.sizes.taps(), 1))
	}
	return shares
}
