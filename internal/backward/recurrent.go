package backward

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/ir"
)

// The outputs that a [Traced] has after the layer's three. Each is [directions, length, batch, width], in float32 at least.
const (
	// TracedHidden is the hidden state before each step, and TracedSums what the two products add to each gate.
	TracedHidden = 3 + iota
	TracedSums
	// TracedExtra is an LSTM's cell before each step. For a GRU that resets last, it is the hidden state's product
	// for the third gate, which the sums then lack. Other layers have none.
	TracedExtra
	TracedOutputs
)

// Traced is an RNN, a GRU or an LSTM that also gives what its gradient needs of each step.
type Traced struct {
	Layer      ir.Op
	BatchFirst bool
}

func (*Traced) Type() ir.OpType { return private("Traced") }

func (op *Traced) Infer(c *ir.Inference) error {
	if err := op.Layer.Infer(c); err != nil {
		return err
	}
	x, r := c.In[0], c.In[2]
	length, batch, dtype := x.Shape[0], x.Shape[1], expr.WorkingType(x.DType)
	if op.BatchFirst {
		length, batch = batch, length
	}
	c.SetTensor(TracedHidden, dtype, ir.Shape{r.Shape[0], length, batch, r.Shape[2]})
	c.SetTensor(TracedSums, dtype, ir.Shape{r.Shape[0], length, batch, r.Shape[1]})
	c.Set(TracedExtra, c.Out[TracedHidden])
	return nil
}

// LayerInputs is the most inputs that a recurrent layer has.
const LayerInputs = 8

// Recurrent gives the gradient of each input of a layer. It takes those inputs, and then one for each output
// of the [Traced] layer: the gradients of the first three, which are omitted if they are zero, and the rest themselves.
type Recurrent struct{ Layer ir.Op }

func (*Recurrent) Type() ir.OpType { return private("RecurrentGradient") }

func (*Recurrent) Infer(c *ir.Inference) error {
	for i, x := range c.In[:LayerInputs] {
		if x != nil {
			c.Set(i, x.Type())
		}
	}
	return nil
}
