package backward

import (
	"slices"

	"github.com/inlay/inlay/ir"
)

// Fused is the whole gradient of a norm or an attention. It computes again what the forward op did not keep.
// Its inputs are that op's, and from FirstGradient on the gradients of that op's outputs, any of which may be omitted.
type Fused struct {
	Of ir.Op
	// For lists the inputs whose gradients are the outputs.
	For []int
}

func (*Fused) Type() ir.OpType { return private("Fused") }

func (op *Fused) Infer(c *ir.Inference) error {
	for i, input := range op.For {
		c.Set(i, c.In[input].Type())
	}
	return nil
}

// FirstGradient leaves room for the inputs of MultiHeadAttention, which has the most.
const FirstGradient = 10

// Fuse is the Gradient method of the ops that [Fused] serves.
//
//go:noinline
func Fuse(b *ir.Backward) error {
	op := &Fused{Of: b.Op}
	for i, isWanted := range b.Wanted {
		if isWanted {
			op.For = append(op.For, i)
		}
	}
	inputs := slices.Concat(b.Inputs, make([]*ir.Value, FirstGradient-len(b.Inputs)), b.Out)
	for i, gradient := range b.ApplyN(op, len(op.For), inputs...) {
		b.In[op.For[i]] = gradient
	}
	return nil
}
