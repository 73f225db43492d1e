package forms

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Dims is a short tensor of expressions in its inputs' sizes. It reads none of their elements.
type Dims struct {
	DType tensor.DType
	Shape []int
	Elems []ir.Dim
	// Symbols says where each symbol in Elems is found.
	Symbols map[string]InputAxis
}

// InputAxis is one axis of one input of a node.
type InputAxis struct{ Input, Axis int }

func (*Dims) Type() ir.OpType { return private("Dims") }

func (op *Dims) Infer(c *ir.Inference) error {
	concrete := true
	for name, at := range op.Symbols {
		if at.Axis >= c.In[at.Input].Rank() {
			return errors.Errorf("input %d has shape %v, but %s is its axis %d", at.Input, c.In[at.Input].Shape, name, at.Axis)
		}
		concrete = concrete && c.In[at.Input].IsConcrete()
	}
	lookup := func(name string) ir.Dim { return c.In[op.Symbols[name].Input].Shape[op.Symbols[name].Axis] }
	elems := make([]ir.Dim, len(op.Elems))
	for i, d := range op.Elems {
		if elems[i] = d.Substitute(lookup); concrete && elems[i].IsUnknown() {
			return errors.Errorf("size %v has no value for inputs %v", d, c.In)
		}
	}
	c.Set(0, ir.WithElements(op.DType, ir.Dims(op.Shape...), elems))
	return nil
}

// ReadsOnlySizes reports whether a node reads no element of its inputs.
func ReadsOnlySizes(n *ir.Node) bool {
	switch n.Op.(type) {
	case *Dims, *ops.Shape, *ops.Size:
		return true
	}
	return false
}
