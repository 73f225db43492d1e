package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

var scatterReductions = opdef.OneOf("reduction", "none", "add", "mul", "max", "min")

func init() {
	ternary := opdef.Arity{Required: 3, Inputs: 3, Outputs: 1}
	opdef.Define(opdef.Standard("ScatterElements"), ternary, func(a *opdef.Attributes) ir.Op {
		return &ScatterElements{Axis: a.Int("axis", 0), Reduction: scatterReductions.Read(a)}
	})
	opdef.Define(opdef.Standard("ScatterND"), ternary, func(a *opdef.Attributes) ir.Op { return &ScatterND{Reduction: scatterReductions.Read(a)} })
}

// ScatterElements folds its third input into the elements that [GatherElements] would take.
type ScatterElements struct {
	updatesFirst
	Axis      int
	Reduction string
}

func (*ScatterElements) Type() ir.OpType { return opdef.Standard("ScatterElements") }

func (op *ScatterElements) Infer(c *ir.Inference) error {
	if err := scatterReductions.Check(op.Reduction); err != nil {
		return err
	}
	return inferScatter(c, &GatherElements{Axis: op.Axis}, op.Reduction)
}

// ScatterND folds its third input into the slices that [GatherND] would take.
type ScatterND struct {
	updatesFirst
	Reduction string
}

func (*ScatterND) Type() ir.OpType { return opdef.Standard("ScatterND") }

func (op *ScatterND) Infer(c *ir.Inference) error {
	return cmp.Or(scatterReductions.Check(op.Reduction), inferScatter(c, &GatherND{}, op.Reduction))
}

func inferScatter(c *ir.Inference, gather ir.Op, reduction string) error {
	x, updates, types := c.In[0], c.In[2], infer.Numbers|infer.Bool
	switch reduction {
	case "none":
		types = infer.AllTypes
	case "add", "mul":
		types |= infer.Complex
	case "max", "min":
	default:
		return errors.Errorf("there is no reduction %q", reduction)
	}
	if err := cmp.Or(types.CheckOperands(x, updates), infer.CheckLeastRank("indices", c.In[1], 1), gather.Infer(c)); err != nil {
		return err
	}
	if x.Shape.Len().Is(0) && ir.Int(0).Less(updates.Shape.Len()) {
		return errors.Errorf("every index is out of range for shape %v", x.Shape)
	}
	taken := c.Out[0]
	c.Set(0, x.Type())
	if !taken.Ranked {
		return nil
	}
	return infer.CheckShape("updates", updates, taken.Shape...)
}
