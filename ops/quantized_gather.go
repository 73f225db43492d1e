package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(microsoftType("GatherBlockQuantized"), opdef.Arity{Required: 3, Inputs: 4, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &GatherBlockQuantized{GatherAxis: a.Int("gather_axis", 0), QuantizeAxis: a.Int("quantize_axis", 1),
			BlockSize: a.Int("block_size", 128), Bits: a.Int("bits", 4)}
	})
}

// GatherBlockQuantized is a Gather from a table of codes, of which each block along an axis has a
// scale and a zero point. Its inputs are the table, the indices, the scales and the zero points.
type GatherBlockQuantized struct {
	// The axes may be negative.
	GatherAxis, QuantizeAxis int
	BlockSize                int
	// Bits is the width of a code. A table of uint8 packs narrower codes, and zero points,
	// along its last axis, and its default zero point is the middle code. That of the others is 0.
	Bits int
}

func (*GatherBlockQuantized) Type() ir.OpType { return microsoftType("GatherBlockQuantized") }

// codesPerElement returns how many codes an element of a table holds.
func (op *GatherBlockQuantized) codesPerElement(table tensor.DType) (int, error) {
	const tableTypes infer.Types = 1<<tensor.Uint8 | 1<<tensor.Int4 | 1<<tensor.Uint4
	if err := tableTypes.Check("the data", table); err != nil {
		return 0, err
	}
	if op.Bits != 4 && (table != tensor.Uint8 || op.Bits != 2 && op.Bits != 8) {
		return 0, errors.Errorf("attribute \"bits\" is %d, but must be 4, or for uint8 data 2 or 8", op.Bits)
	}
	return table.Bits() / op.Bits, nil
}

func (op *GatherBlockQuantized) Infer(c *ir.Inference) error {
	table, indices, scales, zeros := c.In[0], c.In[1], c.In[2], c.Input(3)
	gathered, errGather := infer.Axis(op.GatherAxis, table.Rank())
	blocked, errBlocks := infer.Axis(op.QuantizeAxis, table.Rank())
	packing, errPacking := op.codesPerElement(table.DType)
	if err := cmp.Or(errGather, errBlocks, errPacking, checkBlockSize(op.BlockSize)); err != nil {
		return err
	}
	if packing > 1 && (blocked != table.Rank()-1 || blocked == gathered) {
		return errors.New("for codes that are packed in uint8, quantize_axis must be the last axis and gather_axis another")
	}
	codes := infer.WithSize(table.Shape, blocked, table.Shape[blocked].Mul(ir.Int(packing)))
	blocks := codes[blocked].CeilDiv(ir.Int(op.BlockSize))
	c.SetTensor(0, scales.DType, slices.Concat(codes[:gathered], indices.Shape, codes[gathered+1:]))
	return cmp.Or(infer.Indexes.Check("indices", indices.DType), dequantizedTypes.Check("scales", scales.DType), checkZeroType(zeros, table.DType),
		infer.CheckShape("scales", scales, infer.WithSize(codes, blocked, blocks)...),
		infer.CheckShape("zero_points", zeros, infer.WithSize(codes, blocked, blocks.CeilDiv(ir.Int(packing)))...))
}
