package backward

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// This file has the ops that a step of training needs beside its gradients.

// ErrNotFinite is how a [Commit] fails.
var ErrNotFinite = errors.New("the loss or its gradient is not finite")

// Commit fails the run unless its second input, one float32, is finite. Otherwise the run can no longer be
// undone, and the output is the first input. Only updates that read that output may follow.
type Commit struct{}

func (*Commit) Type() ir.OpType { return private("Commit") }

// Views implements [ir.Viewer].
func (*Commit) Views(input int) bool { return input == 0 }

func (*Commit) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

// AllReduce sums a tensor over the replicas.
type AllReduce struct{}

func (*AllReduce) Type() ir.OpType { return private("AllReduce") }

// IsVolatile keeps it from being folded, since that runs on one replica.
func (*AllReduce) IsVolatile() bool { return true }

func (*AllReduce) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

// Mask is the elements that a Dropout keeps. Its inputs are a shape and a uint64 seed, on which alone the draws depend.
type Mask struct {
	// Ratio is the share that is dropped. Stream tells apart the nodes that share a seed.
	Ratio  float64
	Stream int
}

func (*Mask) Type() ir.OpType { return private("Mask") }

func (*Mask) Infer(c *ir.Inference) error {
	if shape, isKnown := c.NeedDims(0); isKnown {
		c.SetTensor(0, tensor.Bool, shape)
	}
	return nil
}

// Recall is its input, kept from the forward pass. No pass sees through it, so what
// is computed from it again is not merged with what was computed the first time.
type Recall struct{}

func (*Recall) Type() ir.OpType { return private("Recall") }

// Views implements [ir.Viewer].
func (*Recall) Views(int) bool { return true }

func (*Recall) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}
