package builtin

import (
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growQuantizedLSTM)
	register(func(op *forms.RoundingLSTM) opx.Opx { return &recurrent{op: op.Recurrent, roundsOperands: true} })
}

// growQuantizedLSTM multiplies as floats the numbers that the 8-bit operands stand for.
func growQuantizedLSTM(c *opx.Context, op *ops.DynamicQuantizeLSTM) error {
	f, inputs := formula{c}, make([]*tile.Tensor, ops.QuantizedLSTMScales)
	for i := range inputs {
		inputs[i] = c.In(i)
	}
	perColumn := func(input int) *tile.Tensor {
		t := f.as(tensor.Float32, c.In(input))
		return c.Graph.Reshape(t, t.Dim(0), 1, t.Len()/t.Dim(0))
	}
	for i, input := range []int{ops.RecurrentW, ops.RecurrentR} {
		scale := ops.QuantizedLSTMScales + 2*i
		levels := f.of(pointwise.Sub, f.as(tensor.Float32, inputs[input]), perColumn(scale+1))
		inputs[input] = f.of(pointwise.Mul, levels, perColumn(scale)).Transpose(0, 2, 1)
	}
	for i, t := range c.ApplyN(&forms.RoundingLSTM{Recurrent: op.Cell}, len(c.Out), inputs...) {
		f.yield(i, t)
	}
	return nil
}
