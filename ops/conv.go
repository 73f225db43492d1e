package ops

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

func init() {
	opdef.Define(opdef.Standard("Conv"), opdef.Arity{Required: 2, Inputs: 3, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &Conv{Window: parseWindow(a), Group: a.Int("group", 1)}
	})
}

// Conv convolves its first input with its second, and adds its third, if given, to each channel.
type Conv struct {
	Window
	Group int
}

func (*Conv) Type() ir.OpType { return opdef.Standard("Conv") }

func (op *Conv) Infer(c *ir.Inference) error {
	if err := cmp.Or(checkMostInputs(c, 3), infer.Floats.CheckOperands(c.In...)); err != nil {
		return err
	}
	shape, err := op.OutputShape(c.In[0].Shape, c.In[1].Shape)
	if err != nil {
		return err
	}
	c.SetTensor(0, c.In[0].DType, shape)
	return infer.CheckShape("the bias", c.Input(2), shape[1])
}

// Gradient implements [ir.Differentiable].
func (op *Conv) Gradient(b *ir.Backward) error {
	tape{b}.convolution(op, 0, 0)
	return nil
}

// convolution sets the gradients of the data, weights and bias that are the inputs from one on.
//
//go:noinline
func (t tape) convolution(op ir.Op, first, output int) {
	gradient, x, weights := t.Out[output], t.Inputs[first], t.Inputs[first+1]
	if t.wants(first + 2) {
		t.In[first+2] = t.Apply(&backward.ConvBias{}, gradient)
	}
	if t.wants(first + 1) {
		t.In[first+1] = t.Apply(&backward.ConvWeights{Of: op}, gradient, x, t.shapeOf(weights))
	}
	if t.wants(first) {
		t.In[first] = t.Apply(&backward.ConvInput{Of: op}, gradient, weights, t.shapeOf(x))
	}
}

// checkMostInputs guards an op whose Opx would take further inputs for those of a fused form.
func checkMostInputs(c *ir.Inference, most int) error {
	if len(c.In) > most {
		return errors.Errorf("takes at most %d inputs, but has %d", most, len(c.In))
	}
	return nil
}

// OutputShape checks the shapes of the input and the weights, and returns that of the output.
func (op *Conv) OutputShape(x, w ir.Shape) (ir.Shape, error) {
	group := ir.Int(op.Group)
	switch {
	case len(x) < 3 || len(w) != len(x):
		return nil, errors.Errorf("the input has shape %v and the weights %v, but they must have the same rank, of 3 or more", x, w)
	case op.Group < 1 || op.Group > ir.MaxSymbol || w[0].FloorDiv(group).Mul(group).Differs(w[0]):
		return nil, errors.Errorf("%v output channels cannot be divided into %d groups", w[0], op.Group)
	case x[1].Differs(w[1].Mul(group)):
		return nil, errors.Errorf("the input has %v channels, but weights of shape %v with group %d take %v", x[1], w, op.Group, w[1].Mul(group))
	}
	sizes, err := op.outputSizes(x[2:], w[2:])
	return append(ir.Shape{x[0], w[0]}, sizes...), err
}
