package ops

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// QuantizedLSTMScales is the first input after those of an LSTM. From there on are the scale and zero point of W, then of R.
const QuantizedLSTMScales = RecurrentPeepholes + 1

func init() {
	const inputs = QuantizedLSTMScales + 4
	opdef.Define((*DynamicQuantizeLSTM)(nil).Type(), opdef.Arity{Required: 3, Inputs: inputs, Outputs: 3}, func(a *opdef.Attributes) ir.Op {
		if len(a.Inputs) < inputs || slices.Contains(a.Inputs[QuantizedLSTMScales:], false) {
			a.Fail("the scales and zero points of W and R are required")
		}
		return &DynamicQuantizeLSTM{Cell: parseRecurrent("LSTM", a)}
	})
}

// DynamicQuantizeLSTM is an LSTM whose weights have 8 bits, with a column for each gate's unit.
type DynamicQuantizeLSTM struct{ Cell *Recurrent }

func (*DynamicQuantizeLSTM) Type() ir.OpType {
	return ir.OpType{Domain: opdef.Microsoft, Name: "DynamicQuantizeLSTM"}
}

func (op *DynamicQuantizeLSTM) Infer(c *ir.Inference) error {
	plain := slices.Clone(c.In[:QuantizedLSTMScales])
	for i, input := range []int{RecurrentW, RecurrentR} {
		w, scale, zero := c.In[input], c.In[QuantizedLSTMScales+2*i], c.In[QuantizedLSTMScales+2*i+1]
		if err := infer.CheckShape("a weight", w, ir.UnknownDims(3)...); err != nil {
			return err
		}
		shape := ir.Shape{w.Shape[0], w.Shape[2]}[:min(max(scale.Rank(), 1), 2)]
		if err := cmp.Or(infer.Bytes.CheckOperands(w, zero), infer.Float32.Check("a scale", scale.DType),
			infer.CheckShape("a scale", scale, shape...), infer.CheckShape("a zero point", zero, shape...)); err != nil {
			return err
		}
		plain[input] = ir.TensorInfo(tensor.Float32, ir.Shape{w.Shape[0], w.Shape[2], w.Shape[1]})
	}
	return op.Cell.Infer(&ir.Inference{In: plain, Out: c.Out})
}
