package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	unary, affine := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}
	opdef.Define(opdef.Standard("InstanceNormalization"), affine, func(a *opdef.Attributes) ir.Op { return &InstanceNormalization{Epsilon: a.Float("epsilon", 1e-5)} })
	opdef.Define(opdef.Standard("GroupNormalization"), affine, func(a *opdef.Attributes) ir.Op {
		return &GroupNormalization{Groups: parsePositive(a, "num_groups"), Epsilon: a.Float("epsilon", 1e-5), StashType: parseStashType(a)}
	})
	opdef.Define(opdef.Standard("LpNormalization"), unary, func(a *opdef.Attributes) ir.Op {
		return &LpNormalization{Axis: a.Int("axis", -1), P: a.Int("p", 2)}
	})
	opdef.Define(opdef.Standard("MeanVarianceNormalization"), unary, func(a *opdef.Attributes) ir.Op {
		if !a.Has("axes") {
			return &MeanVarianceNormalization{Axes: []int{0, 2, 3}}
		}
		return &MeanVarianceNormalization{Axes: a.Ints("axes")}
	})
	opdef.Define(opdef.Standard("LRN"), unary, func(a *opdef.Attributes) ir.Op {
		return &LRN{Size: parsePositive(a, "size"), Alpha: a.Float("alpha", 1e-4), Beta: a.Float("beta", 0.75), Bias: a.Float("bias", 1)}
	})
}

// parsePositive is parseCount for an attribute that is required.
func parsePositive(a *opdef.Attributes, name string) int {
	a.Require(name)
	n := parseCount(a, name)
	if n == 0 {
		a.Fail("attribute %q is 0, but must be positive", name)
	}
	return n
}

// inferPerChannel describes an output like the first input, for whose channels the other inputs have an element each.
func inferPerChannel(c *ir.Inference) error {
	x := c.In[0]
	c.Set(0, x.Type())
	if err := cmp.Or(infer.CheckLeastRank("the input", x, 2), infer.Floats.CheckOperands(c.In...)); err != nil {
		return err
	}
	return cmp.Or(infer.CheckShape("the scale", c.Input(1), x.Shape[1]), infer.CheckShape("the bias", c.Input(2), x.Shape[1]))
}

// InstanceNormalization standardises each channel of each sample, and then scales and shifts it.
type InstanceNormalization struct{ Epsilon float32 }

func (*InstanceNormalization) Type() ir.OpType             { return opdef.Standard("InstanceNormalization") }
func (*InstanceNormalization) Infer(c *ir.Inference) error { return inferPerChannel(c) }

func (*InstanceNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// GroupNormalization is InstanceNormalization with statistics over groups of adjacent channels.
type GroupNormalization struct {
	Groups    int
	Epsilon   float32
	StashType tensor.DType
}

func (*GroupNormalization) Type() ir.OpType { return opdef.Standard("GroupNormalization") }

func (op *GroupNormalization) Infer(c *ir.Inference) error {
	if err := cmp.Or(checkPositive("num_groups", op.Groups), inferPerChannel(c)); err != nil {
		return err
	}
	if channels := c.In[0].Shape[1]; !mayDivide(ir.Int(op.Groups), channels) {
		return errors.Errorf("%v channels cannot be divided into %d groups", channels, op.Groups)
	}
	return nil
}

func (*GroupNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// LpNormalization divides by the P-norm along an axis, which may be negative. Zeros stay zeros.
type LpNormalization struct{ Axis, P int }

func (*LpNormalization) Type() ir.OpType { return opdef.Standard("LpNormalization") }

func (op *LpNormalization) Infer(c *ir.Inference) error {
	if op.P != 1 && op.P != 2 {
		return errors.Errorf("attribute \"p\" is %d, but must be 1 or 2", op.P)
	}
	_, err := inferAlongAxis(c, op.Axis)
	return err
}

func (*LpNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// MeanVarianceNormalization standardises over some axes, which may be negative. An empty list means all.
type MeanVarianceNormalization struct{ Axes []int }

func (*MeanVarianceNormalization) Type() ir.OpType {
	return opdef.Standard("MeanVarianceNormalization")
}

func (op *MeanVarianceNormalization) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	_, err := infer.Axes(op.Axes, c.In[0].Rank())
	return cmp.Or(err, infer.Floats.CheckOperands(c.In[0]))
}

func (*MeanVarianceNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// LRN divides by (Bias + Alpha/Size * s)^Beta, where s sums the squares of Size channels around each.
type LRN struct {
	Size              int
	Alpha, Beta, Bias float32
}

func (*LRN) Type() ir.OpType { return opdef.Standard("LRN") }
func (op *LRN) Infer(c *ir.Inference) error {
	return cmp.Or(checkPositive("size", op.Size), inferPerChannel(c))
}

// Gradient implements [ir.Differentiable].
func (op *LRN) Gradient(b *ir.Backward) error { return tape{b}.pooling(op, false) }
