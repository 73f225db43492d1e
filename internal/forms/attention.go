package forms

import (
	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
)

// Attention is MatMul(Softmax(Where(keep, Scale*MatMul(Q, Kᵀ), Fill) + bias), V).
// Its inputs are Q, Kᵀ, V, keep and bias, of rank 4 at most. The last two may be
// omitted, and all broadcast as they would in those operators.
type Attention struct {
	Scale, Fill float32
	// ZeroNaN replaces NaN by 0 after the Softmax.
	ZeroNaN bool
}

func (*Attention) Type() ir.OpType { return private("Attention") }

func (*Attention) Infer(c *ir.Inference) error {
	scores, err := infer.MatMulShape(c.In[0].Shape, c.In[1].Shape)
	for _, mask := range c.In[3:] {
		if mask != nil && err == nil {
			scores, err = infer.Broadcast(scores, mask.Shape)
		}
	}
	if err != nil {
		return err
	}
	shape, err := infer.MatMulShape(scores, c.In[2].Shape)
	c.SetTensor(0, c.In[0].DType, shape)
	return err
}

func (*Attention) Gradient(b *ir.Backward) error { return backward.Fuse(b) }
