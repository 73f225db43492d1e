package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(microsoftType("MatMulBnb4"), opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		a.Require("K", "N", "block_size", "quant_type")
		a.Bool("training_mode", false) // only says what to keep for a backward pass
		if !a.Bool("transB", true) {
			a.Fail("a transB of 0 is not supported")
		}
		format := a.Int("quant_type", 0)
		if format != 0 && format != 1 {
			a.Fail("attribute \"quant_type\" is %d, but must be 0 for FP4 or 1 for NF4", format)
		}
		return &MatMulBnb4{K: a.Int("K", 1), N: a.Int("N", 1), BlockSize: a.Int("block_size", 16), NormalFloat: format == 1}
	})
}

// MatMulBnb4 multiplies by a K by N matrix in a 4-bit format of bitsandbytes. Its inputs are A, the codes
// and a scale for each block. The codes lie column after column, the first of a byte in its
// high bits, and a block may run on from one column into the next.
type MatMulBnb4 struct {
	K, N, BlockSize int
	// NormalFloat chooses NF4 over FP4.
	NormalFloat bool
}

func (*MatMulBnb4) Type() ir.OpType { return microsoftType("MatMulBnb4") }

// Levels returns what each code stands for, before it is scaled.
func (op *MatMulBnb4) Levels() (levels [16]float32) {
	if op.NormalFloat {
		// The format fixes these quantiles of the normal distribution.
		return [16]float32{-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
			0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1}
	}
	// FP4 is a sign and one of these, as a fraction of the largest.
	for code, magnitude := range [...]float32{0, 0.0625, 8, 12, 4, 6, 2, 3} {
		levels[code], levels[8+code] = magnitude/12, -magnitude/12
	}
	return levels
}

func (op *MatMulBnb4) Infer(c *ir.Inference) error {
	if err := cmp.Or(checkBlockSize(op.BlockSize), checkCodeMatrix(op.K, op.N, op.BlockSize)); err != nil {
		return err
	}
	oneForEach := func(what string, info *ir.Info, types infer.Types, codes int) error {
		if want := intmath.CeilDiv(op.K*op.N, codes); info.Shape.Len().Differs(ir.Int(want)) {
			return errors.Errorf("%s has shape %v, but must have %d elements", what, info.Shape, want)
		}
		return types.Check(what, info.DType)
	}
	a := c.In[0]
	shape, err := infer.MatMulShape(a.Shape, ir.Dims(op.K, op.N))
	c.SetTensor(0, a.DType, shape)
	return cmp.Or(err, dequantizedTypes.Check("A", a.DType), oneForEach("B", c.In[1], 1<<tensor.Uint8, 2),
		oneForEach("absmax", c.In[2], 1<<a.DType|1<<tensor.Float32, op.BlockSize))
}
