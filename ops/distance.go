package ops

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define((*CDist)(nil).Type(), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		return &CDist{Squared: a.Choice("metric", "sqeuclidean", "euclidean") == "sqeuclidean"}
	})
}

// CDist gives the Euclidean distance from each row of one matrix to each row of another, or its square.
type CDist struct{ Squared bool }

func (*CDist) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: "CDist"} }

func (*CDist) Infer(c *ir.Inference) error {
	const types infer.Types = 1<<tensor.Float32 | 1<<tensor.Float64
	a, b := c.In[0], c.In[1]
	if a.Rank() != 2 || b.Rank() != 2 || a.Shape[1].Differs(b.Shape[1]) {
		return errors.Errorf("the inputs have shapes %v and %v, but must be matrices with equally many columns", a.Shape, b.Shape)
	}
	c.SetTensor(0, a.DType, ir.Shape{a.Shape[0], b.Shape[0]})
	return types.CheckOperands(a, b)
}
