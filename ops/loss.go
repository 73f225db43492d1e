package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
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
