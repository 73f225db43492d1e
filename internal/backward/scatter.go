package backward

import (
	"github.com/inlay/inlay/ir"
)

// The ops here are the gradients of those that take part of a tensor. The inputs of each are a sum so
// far, the gradient of the part, and the forward op's further inputs. It adds the part to the sum.

type addsToFirst struct{}

// InPlacePriority ranks with the other ops that change a small part of a tensor.
func (addsToFirst) InPlacePriority(input int) float64 {
	if input == 0 {
		return 10
	}
	return 0
}

func (addsToFirst) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

// GatherAdd is for Gather. Slices of one index are added in order, so that every run gives the same bits.
type GatherAdd struct {
	addsToFirst
	Axis int
}

func (*GatherAdd) Type() ir.OpType { return private("GatherAdd") }

// GatherNDAdd is for GatherND.
type GatherNDAdd struct {
	addsToFirst
	BatchDims int
}

func (*GatherNDAdd) Type() ir.OpType { return private("GatherNDAdd") }

// SliceAdd is for Slice.
type SliceAdd struct{ addsToFirst }

func (*SliceAdd) Type() ir.OpType { return private("SliceAdd") }

func (op *SliceAdd) Infer(c *ir.Inference) error {
	for i := 2; i < len(c.In); i++ {
		if c.In[i] != nil {
			c.Need(i)
		}
	}
	return op.addsToFirst.Infer(c)
}
