package builtin

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A fusedGradient is a formula whose first inputs are those of a forward op.
type fusedGradient struct {
	formula
	op *backward.Fused
}

func growFusedGradient(f formula, op *backward.Fused) {
	d := fusedGradient{f, op}
	if !d.hasElements() {
		d.giveZeros()
		return
	}
	switch of := op.Of.(type) {
	case *ops.LayerNormalization:
		d.layerNormGradient(of, true)
	case *ops.RMSNormalization:
		d.layerNormGradient((*ops.LayerNormalization)(of), false)
	case *ops.InstanceNormalization:
		d.groupNormGradient(d.wide(0), d.InShape(0)[1], of.Epsilon)
	case *ops.GroupNormalization:
		d.groupNormGradient(d.stashed(of.StashType), of.Groups, of.Epsilon)
	case *ops.LpNormalization:
		d.lpNormGradient(of)
	case *ops.MeanVarianceNormalization:
		d.meanVarianceGradient(of)
	case *forms.Attention:
		d.fusedAttentionGradient(of)
	case *ops.Attention:
		d.standardAttentionGradient(of)
	case *ops.MultiHeadAttention:
		d.multiHeadGradient(of)
	case *ops.RotaryEmbedding:
		d.rotationGradient(d.rotationOf(of, 1, d.In(3)))
	case *ops.MicrosoftRotaryEmbedding:
		d.rotationGradient(d.microsoftRotation(of))
	default:
		panic(errors.Errorf("%v has no fused gradient", of.Type())) // it would pass for zeros
	}
	d.giveZeros()
}

// hasElements reports whether the gradient of some forward output does.
func (d fusedGradient) hasElements() bool {
	for i := backward.FirstGradient; i < len(d.InInfo); i++ {
		if d.HasIn(i) && !slices.Contains(d.InShape(i), 0) {
			return true
		}
	}
	return false
}

// gradient returns that of a forward output in a type, or nil if it is zero.
func (d fusedGradient) gradient(output int, dtype tensor.DType) *tile.Tensor {
	return d.as(dtype, d.In(backward.FirstGradient+output))
}

// wants reports whether a forward input is to be given a gradient.
func (d fusedGradient) wants(input int) bool {
	output := slices.Index(d.op.For, input)
	return output >= 0 && d.HasOut(output)
}

// give sets the gradient of a forward input, if that is wanted, to t in the input's type and shape. Nil stands for zeros.
//
//go:noinline
func (d fusedGradient) give(input int, t *tile.Tensor) {
	if t != nil && d.wants(input) {
		d.yield(slices.Index(d.op.For, input), t)
	}
}

// giveSum is give for an input that was broadcast to t's shape.
//
//go:noinline
func (d fusedGradient) giveSum(input int, t *tile.Tensor) {
	if t != nil && d.wants(input) {
		d.give(input, d.sumTo(t, d.InShape(input)))
	}
}

// giveZeros sets the gradients that nothing has reached.
func (d fusedGradient) giveZeros() {
	for i, t := range d.Out {
		if t == nil && d.HasOut(i) {
			d.SetOut(i, d.Scalar(d.OutType(i), 0).Broadcast(d.OutShape(i)...))
		}
	}
}
