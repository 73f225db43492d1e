package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("Softmax"), unary, func(a *opdef.Attributes) ir.Op { return &Softmax{Axis: a.Int("axis", -1)} })
	opdef.Define(opdef.Standard("LogSoftmax"), unary, func(a *opdef.Attributes) ir.Op { return &LogSoftmax{Axis: a.Int("axis", -1)} })
	opdef.Define(opdef.Standard("Hardmax"), unary, func(a *opdef.Attributes) ir.Op { return &Hardmax{Axis: a.Int("axis", -1)} })
	opdef.Define(opdef.Standard("LayerNormalization"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 3}, func(a *opdef.Attributes) ir.Op {
		return &LayerNormalization{Axis: a.Int("axis", -1), Epsilon: a.Float("epsilon", 1e-5), StashType: parseStashType(a)}
	})
	opdef.Define(opdef.Standard("RMSNormalization"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &RMSNormalization{Axis: a.Int("axis", -1), Epsilon: a.Float("epsilon", 1e-5), StashType: parseStashType(a)}
	})
	opdef.Define(opdef.Standard("BatchNormalization"), opdef.Arity{Required: 5, Inputs: 5, Outputs: 3}, func(a *opdef.Attributes) ir.Op {
		op := &BatchNormalization{Epsilon: a.Float("epsilon", 1e-5), Momentum: a.Float("momentum", 0.9), Training: a.Bool("training_mode", false)}
		if !op.Training && slices.Contains(a.Outputs[1:], true) {
			a.Fail("the running mean and variance are outputs only in training mode")
		}
		return op
	})
}

func parseStashType(a *opdef.Attributes) tensor.DType {
	dtype := a.DType("stash_type", tensor.Float32)
	if err := infer.Floats.Check("stash_type", dtype); err != nil {
		a.Fail("%v", err)
	}
	return dtype
}

// overwritesFirst offers an op's first input for its output.
func overwritesFirst(input int) float64 { return float64(max(1-input, 0)) }

// inferAlongAxis describes an output like the float input, and resolves an axis of it.
func inferAlongAxis(c *ir.Inference, axis int) (int, error) {
	x := c.In[0]
	c.Set(0, x.Type())
	axis, err := infer.Axis(axis, x.Rank())
	return axis, cmp.Or(err, infer.Floats.CheckOperands(x))
}

// Softmax normalises exponentials along one axis, which may be negative.
type Softmax struct{ Axis int }

// InPlacePriority implements [ir.InPlacer].
func (*Softmax) InPlacePriority(input int) float64 { return overwritesFirst(input) }
func (*Softmax) Type() ir.OpType                   { return opdef.Standard("Softmax") }

func (op *Softmax) Infer(c *ir.Inference) error {
	_, err := inferAlongAxis(c, op.Axis)
	return err
}

func (op *Softmax) Gradient(b *ir.Backward) error {
	t, g, y := tape{b}, b.Out[0], b.Outputs[0]
	if isNaN := guardOf(g, y); isNaN != nil {
		y = t.of(pointwise.Where, isNaN, t.number(y, 0), y)
	}
	b.In[0] = t.spell(arg0.Sub(arg2).Mul(arg1), g, y, t.sumAlong(t.of(pointwise.Mul, g, y), op.Axis))
	return nil
}

// guardOf returns IsNaN(y), if y's gradient has come through a Where on that. PyTorch exports
// its attention so, for a row that is masked whole, and gives that row the gradient 0.
func guardOf(g, y *ir.Value) *ir.Value {
	isFrom := func(v *ir.Value, name string) bool {
		return v.Producer != nil && v.Producer.Op.Type() == opdef.Standard(name)
	}
	if isFrom(g, "Cast") {
		g = g.Producer.Inputs[0]
	}
	if !isFrom(g, pointwise.Where.Name) {
		return nil
	}
	if condition := g.Producer.Inputs[0]; isFrom(condition, pointwise.IsNaN.Name) && condition.Producer.Inputs[0] == y {
		return condition
	}
	return nil
}

// sumAlong keeps the axis, with size 1.
//
//go:noinline
func (t tape) sumAlong(x *ir.Value, axis int) *ir.Value {
	return t.Apply(&Reduce{Name: "ReduceSum", KeepDims: true}, x, t.ints(axis))
}

// LogSoftmax is the logarithm of Softmax.
type LogSoftmax Softmax

// InPlacePriority implements [ir.InPlacer].
func (*LogSoftmax) InPlacePriority(input int) float64 { return overwritesFirst(input) }
func (*LogSoftmax) Type() ir.OpType                   { return opdef.Standard("LogSoftmax") }
func (op *LogSoftmax) Infer(c *ir.Inference) error    { return (*Softmax)(op).Infer(c) }

func (op *LogSoftmax) Gradient(b *ir.Backward) error {
	b.In[0] = tape{b}.logSoftmaxGradient(b.Out[0], b.Outputs[0], op.Axis)
	return nil
}

