package ops

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	opdef.Define(opdef.Standard("If"), opdef.Arity{Required: 1, Inputs: 1, Outputs: opdef.Many}, func(a *opdef.Attributes) ir.Op {
		return &If{parseBodies(a, 0, 0, "then_branch", "else_branch")}
	})
	opdef.Define(new(Call).Type(), opdef.Arity{Inputs: opdef.Many, Outputs: opdef.Many}, func(a *opdef.Attributes) ir.Op {
		return &Call{parseBodies(a, len(a.Inputs), 0, "callee")}
	})
	opdef.Define(new(Gradient).Type(), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: opdef.Many}, parseGradient)
}

// If runs its first body if its first input holds, and else its second.
type If struct{ nested }

func (*If) Type() ir.OpType { return opdef.Standard("If") }

// Branch returns the body that a condition selects, if that is known.
func (*If) Branch(condition *ir.Info) (body int, known bool) {
	holds, known := infer.KnownCondition(condition)
	if holds {
		return 0, known
	}
	return 1, known
}

// BodyInputs implements [Caller].
func (*If) BodyInputs(in []*ir.Info) ([]*ir.Info, error) {
	return in[1:], checkScalarOf("the condition", in[0], infer.Bool)
}

func (op *If) Infer(c *ir.Inference) error {
	inputs, err := op.BodyInputs(c.In)
	if err != nil {
		return err
	}
	if body, known := op.Branch(c.In[0]); known {
		setTypes(c, inferBody(op.bodies[body], inputs))
		return nil
	}
	then, otherwise := inferBody(op.bodies[0], inputs), inferBody(op.bodies[1], inputs)
	for i := range c.Out {
		a, b := then[i], otherwise[i]
		if a.Kind == ir.KindTensor && b.Kind == ir.KindTensor && a.DType != b.DType {
			return errors.Errorf("the branches give output %d the types %v and %v", i, a.DType, b.DType)
		}
		if a.Kind == ir.KindUnknown {
			a, b = b, a
		}
		c.Set(i, eitherInfo(a, b))
	}
	return nil
}

func setTypes(c *ir.Inference, infos []*ir.Info) {
	for i, info := range infos {
		c.Set(i, info.Type())
	}
}

// Call runs its body once.
type Call struct{ nested }

func (*Call) Type() ir.OpType { return ir.OpType{Domain: opdef.Graphcore, Name: "Call"} }

// BodyInputs implements [Caller].
func (*Call) BodyInputs(in []*ir.Info) ([]*ir.Info, error) { return in, nil }

func (op *Call) Infer(c *ir.Inference) error {
	setTypes(c, inferBody(op.bodies[0], c.In))
	return nil
}

// Gradient gives the derivatives of the sum of its body's output by the first of its inputs. The body is the part of the
// graph that the node's attributes name. It has no Opx: the pass "decompose" replaces it.
type Gradient struct {
	nested
	// xs counts the inputs that may be differentiated for.
	xs int
}

// parseGradient finds the body under "y", where the loader has put it.
func parseGradient(a *opdef.Attributes) ir.Op {
	op := &Gradient{nested{[]*ir.Graph{a.Graph("y")}}, len(a.Texts("xs"))}
	a.Texts("zs")
	if len(a.Outputs) > op.xs {
		a.Fail("it has %d outputs, but xs names only %d tensors", len(a.Outputs), op.xs)
	}
	return op
}

func (*Gradient) Type() ir.OpType { return ir.OpType{Domain: opdef.Training, Name: "Gradient"} }

// BodyInputs hides the contents of the xs, which would be folded away.
func (op *Gradient) BodyInputs(in []*ir.Info) ([]*ir.Info, error) {
	inputs := slices.Clone(in)
	for i, x := range in[:op.xs] {
		inputs[i] = x.Type()
	}
	return inputs, nil
}

func (*Gradient) Infer(c *ir.Inference) error {
	setTypes(c, c.In)
	return nil
}
