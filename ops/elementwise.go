package ops

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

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

// pointwise is what a group of elementwise operators has in common.
type pointwise struct {
	names     string
	inputs    int
	types     typeSet
	predicate bool // the output is bool
}

var pointwiseGroups = []pointwise{
	{names: "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Floor Log Reciprocal Round Sin Sinh Sqrt Tan Tanh", inputs: 1, types: floatTypes},
	{names: "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Sigmoid Softplus Softsign Swish ThresholdedRelu", inputs: 1, types: floatTypes},
	{names: "Abs Erf Shrink Sign", inputs: 1, types: numberTypes}, // Erf took integers before opset 13
	{names: "Neg Relu", inputs: 1, types: floatTypes | signedTypes},
	{names: "IsInf IsNaN", inputs: 1, types: floatTypes | float8Types, predicate: true},
	{names: "Not", inputs: 1, types: boolType},
	{names: "BitwiseNot", inputs: 1, types: integerTypes},
	{names: "Add Sub Mul Div Mod", inputs: 2, types: numberTypes},
	{names: "Pow", inputs: 2, types: floatTypes | indexTypes},
	{names: "PRelu", inputs: 2, types: wideTypes},
	{names: "Equal", inputs: 2, types: numberTypes | boolType | 1<<tensor.String, predicate: true},
	{names: "Less LessOrEqual Greater GreaterOrEqual", inputs: 2, types: numberTypes, predicate: true},
	{names: "And Or Xor", inputs: 2, types: boolType},
	{names: "BitwiseAnd BitwiseOr BitwiseXor", inputs: 2, types: integerTypes},
	{names: "BitShift", inputs: 2, types: unsignedTypes},
	{names: "Sum Mean", inputs: many, types: floatTypes},
	{names: "Min Max", inputs: many, types: numberTypes},
	{names: "Where", inputs: 3, types: allTypes},
	{names: "Clip", inputs: 3, types: numberTypes},
}

var pointwiseByName = map[string]pointwise{}

// ElementwiseNames lists the operators that are an [Elementwise].
func ElementwiseNames() []string { return slices.Sorted(maps.Keys(pointwiseByName)) }

func init() {
	for _, group := range pointwiseGroups {
		for name := range strings.FieldsSeq(group.names) {
			pointwiseByName[name] = group
			n := arity{required: group.inputs, inputs: group.inputs, outputs: 1}
			if group.inputs == many || name == "Clip" {
				n.required = 1
			}
			define(Standard(name), n, func(a *Attributes) ir.Op { return parseElementwise(name, a) })
		}
	}
	define(Standard("Cast"), arity{required: 1, inputs: 1, outputs: 1}, func(a *Attributes) ir.Op {
		a.Require("to")
		return &Cast{To: a.DType("to", tensor.Undefined), Saturate: a.Bool("saturate", true), RoundMode: parseRoundMode(a)}
	})
	define(Standard("CastLike"), arity{required: 2, inputs: 2, outputs: 1}, func(a *Attributes) ir.Op {
		return &CastLike{Saturate: a.Bool("saturate", true), RoundMode: parseRoundMode(a)}
	})
}

func parseElementwise(name string, a *Attributes) *Elementwise {
	op := &Elementwise{Name: name}
	switch name {
	case "Celu", "Elu", "Swish", "ThresholdedRelu":
		op.Alpha = a.Float("alpha", 1)
	case "LeakyRelu":
		op.Alpha = a.Float("alpha", 0.01)
	case "HardSigmoid":
		op.Alpha, op.Beta = a.Float("alpha", 0.2), a.Float("beta", 0.5)
	case "Selu":
		op.Alpha, op.Gamma = a.Float("alpha", 1.6732631921768188), a.Float("gamma", 1.0507010221481323)
	case "Shrink":
		op.Bias, op.Lambda = a.Float("bias", 0), a.Float("lambd", 0.5)
	case "Gelu":
		op.Approximate = a.Choice("approximate", "none", "tanh") == "tanh"
	case "IsInf":
		op.DetectNegative, op.DetectPositive = a.Bool("detect_negative", true), a.Bool("detect_positive", true)
	case "Mod":
		op.Fmod = a.Bool("fmod", false)
	case "BitShift":
		a.Require("direction")
		op.Left = a.Choice("direction", "LEFT", "RIGHT") == "LEFT"
	}
	return op
}

func (op *Elementwise) Type() ir.OpType { return Standard(op.Name) }

func (op *Elementwise) Infer(c *ir.Inference) error {
	dtype, err := op.outputType(c.In)
	if err != nil {
		return err
	}
	shape, err := op.outputShape(c)
	if err != nil {
		return err
	}
	c.Set(0, op.follow(c.In, dtype, shape))
	return nil
}

func (op *Elementwise) outputType(in []*ir.Info) (tensor.DType, error) {
	group := pointwiseByName[op.Name]
	var err error
	switch {
	case op.Name == "Where":
		in, err = in[1:], boolType.check("the condition", in[0].DType)
	case op.Name == "Pow":
		in, err = in[:1], numberTypes.check("the exponent", in[1].DType)
	case op.Name == "Mod" && !op.Fmod && in[0].DType.IsFloat():
		err = errors.Errorf("fmod must be 1 for inputs of type %v", in[0].DType)
	}
	err = firstFault(err, group.types.checkOperands(in...))
	if group.predicate {
		return tensor.Bool, err
	}
	return in[0].DType, err
}

func (op *Elementwise) outputShape(c *ir.Inference) (shape ir.Shape, err error) {
	shape = c.In[0].Shape
	switch op.Name {
	case "Clip":
		return shape, firstFault(checkOneElement("min", c.Input(1)), checkOneElement("max", c.Input(2)))
	case "PRelu":
		return shape, checkBroadcastsTo("the slope", c.In[1], shape)
	}
	for _, info := range c.In[1:] {
		if shape, err = BroadcastShapes(shape, info.Shape); err != nil {
			return nil, err
		}
	}
	return shape, nil
}

// InPlacePriority prefers the first input. A variadic operator may be computed
// pair by pair, so it offers only the inputs that the first pair has finished with.
func (op *Elementwise) InPlacePriority(input int) float64 {
	if op.Name == "Clip" && input > 0 || op.Name != "Where" && input > 1 {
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

func parseRoundMode(a *Attributes) string { return a.Choice("round_mode", "up", "down", "nearest") }

func (*Cast) Type() ir.OpType             { return Standard("Cast") }
func (*Cast) InPlacePriority(int) float64 { return 1 }

func (op *Cast) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := firstFault(castableTypes.check("the input", x.DType), castableTypes.check("the output", op.To)); err != nil {
		return err
	}
	if elems, ok := x.Elements(); ok && followedTypes.has(op.To) {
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

func (*CastLike) Type() ir.OpType                   { return Standard("CastLike") }
func (*CastLike) InPlacePriority(input int) float64 { return float64(1 - input) }
func (op *CastLike) Infer(c *ir.Inference) error    { return op.Cast(c.In[1].DType).Infer(c) }

// Cast returns the same conversion to a known type.
func (op *CastLike) Cast(to tensor.DType) *Cast {
	return &Cast{To: to, Saturate: op.Saturate, RoundMode: op.RoundMode}
}
