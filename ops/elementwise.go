package ops

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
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
		opdef.Define(f.Type(), f.Arity(), func(a *opdef.Attributes) *Elementwise { return new(Elementwise(f.Parse(a))) })
	}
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

func (op *Elementwise) Gradient(b *ir.Backward) error {
	if !op.function().HasGradient() {
		return errors.New("it has no gradient but zero, and lies between a trained tensor and the loss")
	}
	t := tape{b}
	values, args := []*ir.Value{b.Out[0], b.Outputs[0]}, make([]*expr.Expr, len(b.Inputs))
	for i, x := range b.Inputs {
		if x != nil {
			args[i] = expr.Arg(len(values))
		}
		if x != nil && i > 0 && op.function() == pointwise.Clip {
			x = t.asScalar(x)
		}
		values = append(values, x)
	}
	s, operands := t.spelling(values), values[2:]
	for i, gradient := range pointwise.Op(*op).Gradients(arg0, arg1, args) {
		if t.wants(i) {
			x := operands[i]
			b.In[i] = t.reshaped(t.summed(s.result(gradient, x.Info.DType), x), b.Inputs[i])
		}
	}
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
