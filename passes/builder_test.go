package passes

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

type builder struct {
	*ir.Graph
	t testing.TB
}

func newBuilder(t testing.TB) builder { return builder{&ir.Graph{Name: "g"}, t} }

// input takes sizes such as "batch 3".
func (b builder) input(name, sizes string) *ir.Value {
	var shape ir.Shape
	for size := range strings.FieldsSeq(sizes) {
		if n, err := strconv.Atoi(size); err == nil {
			shape = append(shape, ir.Int(n))
		} else {
			shape = append(shape, ir.Symbol(size))
		}
	}
	return b.AddInput(name, ir.TensorInfo(tensor.Float32, shape))
}

func (b builder) floats(values []float32, shape ...int) *ir.Value {
	t, err := tensor.New(values, shape...)
	require.NoError(b.t, err)
	return b.Constant("c", t)
}

func (b builder) number(x float32) *ir.Value { return b.floats([]float32{x}) }

func (b builder) ints(values ...int64) *ir.Value { return b.Constant("i", tensor.Vector(values...)) }

// weights counts from 1.
func (b builder) weights(shape ...int) *ir.Value {
	count, _ := ir.Dims(shape...).Len().Int()
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(i + 1)
	}
	return b.floats(values, shape...)
}

func (b builder) node(op ir.Op, inputs ...*ir.Value) *ir.Value {
	id := strconv.Itoa(len(b.Nodes))
	n, err := b.NewNode(strings.ToLower(op.Type().Name)+id, op, inputs, "v"+id)
	require.NoError(b.t, err)
	b.Nodes = append(b.Nodes, n)
	return n.Outputs[0]
}

// do adds an operator with its default attributes.
func (b builder) do(name string, inputs ...*ir.Value) *ir.Value {
	op, err := opdef.Parse(opdef.Standard(name), &opdef.Attributes{Inputs: slices.Repeat([]bool{true}, len(inputs)), Outputs: []bool{true}})
	require.NoError(b.t, err)
	return b.node(op, inputs...)
}

func (b builder) run(outputs []*ir.Value, table []ir.Pass, disable ...string) {
	b.Outputs = outputs
	require.NoError(b.t, ir.RunPasses(b.t.Context(), b.Graph, table, ir.PassOptions{Verify: true, Disable: disable}))
}

// noise stands for a random operator.
type noise struct{}

func (noise) Type() ir.OpType  { return opdef.Standard("Noise") }
func (noise) IsVolatile() bool { return true }

func (noise) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

// call stands for an operator with a body.
type call struct {
	noise
	Body *ir.Graph
}

func (call) Type() ir.OpType       { return opdef.Standard("Call") }
func (call) IsVolatile() bool      { return false }
func (c call) Bodies() []*ir.Graph { return []*ir.Graph{c.Body} }

var arithmetic = map[string]func(a, b float64) float64{
	"Add":  func(a, b float64) float64 { return a + b },
	"Sub":  func(a, b float64) float64 { return a - b },
	"Mul":  func(a, b float64) float64 { return a * b },
	"Div":  func(a, b float64) float64 { return a / b },
	"Sqrt": func(a, _ float64) float64 { return math.Sqrt(a) },
	"Cast": func(a, _ float64) float64 { return a }, "Reshape": func(a, _ float64) float64 { return a },
	"Unsqueeze": func(a, _ float64) float64 { return a },
}

// fakeEvaluator knows a little arithmetic, in which only the second operand may
// broadcast, and only along trailing axes.
func fakeEvaluator(g *ir.Graph) ([]*tensor.Tensor, error) {
	for _, n := range g.Nodes {
		f := arithmetic[n.Op.Type().Name]
		if f == nil {
			return nil, errors.Errorf("cannot evaluate %v", n.Op.Type())
		}
		a, b := n.Inputs[0].Info.Const.Float64s(), n.Inputs[len(n.Inputs)-1].Info.Const.Float64s()
		for i := range a {
			a[i] = f(a[i], b[i*len(b)/len(a)])
		}
		shape, _ := n.Outputs[0].Info.Shape.Ints()
		t, err := tensor.FromFloat64s(n.Outputs[0].Info.DType, a, shape...)
		if err != nil {
			return nil, err
		}
		n.Outputs[0].Info = ir.ConstInfo(t)
	}
	var results []*tensor.Tensor
	for _, v := range g.Outputs {
		results = append(results, v.Info.Const)
	}
	return results, nil
}

func choose[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }
