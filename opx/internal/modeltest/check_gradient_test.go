package modeltest_test

import (
	"math"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
)

var multiply = &ops.Elementwise{Name: "Mul"}

// A product of two tensors has a gradient with some flaw, or none.
type product struct{ Flaw string }

func (product) Type() ir.OpType             { return ir.OpType{Domain: "test", Name: "Product"} }
func (product) Infer(c *ir.Inference) error { return multiply.Infer(c) }

func (op product) Gradient(b *ir.Backward) error {
	b.In[0], b.In[1] = b.Apply(multiply, b.Out[0], b.Inputs[1]), b.Apply(multiply, b.Out[0], b.Inputs[0])
	spoil := func(factors *tensor.Tensor) {
		b.In[1] = b.Apply(multiply, b.In[1], b.Apply(&ops.CastLike{}, b.Graph.Constant("factors", factors), b.In[1]))
	}
	switch op.Flaw {
	case "a thousandth too large":
		spoil(tensor.Scalar(1.001))
	case "one element of a thousand":
		spoil(o.Tabulate(tensor.Float32, o.Dims(1000), func(i []int) float64 { return math.Min(float64(i[0]), 1) }))
	case "not a number":
		spoil(tensor.Scalar(math.NaN()))
	case "swapped":
		b.In[0], b.In[1] = b.In[1], b.In[0]
	case "only beside the other":
		if !b.Wanted[0] {
			b.In[1] = nil
		}
	case "refused":
		return errors.New("not today")
	}
	return nil
}

type productOpx struct{ opx.Base }

func (productOpx) Grow(c *opx.Context) error {
	c.SetOut(0, c.Apply(multiply, c.In(0), c.In(1)))
	return nil
}

var registered = inlay.Register(inlay.Operator{
	Type: product{}.Type(), MinInputs: 2, MaxInputs: 2, MaxOutputs: 1,
	Parse:  func(a *inlay.Attributes) (ir.Op, error) { return product{a.Text("flaw", "")}, nil },
	NewOpx: func(ir.Op) opx.Opx { return productOpx{} },
})

func TestFiniteDifferencesFindAWrongGradient(t *testing.T) {
	require.NoError(t, registered)
	check := func(flaw string, dtype tensor.DType) error {
		in := o.Values(o.Random(1, dtype, 1000), o.Random(2, dtype, 1000))
		return modeltest.Node{Op: "test.Product", Attrs: onnx.Attributes{"flaw": flaw}, In: in, Outputs: []bool{true}}.CheckGradient(t)
	}
	require.NoError(t, check("none", tensor.Float32))
	for _, flaw := range []string{"a thousandth too large", "one element of a thousand", "swapped", "only beside the other"} {
		require.ErrorContains(t, check(flaw, tensor.Float32), "but finite differences give", flaw)
	}
	require.ErrorContains(t, check("not a number", tensor.Float32), "not finite")
	require.ErrorAs(t, check("refused", tensor.Float32), new(modeltest.Refusal))
	require.ErrorIs(t, check("none", tensor.Int32), modeltest.ErrUnsuitable)
}
