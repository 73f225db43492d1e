package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(ir.OpType{Domain: opdef.Microsoft, Name: "MatMulNBits"}, opdef.Arity{Required: 3, Inputs: 6, Outputs: 1}, parseMatMulNBits)
}

// MatMulNBits multiplies by a K by N matrix whose columns are stored as blocks of packed codes.
type MatMulNBits struct {
	K, N, Bits, BlockSize int
	// AccuracyLevel is the least precision allowed for the first operand: 4 is int8, and float32 meets every level.
	AccuracyLevel int
}

// The inputs of MatMulNBits after the two operands.
const (
	NBitsScales = 2 + iota
	// NBitsZeros is packed like the codes, a column at a time, unless it is float.
	NBitsZeros
	// NBitsGroups gives each row the block whose scale and zero point it takes.
	NBitsGroups
	NBitsBias
)

func parseMatMulNBits(a *opdef.Attributes) ir.Op {
	a.Require("K", "N", "block_size")
	op := &MatMulNBits{K: a.Int("K", 1), N: a.Int("N", 1), Bits: a.Int("bits", 4), BlockSize: a.Int("block_size", 16)}
	op.AccuracyLevel = a.Int("accuracy_level", 0)
	if op.AccuracyLevel < 0 || op.AccuracyLevel > 4 {
		a.Fail("attribute \"accuracy_level\" is %d, but must be from 0 to 4", op.AccuracyLevel)
	}
	if !slices.Contains([]int{2, 4, 8}, op.Bits) {
		a.Fail("attribute \"bits\" is %d, but must be 2, 4 or 8", op.Bits)
	} else if err := cmp.Or(checkBlockSize(op.BlockSize), checkCodeMatrix(op.K, op.N, op.BlockSize)); err != nil {
		a.Check(err)
	}
	return op
}

// checkBlockSize holds for all of ONNX Runtime's operators on blocks of codes.
func checkBlockSize(size int) error {
	if size < 16 || size > ir.MaxSymbol || size&(size-1) != 0 {
		return errors.Errorf("attribute \"block_size\" is %d, but must be a power of two, from 16", size)
	}
	return nil
}

// checkCodeMatrix makes sure that an int can count the codes of a matrix, with a block of padding for each column.
func checkCodeMatrix(k, n, blockSize int) error {
	if min(k, n) < 1 || max(k, n) > ir.MaxSymbol {
		return errors.Errorf("K and N are %d and %d, but must be from 1 to %d", k, n, ir.MaxSymbol)
	}
	if int64(k)+int64(blockSize) > int64(math.MaxInt/n) {
		return errors.Errorf("K and N are %d and %d, which make too many weights", k, n)
	}
	return nil
}

func (*MatMulNBits) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: "MatMulNBits"} }

// Blocks returns the number of blocks in a column.
func (op *MatMulNBits) Blocks() int { return (op.K + op.BlockSize - 1) / op.BlockSize }

// ColumnBytes returns the size of a column's packed codes.
func (op *MatMulNBits) ColumnBytes() int { return op.BlockSize / 8 * op.Bits * op.Blocks() }

func (op *MatMulNBits) Infer(c *ir.Inference) error {
	a, zeros, groups := c.In[0], c.Input(NBitsZeros), c.Input(NBitsGroups)
	perColumn := func(what string, info *ir.Info, types infer.Types, count int) error {
		if info == nil {
			return nil
		} else if want := ir.Int(op.N).Mul(ir.Int(count)); info.Shape.Len().Differs(want) {
			return errors.Errorf("%s has shape %v, but must have %v elements", what, info.Shape, want)
		}
		return types.Check(what, info.DType)
	}
	zeroCount := op.Blocks()
	if zeros != nil && zeros.DType == tensor.Uint8 {
		zeroCount = (zeroCount*op.Bits + 7) / 8
	}
	shape, err := infer.MatMulShape(a.Shape, ir.Dims(op.K, op.N))
	if groups != nil {
		err = cmp.Or(err, infer.Int32.Check("g_idx", groups.DType), infer.CheckShape("g_idx", groups, ir.Int(op.K)))
	}
	c.SetTensor(0, a.DType, shape)
	return cmp.Or(err, dequantizedTypes.Check("A", a.DType),
		perColumn("B", c.In[1], 1<<tensor.Uint8, op.ColumnBytes()),
		perColumn("scales", c.In[NBitsScales], 1<<a.DType|1<<tensor.Float32, op.Blocks()),
		perColumn("zero_points", zeros, 1<<a.DType|1<<tensor.Float32|1<<tensor.Uint8, zeroCount),
		perColumn("bias", c.Input(NBitsBias), 1<<a.DType, 1))
}
