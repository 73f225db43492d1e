package conv

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The input gradient of a strided convolution reads an input with zeros between its elements. Along an axis
// with a spacing of s, the outputs r, r+s, r+2s and so on are a phase: they meet elements under the same
// taps, and zeros under the others. So the host runs each phase as a plain convolution by its own taps.

// mostPhases bounds the steps that one convolution becomes.
const mostPhases = 256

// phasedOnHost reports whether the problem has phases, and the kernels take them.
func (p *problem) phasedOnHost() bool {
	unspaced, phases := *p, 1
	for d, a := range p.window {
		if a.spacing > mostPhases || a.spacing > 1 && a.stride > 1 {
			return false
		}
		unspaced.window[d].spacing, phases = 1, phases*a.spacing
	}
	return phases > 1 && phases <= mostPhases && unspaced.directOnHost()
}

// phase returns the axis of one phase, which may have no taps, and the first of them and their step.
func (a axis) phase(r int) (phase axis, first, step int) {
	common := intmath.GCD(a.spacing, a.dilation)
	for step = a.spacing / common; first < a.kernel && (r+first*a.dilation-a.pad)%a.spacing != 0; {
		first++
	}
	out := intmath.CeilDiv(a.out-r, a.spacing)
	return axis{
		in: a.in, kernel: intmath.CeilDiv(a.kernel-first, step), out: out, end: out,
		stride: a.stride, dilation: a.dilation / common, spacing: 1, pad: (a.pad - r - first*a.dilation) / a.spacing,
	}, first, step
}

// convolvePhases takes operands that have no epilogue.
func (p *problem) convolvePhases(g *tile.Graph, o operands) *tile.Tensor {
	out := g.Variable("output", tensor.Float32, p.sizes[:rank]...)
	o.in = withRuns(g, o.in, p.channelDim())
	var counts [fieldDims]int
	for d, a := range p.window {
		counts[d] = min(a.spacing, a.out)
	}
	eachIndex(counts[:], func(at []int) {
		phase, own := *p, o
		own.into = out
		for d, a := range p.window {
			var first, step int
			phase.window[d], first, step = a.phase(at[d])
			phase.sizes[fieldLoop+d], phase.sizes[kernelLoop+d] = phase.window[d].out, phase.window[d].kernel
			own.into, _ = own.into.Slice(fieldLoop+d, at[d], a.out).Subsample(fieldLoop+d, a.spacing) // a variable has no groups
			own.weights = everyTap(own.weights, d, first, step)
		}
		if own.weights.Len() == 0 {
			g.Copy(own.into, g.Constant("zero", tensor.Scalar(float32(0))).Broadcast(own.into.Shape()...))
			return
		}
		phase.convolveInShares(g, own, 1)
	})
	return out
}

// everyTap views the taps first, first+step and so on of a dimension.
func everyTap(weights *tile.Tensor, dim, first, step int) *tile.Tensor {
	if step == 1 || first == weights.Dim(dim) {
		return weights.Slice(dim, first, weights.Dim(dim))
	}
	var taps []*tile.Tensor
	for tap := first; tap < weights.Dim(dim); tap += step {
		taps = append(taps, weights.Slice(dim, tap, tap+1))
	}
	return tile.Concat(dim, taps...)
}