func (t tape) logSoftmaxGradient(g, y *ir.Value, axis int) *ir.Value {
	return t.spell(arg0.Sub(arg1.Apply(expr.Exp).Mul(arg2)), g, y, t.sumAlong(g, axis))
}

// Hardmax is 1 at the first greatest element along one axis, and 0 elsewhere.
type Hardmax Softmax

func (*Hardmax) Type() ir.OpType                { return opdef.Standard("Hardmax") }
func (op *Hardmax) Infer(c *ir.Inference) error { return (*Softmax)(op).Infer(c) }

// LayerNormalization standardises over the axes from Axis on, which may be
// negative. Its scale and optional bias broadcast to the input. Its further
// outputs are the mean and the inverse standard deviation, of StashType.
type LayerNormalization struct {
	Axis      int
	Epsilon   float32
	StashType tensor.DType
}

// InPlacePriority implements [ir.InPlacer].
func (*LayerNormalization) InPlacePriority(input int) float64 { return overwritesFirst(input) }
func (*LayerNormalization) Type() ir.OpType                   { return opdef.Standard("LayerNormalization") }

func (op *LayerNormalization) Infer(c *ir.Inference) error {
	axis, err := inferAlongAxis(c, op.Axis)
	if err != nil {
		return err
	}
	shape := c.In[0].Shape
	for i := 1; i < len(c.Out); i++ {
		c.SetTensor(i, op.StashType, collapsedFrom(shape, axis))
	}
	return cmp.Or(infer.Floats.CheckOperands(c.In...),
		infer.CheckBroadcastsTo("the scale", c.In[1], shape), infer.CheckBroadcastsTo("the bias", c.Input(2), shape))
}

func (*LayerNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// RMSNormalization divides by the root mean square over the axes from Axis on,
// which may be negative. Its scale broadcasts to the input, and gives the output its type.
type RMSNormalization LayerNormalization

// InPlacePriority implements [ir.InPlacer].
func (*RMSNormalization) InPlacePriority(input int) float64 { return overwritesFirst(input) }
func (*RMSNormalization) Type() ir.OpType                   { return opdef.Standard("RMSNormalization") }

func (op *RMSNormalization) Infer(c *ir.Inference) error {
	_, err := inferAlongAxis(c, op.Axis)
	shape, scale := c.In[0].Shape, c.In[1]
	c.SetTensor(0, scale.DType, shape)
	return cmp.Or(err, infer.Floats.Check("the scale", scale.DType), infer.CheckBroadcastsTo("the scale", scale, shape))
}

func (*RMSNormalization) Gradient(b *ir.Backward) error { return backward.Fuse(b) }

// BatchNormalization standardises each channel. Its inputs are X, scale, bias,
// mean and variance; an X of rank 1 has one channel. In training it uses the
// batch's own statistics, and also outputs the running mean and variance.
type BatchNormalization struct {
	Epsilon, Momentum float32
	Training          bool
}

func (*BatchNormalization) Type() ir.OpType { return opdef.Standard("BatchNormalization") }

func (*BatchNormalization) Infer(c *ir.Inference) error {
	x, channels := c.In[0], ir.Int(1)
	if x.Rank() > 1 {
		channels = x.Shape[1]
	}
	for i, what := range [...]string{"the scale", "the bias", "the mean", "the variance"} {
		if err := infer.CheckShape(what, c.In[i+1], channels); err != nil {
			return err
		}
	}
	c.Set(0, x.Type())
	c.Set(1, c.In[3].Type())
	c.Set(2, c.In[4].Type())
	return cmp.Or(infer.CheckLeastRank("the input", x, 1), infer.Floats.CheckOperands(x),
		infer.Floats.CheckOperands(c.In[1:3]...), infer.Floats.CheckOperands(c.In[3:]...))
}

// Gradient implements [ir.Differentiable].
func (op *BatchNormalization) Gradient(b *ir.Backward) error {
	inputs := slices.Concat(b.Inputs, b.Out[1:])
	inputs[backward.NormBias] = b.Out[0]
	if b.Out[0] == nil {
		inputs[backward.NormBias] = tape{b}.zeros(b.Outputs[0])
	}
	if !op.Training && !b.Wanted[backward.NormScale] && !b.Wanted[backward.NormVariance] {
		inputs[backward.NormX] = nil
	}
	gradients := b.ApplyN((*backward.BatchNorm)(op), backward.NormInputs, inputs...)[0].Producer.Outputs
	for i := range gradients {
		// The batch's own statistics leave the stored ones no way to the loss but through the running ones.
		if running := i - backward.NormMean + 1; !b.Wanted[i] || op.Training && running > 0 && (running >= len(b.Out) || b.Out[running] == nil) {
			gradients[i] = nil
		}
	}
	copy(b.In, gradients)
	return nil
}
