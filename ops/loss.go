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

var lossReductions = opdef.OneOf("reduction", "mean", "sum", "none")

func init() {
	for name, outputs := range map[string]int{"NegativeLogLikelihoodLoss": 1, "SoftmaxCrossEntropyLoss": 2} {
		opdef.Define(opdef.Standard(name), opdef.Arity{Required: 2, Inputs: 3, Outputs: outputs}, func(a *opdef.Attributes) *Loss {
			return &Loss{FromScores: outputs == 2, Reduction: lossReductions.Read(a), Ignores: a.Has("ignore_index"), Ignored: a.Int("ignore_index", 0)}
		})
	}
}

// Loss is the negative log-probability of each target, times the weight of its class.
// Its inputs are log-probabilities with the classes on axis 1, the targets, and perhaps the weights.
type Loss struct {
	// FromScores takes the LogSoftmax of the first input, and gives it as a second output.
	FromScores bool
	// Reduction is "none", "sum", or "mean", which divides by the sum of the weights.
	Reduction string
	// Ignores gives no weight to the targets that equal Ignored.
	Ignores bool
	Ignored int
}

func (op *Loss) Type() ir.OpType {
	if op.FromScores {
		return opdef.Standard("SoftmaxCrossEntropyLoss")
	}
	return opdef.Standard("NegativeLogLikelihoodLoss")
}

func (op *Loss) Infer(c *ir.Inference) error {
	if err := lossReductions.Check(op.Reduction); err != nil {
		return err
	}
	x := c.In[0]
	if err := infer.CheckLeastRank("the input", x, 2); err != nil {
		return err
	}
	targets := slices.Concat(x.Shape[:1], x.Shape[2:])
	c.SetTensor(0, x.DType, ir.Shape{})
	if op.Reduction == "none" {
		c.SetTensor(0, x.DType, targets)
	}
	c.Set(1, x.Type())
	return cmp.Or(infer.Floats.CheckOperands(x, c.Input(2)), infer.Indexes.Check("the target", c.In[1].DType),
		infer.CheckShape("the target", c.In[1], targets...), infer.CheckShape("the weight", c.Input(2), x.Shape[1]))
}

func (op *Loss) Gradient(b *ir.Backward) error {
	t, x := tape{b}, b.Inputs[0]
	logarithms := x
	if op.FromScores {
		logarithms = t.output(1)
	}
	if len(b.Out) > 1 {
		b.In[0] = b.Out[1]
	}
	if b.Out[0] != nil {
		op.addTargetGradients(t, logarithms)
	}
	if op.FromScores {
		b.In[0] = t.logSoftmaxGradient(b.In[0], logarithms, 1)
	}
	return nil
}

// addTargetGradients takes the gradient of the loss to those of the logarithms and the weights.
func (op *Loss) addTargetGradients(t tape, logarithms *ir.Value) {
	targets, classWeights, axis := t.converted(t.Inputs[1], tensor.Int64), t.Input(2), t.ints(1)
	wide := expr.WorkingType(logarithms.Info.DType)
	g, weights := t.converted(t.Out[0], wide), t.Apply(&Expand{}, t.scalar(wide, 1), t.shapeOf(targets))
	unlessIgnored := func(v *ir.Value) *ir.Value { return v }
	if op.Ignores {
		isIgnored := t.of(pointwise.Equal, targets, t.asScalar(t.ints(op.Ignored)))
		unlessIgnored = func(v *ir.Value) *ir.Value { return t.of(pointwise.Where, isIgnored, t.number(v, 0), v) }
	}
	targets = unlessIgnored(targets)
	if classWeights != nil {
		weights = t.converted(t.Apply(&Gather{}, classWeights, targets), wide)
	}
	mean := t.scalar(wide, 0)
	if op.Reduction == "mean" {
		g, mean = t.of(pointwise.Div, g, t.Apply(&Reduce{Name: "ReduceSum"}, unlessIgnored(weights))), t.Outputs[0]
	}
	classes := t.Apply(&Unsqueeze{}, targets, axis)
	pulls := t.converted(unlessIgnored(t.spell(arg0.Apply(expr.Neg).Mul(arg1), g, weights)), logarithms.Info.DType)
	t.In[0] = t.Apply(&ScatterElements{Axis: 1, Reduction: "add"}, cmp.Or(t.In[0], t.zeros(logarithms)), classes, t.Apply(&Unsqueeze{}, pulls, axis))
	if t.wants(2) {
		chosen := t.Apply(&Squeeze{}, t.Apply(&GatherElements{Axis: 1}, logarithms, classes), axis)
		terms := unlessIgnored(t.spell(arg0.Apply(expr.Neg).Mul(arg1.Add(arg2)), g, chosen, mean))
		sums := t.Apply(&backward.GatherAdd{}, t.converted(t.zeros(classWeights), wide), terms, targets)
		t.In[2] = t.converted(sums, classWeights.Info.DType)
	}
}
