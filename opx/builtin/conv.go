package builtin

import (
	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	opx.Register(new(ops.Conv).Type(), func(op ir.Op) opx.Opx {
		fused, _ := forms.AsConv(op)
		return &convolution{op: fused}
	})
}

// createsOperands is the base of an Opx that lays out its first two inputs.
type createsOperands struct{ opx.Base }

func (createsOperands) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input < 2 {
		return opx.CanCreate
	}
	return opx.Deadend
}

func convOptions(o *opx.Options) conv.Options {
	return conv.Options{Partials: o.Partials, MemoryProportion: o.MemoryProportion}
}

// planOptions is convOptions for a search that ends with the graph's budget.
func planOptions(c *opx.Context) conv.Options {
	options := convOptions(c.Options)
	options.Context = c.Graph.Budget().Context()
	return options
}

// convTail returns what is fused into a Conv or MatMul.
func convTail(c *opx.Context, activation pointwise.Activation) conv.Tail {
	return conv.Tail{
		Bias: c.In(forms.BiasInput), Residual: c.In(forms.ResidualInput), Activation: conv.Activation(activation),
		MayOverwrite: c.InPlace(forms.ResidualInput) != nil,
	}
}

type convolution struct {
	createsOperands
	op *forms.Conv
	// widened is the packed float32 form of constant weights of 16 bits.
	widened *tile.Tensor
}

// widens reports whether the convolution runs in float32 although its operands have 16 bits.
// The host sums those in float32 anyway, and has its fast kernels only for that type.
func (x *convolution) widens(c *opx.Context) bool {
	dtype := c.InType(0)
	return c.Graph.Target().IsHost() && (dtype == tensor.BFloat16 || dtype == tensor.Float16 && c.Options.Partials != tensor.Float16) &&
		c.Node.Inputs[1].IsConstant()
}

func (x *convolution) plan(c *opx.Context, dtype tensor.DType) (*conv.Plan, error) {
	return conv.NewPlan(c.Graph.Target(), convParams(&x.op.Conv, dtype, c.InShape(0), c.InShape(1)), planOptions(c))
}

func (x *convolution) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	plan, err := x.plan(c, c.InType(0))
	if err != nil {
		return nil, err
	}
	return createConvOperand(c, plan, input), nil
}

func (x *convolution) Grow(c *opx.Context) error {
	if x.widens(c) {
		return x.growWidened(c)
	}
	plan, err := x.plan(c, c.InType(0))
	if err != nil {
		return err
	}
	c.SetOut(0, c.Must(plan.Convolution(c.Graph, c.In(0), c.In(1), convTail(c, x.op.Activation))))
	return nil
}

func (x *convolution) growWidened(c *opx.Context) error {
	g := c.Graph
	plan, err := x.plan(c, tensor.Float32)
	if err != nil {
		return err
	}
	if x.widened == nil {
		value, err := elementwise.Convert(c.Const(1), tensor.Float32, expr.Rounding{})
		if err != nil {
			return err
		}
		weights := plan.CreateWeights(g, "weights")
		g.Initialize(weights, value)
		x.widened = weights
		c.Release(c.Const(1))
	}
	widen := func(input int) *tile.Tensor {
		if !c.HasIn(input) {
			return nil
		}
		return elementwise.Cast(g, c.In(input), tensor.Float32)
	}
	tail := conv.Tail{Bias: widen(forms.BiasInput), Residual: widen(forms.ResidualInput), Activation: conv.Activation(x.op.Activation), MayOverwrite: true}
	c.SetOut(0, elementwise.Cast(g, c.Must(plan.Convolution(g, widen(0), x.widened, tail)), c.OutType(0)))
	return nil
}

func createConvOperand(c *opx.Context, plan *conv.Plan, input int) *tile.Tensor {
	if input == 0 {
		return plan.CreateInput(c.Graph, "input")
	}
	return plan.CreateWeights(c.Graph, "weights")
}

// convParams describes a Conv on operands of shapes that it accepts.
func convParams(op *ops.Conv, dtype tensor.DType, in, weights []int) conv.Params {
	w := op.Resolve(in[2:], weights[2:])
	p := conv.Params{
		InputType: dtype, Batch: in[0], Groups: op.Group, InChannels: weights[1], OutChannels: weights[0] / op.Group,
		Dims: make([]conv.Dim, len(w.Kernel)),
	}
	for i := range p.Dims {
		p.Dims[i] = conv.Dim{
			Input: in[2+i], Kernel: w.Kernel[i], InputTransform: conv.Transform{Padding: [2]int{w.PadsBefore[i], w.PadsAfter[i]}},
			KernelTransform: conv.Transform{Dilation: w.Dilations[i]}, OutputTransform: conv.OutputTransform{Stride: w.Strides[i]},
		}
	}
	return p
}
