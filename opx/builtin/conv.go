package builtin

import (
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
		return convolution{op: fused}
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
}

// workingType is float32 for operands of 16 bits on the host, which has fast kernels only for that type.
// Pass widen leaves such operands where it does not know their rank.
func (convolution) workingType(c *opx.Context) tensor.DType {
	dtype := c.InType(0)
	if c.Graph.Target().IsHost() && (dtype == tensor.BFloat16 || dtype == tensor.Float16 && c.Options.Partials != tensor.Float16) {
		return tensor.Float32
	}
	return dtype
}

func (x convolution) plan(c *opx.Context, dtype tensor.DType) (*conv.Plan, error) {
	params := convParams(&x.op.Conv, dtype, c.InShape(0), c.InShape(1))
	params.WeightsType = c.InType(1)
	return conv.NewPlan(c.Graph.Target(), params, planOptions(c))
}

func (x convolution) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	dtype := c.InType(0)
	if input == 1 {
		dtype = x.workingType(c)
	}
	plan, err := x.plan(c, dtype)
	if err != nil {
		return nil, err
	}
	return createConvOperand(c, plan, input), nil
}

func (x convolution) Grow(c *opx.Context) error {
	g, dtype := c.Graph, x.workingType(c)
	plan, err := x.plan(c, dtype)
	if err != nil {
		return err
	}
	tail := convTail(c, x.op.Activation)
	if tail.Bias != nil {
		tail.Bias = elementwise.Cast(g, tail.Bias, dtype)
	}
	if tail.Residual != nil {
		tail.Residual = elementwise.Cast(g, tail.Residual, dtype)
	}
	y := c.Must(plan.Convolution(g, elementwise.Cast(g, c.In(0), dtype), c.In(1), tail))
	c.SetOut(0, elementwise.Cast(g, y, c.OutType(0)))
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
