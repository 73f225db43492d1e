package modeltest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A Pass is one backward pass through a node.
type Pass struct {
	Target tile.Target
	// Wanted lists the inputs to differentiate for, and Constant and Symbolic those that are
	// initializers and those whose sizes are left to the run.
	Wanted, Constant, Symbolic []int
	// Seeds has a gradient for each output that is not omitted, or nil for none.
	Seeds [][]float64
	// Disable names passes to leave out before differentiating.
	Disable []string
}

// A Refusal is an error that arose while the backward pass was built.
type Refusal struct {
	error
	// IsByRule says that the node to blame has a Gradient method.
	IsByRule bool
}

var errUnranked = errors.WithMessage(ErrUnsuitable, "the rank of an output is known only at run time")

// Gradients returns that of each wanted input. It goes the way that training does, on the verifier and poisoned memory.
func (n Node) Gradients(t *testing.T, p Pass) ([]*tensor.Tensor, error) {
	g, inputs, err := n.graph(t, p.Constant, p.Symbolic)
	if err != nil {
		return nil, err
	}
	derivative := passes.Derivative{}
	for _, i := range p.Wanted {
		derivative.For = append(derivative.For, g.Inputs[slices.IndexFunc(g.Inputs, func(v *ir.Value) bool { return v.Name == fedName(i) })])
	}
	options := devicex.Options{Target: p.Target, Poison: true, Passes: ir.PassOptions{Verify: true, Last: "merge", Disable: p.Disable}}
	if err := devicex.Rewrite(t.Context(), g, options); err != nil {
		return nil, err
	}
	if g.Outputs = []*ir.Value{weightedSum(g, p.Seeds)}; !g.Outputs[0].Info.Ranked {
		return nil, errUnranked
	}
	if g.Outputs, err = passes.Differentiate(t.Context(), g, derivative); err != nil {
		return nil, refusalIn(g, err)
	}
	for k, i := range p.Wanted {
		if x := n.In[i].(*tensor.Tensor); g.Outputs[k] == nil {
			g.Outputs[k] = g.Constant("zeros", like(x, make([]float64, x.Len())))
		}
	}
	options.Passes = ir.PassOptions{Verify: true}
	d, err := devicex.New(t.Context(), g, options)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	outputs, err := runLeavingInputs(t, d, inputs)
	gradients := make([]*tensor.Tensor, len(outputs))
	for k, v := range outputs {
		gradients[k] = v.(*tensor.Tensor)
		require.Equal(t, ir.InfoOf(n.In[p.Wanted[k]]).String(), ir.InfoOf(v).String(), "the gradient of input %d", p.Wanted[k])
	}
	return gradients, err
}

func refusalIn(g *ir.Graph, err error) Refusal {
	blamed, _ := err.(*ir.NodeError)
	return Refusal{err, blamed == nil || slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		_, hasRule := n.Op.(ir.Differentiable)
		return hasRule && n.Name == blamed.Node && n.Op.Type() == blamed.Type
	})}
}

// graph returns the node alone, and the values of the inputs that are not constants.
func (n Node) graph(t *testing.T, constant, symbolic []int) (*ir.Graph, []tensor.Value, error) {
	model, inputs := n.model(t, func(f *feeder, i int) string {
		switch x, isTensor := n.In[i].(*tensor.Tensor); {
		case !isTensor || slices.Contains(symbolic, i):
			return f.feed(fedName(i), n.In[i], AsInputs, true)
		case slices.Contains(constant, i):
			return f.Initializer(fedName(i), x)
		default:
			return f.input(fedName(i), x, ir.InfoOf(x))
		}
	})
	g, err := load(t, model)
	return g, inputs, err
}

func fedName(input int) string { return fmt.Sprint("fed", input) }

func load(t testing.TB, b *onnx.Builder) (*ir.Graph, error) {
	data, err := b.Bytes()
	require.NoError(t, err)
	model, err := onnx.FromBytes(data, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	return model.Graph(t.Context(), onnx.GraphOptions{})
}

// weightedSum appends a loss whose gradients for the graph's outputs are the seeds.
func weightedSum(g *ir.Graph, seeds [][]float64) *ir.Value {
	b := &ir.Backward{Node: &ir.Node{Name: "loss"}, Graph: g}
	loss := g.Constant("zero", tensor.Scalar(0.0))
	for k, y := range g.Outputs {
		if seeds[k] != nil {
			seed := b.Apply(&ops.Reshape{AllowZero: true}, g.Constant("seed", tensor.Vector(seeds[k]...)), b.Apply(&ops.Shape{End: math.MaxInt}, y))
			terms := b.Apply(&ops.Elementwise{Name: pointwise.Mul.Name}, b.Apply(&ops.Cast{To: tensor.Float64}, y), seed)
			loss = b.Apply(&ops.Elementwise{Name: pointwise.Add.Name}, loss, b.Apply(&ops.Reduce{Name: "ReduceSum"}, terms))
		}
	}
	return loss
}

// like returns some elements in another tensor's type and shape.
func like(x *tensor.Tensor, elements []float64) *tensor.Tensor {
	t, err := tensor.FromFloat64s(x.DType(), elements, x.Shape()...)
	if err != nil {
		panic(err)
	}
	return t
}
