// Package backward has the ops that only gradients are made of. They are no part of the API.
//
// One that needs only the sizes of a forward value takes its Shape, so that the value need not be kept.
package backward

import (
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func private(name string) ir.OpType { return ir.OpType{Domain: opdef.Internal, Name: name} }

// setShaped gives the first output the type of the first input, and the shape that another lists.
func setShaped(c *ir.Inference, shapeInput int) {
	if shape, isKnown := c.NeedDims(shapeInput); isKnown {
		c.SetTensor(0, c.In[0].DType, shape)
	} else {
		c.Set(0, infer.Unranked(c.In[0].DType))
	}
}

// SumTo undoes a broadcast: it sums its first input down to the shape that its second lists.
type SumTo struct{}

func (*SumTo) Type() ir.OpType { return private("SumTo") }

func (*SumTo) Infer(c *ir.Inference) error {
	setShaped(c, 1)
	return infer.CheckBroadcastsTo("the sum", c.Out[0], c.In[0].Shape)
}

// Views implements [ir.Viewer], since there may be nothing to sum.
func (*SumTo) Views(input int) bool { return input == 0 }
