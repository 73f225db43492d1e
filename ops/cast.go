package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var roundModes = opdef.OneOf("round_mode", "up", "down", "nearest")

func init() {
	opdef.Define(opdef.Standard("Cast"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		a.Require("to")
		return &Cast{To: a.DType("to", tensor.Undefined), Saturate: a.Bool("saturate", true), RoundMode: roundModes.Read(a)}
	})
	opdef.Define(opdef.Standard("CastLike"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &CastLike{Saturate: a.Bool("saturate", true), RoundMode: roundModes.Read(a)}
	})
}

// Cast converts elements to another type.
type Cast struct {
	To tensor.DType
	// Saturate clamps what is out of a float8 type's range.
	Saturate bool
	// RoundMode is "up", "down" or "nearest". It applies only to Float8E8M0.
	RoundMode string
}

func (*Cast) Type() ir.OpType { return opdef.Standard("Cast") }

// InPlacePriority implements [ir.InPlacer].
func (*Cast) InPlacePriority(int) float64 { return 1 }

func (op *Cast) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := cmp.Or(infer.Castable.Check("the input", x.DType), infer.Castable.Check("the output", op.To)); err != nil {
		return err
	}
	if op.To == tensor.Float8E8M0 {
		c.SetTensor(0, op.To, x.Shape)
		return roundModes.Check(op.RoundMode)
	}
	if elems, ok := x.Elements(); ok && followedTypes.Has(op.To) {
		c.Set(0, describeElements(op.To, x.Shape, slices.Clone(elems)))
	} else {
		c.SetTensor(0, op.To, x.Shape)
	}
	return nil
}

func (*Cast) Gradient(b *ir.Backward) error {
	b.In[0] = tape{b}.converted(b.Out[0], b.Inputs[0].Info.DType)
	return nil
}

// CastLike converts its first input to the element type of its second.
type CastLike struct {
	Saturate  bool
	RoundMode string
}

func (*CastLike) Type() ir.OpType { return opdef.Standard("CastLike") }

// InPlacePriority implements [ir.InPlacer].
func (*CastLike) InPlacePriority(input int) float64 { return float64(1 - input) }
func (op *CastLike) Infer(c *ir.Inference) error    { return op.Cast(c.In[1].DType).Infer(c) }

func (*CastLike) Gradient(b *ir.Backward) error { return new(Cast).Gradient(b) }

// Cast returns the same conversion to a known type.
func (op *CastLike) Cast(to tensor.DType) *Cast {
	return &Cast{To: to, Saturate: op.Saturate, RoundMode: op.RoundMode}
}
