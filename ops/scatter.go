package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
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

func (op *ScatterElements) Gradient(b *ir.Backward) error {
	scatterGradient(tape{b}, op.Reduction, &GatherElements{Axis: op.Axis}, func(reduction string) ir.Op {
		return &ScatterElements{Axis: op.Axis, Reduction: reduction}
	})
	return nil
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

func (op *ScatterND) Gradient(b *ir.Backward) error {
	scatterGradient(tape{b}, op.Reduction, &GatherND{}, func(reduction string) ir.Op { return &ScatterND{Reduction: reduction} })
	return nil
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

func scatterGradient(t tape, reduction string, gather ir.Op, scatter func(reduction string) ir.Op) {
	x, indices, updates, g := t.Inputs[0], t.Inputs[1], t.Inputs[2], t.Out[0]
	take := func(from *ir.Value) *ir.Value { return t.Apply(gather, from, indices) }
	put := func(reduction string, into, values *ir.Value) *ir.Value {
		return t.Apply(scatter(reduction), into, indices, values)
	}
	switch reduction {
	case "add":
		t.In[0], t.In[2] = g, take(g)
	case "none":
		// Of several updates to one element, only the last counts.
		order := t.reshaped(t.positions(t.Apply(&Size{}, updates)), updates)
		last := take(put(reduction, t.Apply(&Expand{}, t.number(order, 0), t.shapeOf(x)), order))
		t.In[0] = put(reduction, g, t.zeros(updates))
		t.In[2] = t.of(pointwise.Where, t.of(pointwise.Equal, order, last), take(g), t.number(g, 0))
	case "mul":
		zero := t.number(x, 0)
		product := put(reduction, t.withoutZeros(x), t.withoutZeros(updates))
		zeros := put("add", t.matches(x, zero), t.matches(updates, zero))
		t.In[0], t.In[2] = t.factorGradient(g, x, product, zeros), t.factorGradient(take(g), updates, take(product), take(zeros))
	default:
		// Inputs that are computed again may miss the node's own output by a rounding.
		y := put(reduction, x, updates)
		kept, won := t.matches(x, y), t.matches(updates, take(y))
		share := t.spell(arg0.Div(arg1), g, put("add", kept, won))
		t.In[0], t.In[2] = t.spell(arg0.Mul(arg1), share, kept), t.spell(arg0.Mul(arg1), take(share), won)
	}
}
