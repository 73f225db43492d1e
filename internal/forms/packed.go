package forms

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// The ops here read a matrix of blocks of codes that is packed for the host: a constant with a row of bytes for each panel.

// UpInput is the second matrix of a PackedMatMul.
const UpInput = ResidualInput + 1

// PackedMatMul is a MatMulNBits with an epilogue. If it has a second matrix,
// the result is multiplied by the product with that, as in the gated layers of a language model.
type PackedMatMul struct {
	hasEpilogue
	Weights, Up kernel.BlockPacking
	// InIntegers has the first operand rounded to 8 bits.
	InIntegers bool
	Activation pointwise.Activation
}

func (*PackedMatMul) Type() ir.OpType { return private("PackedMatMul") }

func (op *PackedMatMul) Infer(c *ir.Inference) error {
	shape, err := infer.MatMulShape(c.In[0].Shape, ir.Dims(op.Weights.K, op.Weights.N))
	c.SetTensor(0, c.In[0].DType, shape)
	return cmp.Or(err, infer.CheckShape("the residual", c.Input(ResidualInput), shape...))
}

// PackedGather is a GatherBlockQuantized whose table is the columns of a packed matrix.
type PackedGather struct {
	Table kernel.BlockPacking
	DType tensor.DType
}

func (*PackedGather) Type() ir.OpType { return private("PackedGather") }

func (op *PackedGather) Infer(c *ir.Inference) error {
	indices := c.In[1]
	c.SetTensor(0, op.DType, slices.Concat(indices.Shape, ir.Dims(op.Table.K)))
	return nil
}
