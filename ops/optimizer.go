package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	for _, name := range []string{"Adagrad", "Adam", "Momentum"} {
		arity := opdef.Arity{Required: 5, Inputs: opdef.Many, Outputs: opdef.Many}
		opdef.Define((&Optimizer{Name: name}).Type(), arity, func(a *opdef.Attributes) *Optimizer { return parseOptimizer(name, a) })
	}
}

// Optimizer is ONNX's Adagrad, Adam or Momentum. Its inputs are the rate, the number of the update, and then
// lists of one length: the tensors, their gradients, and each of their moments. It gives the new tensors and moments.
type Optimizer struct {
	Name                                              string
	Alpha, Beta, Epsilon                              float32
	NormCoefficient, NormCoefficientPost, DecayFactor float32
	Nesterov                                          bool
}

func parseOptimizer(name string, a *opdef.Attributes) *Optimizer {
	op := &Optimizer{Name: name, NormCoefficient: a.Float("norm_coefficient", 0)}
	switch name {
	case "Adagrad":
		op.Epsilon, op.DecayFactor = a.Float("epsilon", 1e-6), a.Float("decay_factor", 0)
	case "Adam":
		op.Alpha, op.Beta = a.Float("alpha", 0.9), a.Float("beta", 0.999)
		op.Epsilon, op.NormCoefficientPost = a.Float("epsilon", 1e-6), a.Float("norm_coefficient_post", 0)
	case "Momentum":
		a.Require("alpha", "beta", "mode", "norm_coefficient")
		op.Alpha, op.Beta = a.Float("alpha", 0), a.Float("beta", 0)
		op.Nesterov = a.Choice("mode", "standard", "nesterov") == "nesterov"
	}
	return op
}

func (op *Optimizer) Type() ir.OpType { return ir.OpType{Domain: opdef.Training, Name: op.Name} }

// Moments is how many each tensor has.
func (op *Optimizer) Moments() int {
	if op.Name == "Adam" {
		return 2
	}
	return 1
}

func (op *Optimizer) Infer(c *ir.Inference) error {
	const types infer.Types = 1<<tensor.Float32 | 1<<tensor.Float64
	lists, moments := c.In[2:], op.Moments()
	count := len(lists) / (2 + moments)
	if len(lists) != count*(2+moments) || len(c.Out) > count*(1+moments) {
		return errors.Errorf("after R and T it must have %d inputs and %d outputs for each tensor, but has %d and %d", 2+moments, 1+moments, len(lists), len(c.Out))
	}
	for i := range count {
		x, gradient := lists[i], lists[count+i]
		both, err := infer.Broadcast(x.Shape, gradient.Shape)
		if err != nil {
			return errors.WithMessagef(err, "tensor %d", i)
		}
		whole := both
		for m := range moments {
			moment := lists[(2+m)*count+i]
			shape, unlike := infer.Broadcast(both, moment.Shape)
			whole, err = infer.Broadcast(whole, shape)
			if err := cmp.Or(unlike, err, types.CheckOperands(x, gradient, moment)); err != nil {
				return errors.WithMessagef(err, "tensor %d", i)
			}
			c.SetTensor((1+m)*count+i, x.DType, shape)
		}
		c.SetTensor(i, x.DType, whole)
	}
	return cmp.Or(checkScalarOf("R", c.In[0], types), checkScalarOf("T", c.In[1], 1<<tensor.Int64))
}
