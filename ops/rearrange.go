package ops

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	unary, binary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}
	opdef.Define(opdef.Standard("Tile"), binary, opdef.Plain(&Tile{}))
	opdef.Define(opdef.Standard("DepthToSpace"), unary, func(a *opdef.Attributes) ir.Op {
		return &DepthToSpace{Block: parseBlockSize(a), ChannelsFirst: a.Choice("mode", "DCR", "CRD") == "CRD"}
	})
	opdef.Define(opdef.Standard("SpaceToDepth"), unary, func(a *opdef.Attributes) ir.Op { return &SpaceToDepth{Block: parseBlockSize(a)} })
	opdef.Define(opdef.Standard("ReverseSequence"), binary, func(a *opdef.Attributes) ir.Op {
		batch, time := a.Int("batch_axis", 1), a.Int("time_axis", 0)
		if min(batch, time) != 0 || max(batch, time) != 1 {
			a.Fail("batch_axis and time_axis are %d and %d, but one must be 0 and the other 1", batch, time)
		}
		return &ReverseSequence{BatchAxis: batch}
	})
	opdef.Define(opdef.Standard("BitCast"), unary, func(a *opdef.Attributes) ir.Op {
		a.Require("to")
		return &BitCast{To: a.DType("to", tensor.Undefined)}
	})
}

func parseBlockSize(a *opdef.Attributes) int {
	const largest = 1 << min(24, bits.UintSize/2-1) // its square must fit an int
	a.Require("blocksize")
	block := a.Int("blocksize", 1)
	if block < 1 || block > largest {
		a.Fail("blocksize is %d, but must be from 1 to %d", block, largest)
	}
	return block
}

// Tile repeats a tensor along each axis as often as its second input lists.
type Tile struct{ viewsFirst }

func (*Tile) Type() ir.OpType { return opdef.Standard("Tile") }

func (*Tile) Infer(c *ir.Inference) error {
	x := c.In[0]
	repeats, err := needSizesOf(c, 1, "repeats", x.Rank())
	if err != nil {
		return err
	}
	shape := make(ir.Shape, x.Rank())
	for axis, size := range x.Shape {
		if shape[axis], err = scaledSize(size, repeats[axis]); err != nil {
			return err
		}
	}
	c.Set(0, rearranged(x, shape, func(index, from []int) {
		for axis, i := range index {
			size, _ := x.Shape[axis].Int()
			from[axis] = i % size
		}
	}))
	return nil
}

func (*Tile) Gradient(b *ir.Backward) error {
	t, x := tape{b}, b.Inputs[0]
	copyAxes := firstAxes(t.rankOf(x))
	for i := range copyAxes {
		copyAxes[i] *= 2
	}
	column := func(list *ir.Value) *ir.Value {
		return b.Apply(&Unsqueeze{}, t.converted(list, tensor.Int64), t.ints(1))
	}
	pairs := b.Apply(&Concat{Axis: 1}, column(b.Inputs[1]), column(t.shapeOf(x)))
	copies := b.Apply(&Reshape{AllowZero: true}, b.Out[0], b.Apply(&Reshape{}, pairs, t.ints(-1)))
	b.In[0] = t.reshaped(b.Apply(&Reduce{Name: "ReduceSum"}, copies, t.ints(copyAxes...)), x)
	return nil
}

// scaledSize multiplies two numbers that are not negative, unless that would overflow.
func scaledSize(size, factor ir.Dim) (ir.Dim, error) {
	if n, known := (ir.Shape{size, factor}).Ints(); known && n[0] > 0 && n[1] > math.MaxInt/n[0] {
		return size, errors.Errorf("%v times size %v is too large", factor, size)
	}
	return size.Mul(factor), nil
}

// DepthToSpace turns channels into square blocks of pixels.
type DepthToSpace struct {
	viewsFirst
	Block int
	// ChannelsFirst says that the output's channel is the slowest digit of the input's, and not the fastest.
	ChannelsFirst bool
}

func (*DepthToSpace) Type() ir.OpType { return opdef.Standard("DepthToSpace") }

