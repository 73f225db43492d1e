package ops

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

func init() {
	ternary := arity{required: 3, inputs: 3, outputs: 1}
	reduction := func(a *Attributes) string { return a.Choice("reduction", "none", "add", "mul", "max", "min") }
	define(Standard("ScatterElements"), ternary, func(a *Attributes) ir.Op {
		return &ScatterElements{Axis: a.Int("axis", 0), Reduction: reduction(a)}
	})
	define(Standard("ScatterND"), ternary, func(a *Attributes) ir.Op { return &ScatterND{Reduction: reduction(a)} })
}

// ScatterElements folds its third input into the elements that [GatherElements] would take.
type ScatterElements struct {
	updatesFirst
	Axis      int
	Reduction string
}

func (*ScatterElements) Type() ir.OpType { return Standard("ScatterElements") }

func (op *ScatterElements) Infer(c *ir.Inference) error {
	return inferScatter(c, &GatherElements{Axis: op.Axis}, op.Reduction)
}

// ScatterND folds its third input into the slices that [GatherND] would take.
type ScatterND struct {
	updatesFirst
	Reduction string
}

func (*ScatterND) Type() ir.OpType { return Standard("ScatterND") }

func (op *ScatterND) Infer(c *ir.Inference) error { return inferScatter(c, &GatherND{}, op.Reduction) }

func inferScatter(c *ir.Inference, gather ir.Op, reduction string) error {
	x, updates, types := c.In[0], c.In[2], numberTypes|boolType
	switch reduction {
	case "none":
		types = allTypes
	case "add", "mul":
		types |= complexTypes
	case "max", "min":
	default:
		return errors.Errorf("there is no reduction %q", reduction)
	}
	if err := firstFault(types.checkOperands(x, updates), checkLeastRank("indices", c.In[1], 1), gather.Infer(c)); err != nil {
		return err
	}
	if x.Shape.Len().Is(0) && ir.Int(0).Less(updates.Shape.Len()) {
		return errors.Errorf("every index is out of range for shape %v", x.Shape)
	}
	taken := c.Out[0]
	if c.Set(0, x.Type()); !taken.Ranked {
		return nil
	}
	return checkHasShape("updates", updates, taken.Shape...)
}
