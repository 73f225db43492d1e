package forms

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// QLinear applies an activation before it quantises. Its float operator may be Identity.
type QLinear struct {
	ops.QLinear
	Activation pointwise.Activation
}

func (*QLinear) Type() ir.OpType { return private("QLinear") }

// LookUp replaces each 8-bit code by an entry of its second input, a table of 256. The index is the code's byte, whatever its sign.
type LookUp struct{}

func (*LookUp) Type() ir.OpType { return private("LookUp") }

func (*LookUp) Infer(c *ir.Inference) error {
	c.SetTensor(0, c.In[1].DType, c.In[0].Shape)
	return nil
}
