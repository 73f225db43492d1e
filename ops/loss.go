package ops

import (
	"slices"

	"github.com/inlay/inlay/ir"
)

func init() {
	for name, outputs := range map[string]int{"NegativeLogLikelihoodLoss": 1, "SoftmaxCrossEntropyLoss": 2} {
		define(Standard(name), arity{required: 2, inputs: 3, outputs: outputs}, func(a *Attributes) ir.Op {
			return &Loss{FromScores: outputs == 2, Reduction: a.Choice("reduction", "mean", "sum", "none"), Ignores: a.Has("ignore_index"), Ignored: a.Int("ignore_index", 0)}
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
		return Standard("SoftmaxCrossEntropyLoss")
	}
	return Standard("NegativeLogLikelihoodLoss")
}

func (op *Loss) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := checkLeastRank("the input", x, 2); err != nil {
		return err
	}
	targets := slices.Concat(x.Shape[:1], x.Shape[2:])
	if c.SetTensor(0, x.DType, ir.Shape{}); op.Reduction == "none" {
		c.SetTensor(0, x.DType, targets)
	}
	c.Set(1, x.Type())
	return firstFault(floatTypes.checkOperands(x, c.Input(2)), indexTypes.check("the target", c.In[1].DType),
		checkHasShape("the target", c.In[1], targets...), checkHasShape("the weight", c.Input(2), x.Shape[1]))
}
