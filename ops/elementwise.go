package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Elementwise is any of ONNX's pointwise operators. Its inputs broadcast.
// Clip's bounds may be omitted; they have one element, and do not affect the shape.
type Elementwise struct {
	Name string
	// Alpha belongs to Celu, Elu, HardSigmoid, LeakyRelu, Selu, Swish and
	// ThresholdedRelu, Beta to HardSigmoid, and Gamma to Selu.
	Alpha, Beta, Gamma float32
	// Bias and Lambda belong to Shrink.
	Bias, Lambda float32
	// Approximate selects Gelu's tanh form.
	Approximate bool
	// DetectNegative and DetectPositive belong to IsInf.
	DetectNegative, DetectPositive bool
	// Fmod gives Mod's result the sign of the dividend, not the divisor.
	Fmod bool
	// Left is BitShift's direction.
	Left bool
}

func init() {
	for f := range pointwise.Functions() {
		opdef.Define(f.Type(), f.Arity(), func(a *opdef.Attributes) ir.Op { return new(Elementwise(f.Parse(a))) })
	}
	opdef.Define(opdef.Standard("Cast"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		a.Require("to")
		return &Cast{To: a.DType("to", tensor.Undefined), Saturate: a.Bool("saturate", true), RoundMode: parseRoundMode(a)}
	})
	opdef.Define(opdef.Standard("CastLike"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &CastLike{Saturate: a.Bool("saturate", true), RoundMode: parseRoundMode(a)}
	})
}

func (op *Elementwise) Type() ir.OpType { return opdef.Standard(op.Name) }

func (op *Elementwise) Infer(c *ir.Inference) error {
	out, err := pointwise.Op(*op).Describe(c.In)
	if err != nil {
		return err
	}
	c.Set(0, op.follow(c.In, out))
	return nil
}

func (op *Elementwise) function() *pointwise.Function { return pointwise.Op(*op).Function() }

// InPlacePriority prefers the first input. A variadic operator may be computed
// pair by pair, so it offers only the inputs that the first pair has finished with.
func (op *Elementwise) InPlacePriority(input int) float64 {
	if f := op.function(); f == pointwise.Clip && input > 0 || f != pointwise.Where && input > 1 {
		return 0
	}
	return float64(3 - input)
}

// Cast converts elements to another type.
type Cast struct {
	To tensor.DType
	// Saturate clamps what is out of a float8 type's range.
	Saturate bool
	// RoundMode is "up", "down" or "nearest". It applies only to Float8E8M0.
	RoundMode string
}

func parseRoundMode(a *opdef.Attributes) string {
	return a.Choice("round_mode", "up", "down", "nearest")
}

func (*Cast) Type() ir.OpType             { return opdef.Standard("Cast") }
func (*Cast) InPlacePriority(int) float64 { return 1 }

func (op *Cast) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := cmp.Or(infer.Castable.Check("the input", x.DType), infer.Castable.Check("the output", op.To)); err != nil {
		return err
	}
	if elems, ok := x.Elements(); ok && followedTypes.Has(op.To) {
		c.Set(0, describeElements(op.To, x.Shape, slices.Clone(elems)))
	} else {
		c.SetTensor(0, op.To, x.Shape)
	}
	return nil
}

// CastLike converts its first input to the element type of its second.
type CastLike struct {
	Saturate  bool
	RoundMode string
}

func (*CastLike) Type() ir.OpType                   { return opdef.Standard("CastLike") }
func (*CastLike) InPlacePriority(input int) float64 { return float64(1 - input) }
func (op *CastLike) Infer(c *ir.Inference) error    { return op.Cast(c.In[1].DType).Infer(c) }

// Cast returns the same conversion to a known type.
func (op *CastLike) Cast(to tensor.DType) *Cast {
	return &Cast{To: to, Saturate: op.Saturate, RoundMode: op.RoundMode}
}
