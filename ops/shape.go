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
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("Shape"), unary, func(a *opdef.Attributes) ir.Op {
		return &Shape{Start: a.Int("start", 0), End: a.Int("end", math.MaxInt)}
	})
	opdef.Define(opdef.Standard("Size"), unary, opdef.Plain(&Size{}))
	opdef.Define(opdef.Standard("ConstantOfShape"), unary, func(a *opdef.Attributes) ir.Op {
		value := a.Tensor("value")
		if value == nil {
			value = tensor.Scalar[float32](0)
		}
		return &ConstantOfShape{Value: value}
	})
	opdef.Define(opdef.Standard("Range"), opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Range{StashType: parseStashType(a)}
	})
}

// Shape lists the sizes of axes [Start, End), which are clamped and may be negative. For all, End is math.MaxInt.
// On a concrete input it is a constant, so it is never lowered; nor is Size.
type Shape struct{ Start, End int }

func (*Shape) Type() ir.OpType { return opdef.Standard("Shape") }

func (op *Shape) Infer(c *ir.Inference) error {
	shape := c.In[0].Shape
	clamp := func(axis int) int {
		if axis < 0 {
			return max(axis+len(shape), 0)
		}
		return min(axis, len(shape))
	}
	sizes := shape[clamp(op.Start):max(clamp(op.Start), clamp(op.End))]
	if len(sizes) > ir.MaxElems {
		return errors.Errorf("the input has rank %d, but at most %d is supported", len(shape), ir.MaxElems)
	}
	c.Set(0, ir.WithElements(tensor.Int64, ir.Dims(len(sizes)), sizes))
	return nil
}

// Size counts elements.
type Size struct{}

func (*Size) Type() ir.OpType { return opdef.Standard("Size") }

func (*Size) Infer(c *ir.Inference) error {
	c.Set(0, ir.WithElements(tensor.Int64, nil, []ir.Dim{c.In[0].Shape.Len()}))
	return nil
}

// ConstantOfShape repeats Value, which has one element, in the shape that its input lists.
type ConstantOfShape struct{ Value *tensor.Tensor }

func (*ConstantOfShape) Type() ir.OpType { return opdef.Standard("ConstantOfShape") }

func (op *ConstantOfShape) Infer(c *ir.Inference) error {
	if op.Value == nil || op.Value.Len() != 1 {
		return errors.Errorf("attribute \"value\" is %v, but must have one element", op.Value)
	}
	dtype := op.Value.DType()
	shape, ok, err := needSizes(c, 0, "the shape")
	if !ok {
		c.Set(0, infer.Unranked(dtype))
		return err
	}
	c.Set(0, tabulate(dtype, shape, func([]int) ir.Dim { return elementOf(op.Value.Int64s()[0]) }))
	return nil
}

// Range counts from its first input up to its second, in steps of its third.
type Range struct {
	// StashType is the type in which 16-bit floats are counted.
	StashType tensor.DType
}

func (*Range) Type() ir.OpType { return opdef.Standard("Range") }

func (*Range) Infer(c *ir.Inference) error {
	err := cmp.Or((infer.Floats | infer.Indexes | 1<<tensor.Int16).CheckOperands(c.In...),
		infer.CheckOneElement("start", c.In[0]), infer.CheckOneElement("limit", c.In[1]), infer.CheckOneElement("delta", c.In[2]))
	if err != nil {
		return err
	}
	dtype := c.In[0].DType
	if dtype.IsFloat() {
		count, err := floatRangeCount(c.Need(0), c.Need(1), c.Need(2))
		c.SetTensor(0, dtype, ir.Shape{count})
		return err
	}
	operands, numbers := ir.UnknownDims(3), make([]int64, 0, 3)
	for i := range operands {
		if t := c.Need(i); t != nil {
			n := t.Int64s()[0]
			operands[i], numbers = elementOf(n), append(numbers, n)
		} else if elems, ok := c.In[i].Elements(); ok {
			operands[i] = elems[0]
		}
	}
	start, delta := operands[0], operands[2]
	if delta.Is(0) {
		return errors.New("delta is 0")
	}
	count := symbolicRangeCount(start, operands[1], delta)
	if len(numbers) == len(operands) {
		count = integerRangeCount(numbers[0], numbers[1], numbers[2])
	}
	c.Set(0, tabulate(dtype, ir.Shape{count}, func(index []int) ir.Dim { return start.Add(delta.Mul(ir.Int(index[0]))) }))
	return nil
}

// longestRange is more elements than any tensor may have.
const longestRange = math.MaxInt >> 1

func integerRangeCount(start, limit, delta int64) ir.Dim {
	if delta < 0 {
		start, limit = limit, start
	}
	if limit <= start {
		return ir.Int(0)
	}
	// The span and the step may each need all 64 bits.
	span, step := uint64(limit-start), uint64(max(delta, -delta))
	return ir.Int(int(min((span-1)/step+1, longestRange)))
}

func symbolicRangeCount(start, limit, delta ir.Dim) ir.Dim {
	zero := ir.Int(0)
	if delta.Less(zero) {
		start, limit = limit, start
	} else if !zero.Less(delta) {
		return ir.Unknown()
	}
	if limit.AtMost(start) {
		return zero
	}
	return limit.Sub(start).Max(zero).CeilDiv(delta.Max(negateDim(delta)))
}

func floatRangeCount(operands ...*tensor.Tensor) (ir.Dim, error) {
	if slices.Contains(operands, nil) {
		return ir.Unknown(), nil
	}
	start, limit, delta := operands[0].Float64s()[0], operands[1].Float64s()[0], operands[2].Float64s()[0]
	steps := (limit - start) / delta
	if operands[0].DType() != tensor.Float64 {
		steps = float64(float32(limit-start) / float32(delta))
	}
	if delta == 0 || math.IsNaN(steps) || steps > longestRange {
		return ir.Unknown(), errors.Errorf("cannot count from %v to %v in steps of %v", start, limit, delta)
	}
	return ir.Int(int(max(math.Ceil(steps), 0))), nil
}