func (op *DepthToSpace) Infer(c *ir.Inference) error {
	if err := checkPositive("blocksize", op.Block); err != nil {
		return err
	}
	return inferBlocks(c, [4]int{1, 1, op.Block, op.Block}, [4]int{1, op.Block * op.Block, 1, 1})
}

func (op *DepthToSpace) Gradient(b *ir.Backward) error {
	t, x := tape{b}, b.Inputs[0]
	g := b.Apply(&SpaceToDepth{Block: op.Block}, b.Out[0])
	if op.ChannelsFirst {
		y := b.Outputs[0]
		digits := b.Apply(&Concat{}, t.sizeOf(y, 0), t.ints(op.Block*op.Block), t.sizeOf(y, 1), b.Apply(&Shape{Start: 2, End: 4}, x))
		g = b.Apply(&Transpose{Perm: []int{0, 2, 1, 3, 4}}, b.Apply(&Reshape{AllowZero: true}, g, digits))
	}
	b.In[0] = t.reshaped(g, x)
	return nil
}

// SpaceToDepth turns square blocks of pixels into channels.
type SpaceToDepth struct {
	viewsFirst
	Block int
}

func (*SpaceToDepth) Type() ir.OpType { return opdef.Standard("SpaceToDepth") }

func (op *SpaceToDepth) Infer(c *ir.Inference) error {
	if err := checkPositive("blocksize", op.Block); err != nil {
		return err
	}
	return inferBlocks(c, [4]int{1, op.Block * op.Block, 1, 1}, [4]int{1, 1, op.Block, op.Block})
}

func (op *SpaceToDepth) Gradient(b *ir.Backward) error {
	b.In[0] = b.Apply(&DepthToSpace{Block: op.Block}, b.Out[0])
	return nil
}

// inferBlocks scales the sizes of an image.
func inferBlocks(c *ir.Inference, times, over [4]int) error {
	x := c.In[0]
	if x.Rank() != len(times) {
		return errors.Errorf("the input has shape %v, but must have rank 4", x.Shape)
	}
	shape := make(ir.Shape, x.Rank())
	for axis, size := range x.Shape {
		if n, ok := size.Int(); ok && n%over[axis] != 0 {
			return errors.Errorf("axis %d of shape %v must be a multiple of %d", axis, x.Shape, over[axis])
		}
		var err error
		if shape[axis], err = scaledSize(size.FloorDiv(ir.Int(over[axis])), ir.Int(times[axis])); err != nil {
			return err
		}
	}
	c.SetTensor(0, x.DType, shape)
	return nil
}

// ReverseSequence reverses as many leading steps of each sample as its second
// input lists. Time is the other of the first two axes.
type ReverseSequence struct{ BatchAxis int }

func (*ReverseSequence) Type() ir.OpType { return opdef.Standard("ReverseSequence") }

func (op *ReverseSequence) Infer(c *ir.Inference) error {
	x, lengths := c.In[0], c.In[1]
	if err := infer.CheckLeastRank("the input", x, 2); err != nil {
		return err
	}
	c.Set(0, x.Type())
	return cmp.Or(infer.Int64.Check("sequence_lens", lengths.DType), infer.CheckShape("sequence_lens", lengths, x.Shape[op.BatchAxis]))
}

func (op *ReverseSequence) Gradient(b *ir.Backward) error {
	b.In[0] = b.Apply(op, b.Out[0], b.Inputs[1])
	return nil
}

// BitCast reads each element's bits as another type of the same width.
type BitCast struct {
	viewsFirst
	To tensor.DType
}

func (*BitCast) Type() ir.OpType { return opdef.Standard("BitCast") }

func (op *BitCast) Infer(c *ir.Inference) error {
	x := c.In[0]
	if x.DType.Bits() == 0 || x.DType.Bits() != op.To.Bits() {
		return errors.Errorf("cannot read %v as %v: both must be numbers of one width", x.DType, op.To)
	}
	c.SetTensor(0, op.To, x.Shape)
	return nil
}
