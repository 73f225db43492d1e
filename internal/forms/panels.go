package forms

import (
	"slices"

	"github.com/inlay/inlay/ir"
)

// The ops here read a matrix of floats that is packed for the host: a constant [panel, row, column] whose last panel may not be full.

// PanelMatrix views the panels as a matrix.
type PanelMatrix struct{ Columns int }

func (*PanelMatrix) Type() ir.OpType { return private("PanelMatrix") }

// Views implements [ir.Viewer].
func (*PanelMatrix) Views(int) bool { return true }

func (op *PanelMatrix) Infer(c *ir.Inference) error {
	c.SetTensor(0, c.In[0].DType, ir.Shape{c.In[0].Shape[1], ir.Int(op.Columns)})
	return nil
}

// PanelGather is a Gather whose table is the columns of the matrix.
type PanelGather struct{ Columns int }

func (*PanelGather) Type() ir.OpType { return private("PanelGather") }

func (*PanelGather) Infer(c *ir.Inference) error {
	panels, indices := c.In[0], c.In[1]
	c.SetTensor(0, panels.DType, slices.Concat(indices.Shape, panels.Shape[1:2]))
	return nil
}
