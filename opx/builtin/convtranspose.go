package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/tilelib/overlap"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	register(func(op *ops.ConvTranspose) opx.Opx { return &convTranspose{op: op} })
	registerGrow(growCol2Im)
}

// convTranspose multiplies each input pixel by the weights, which gives a block
// of output pixels, and adds up the blocks. So it never multiplies an inserted zero.
// Where the blocks would cost more than the product, the host works by phases instead.
type convTranspose struct {
	createsOperands
	op *ops.ConvTranspose
	// finiteWeights is nil until the weights have been looked at.
	finiteWeights *bool
}

// product is [groups, pixels, input channels] by [groups, input channels, taps × output channels].
func (x *convTranspose) product(c *opx.Context) conv.MatMulParams {
	in, weights, groups := c.InShape(0), c.InShape(1), x.op.Group
	p := conv.MatMulParams{
		InputType: c.InType(0), OutputType: tensor.Float32,
		Left: []int{groups, in[0] * intmath.Product(in[2:]), in[1] / groups}, Right: []int{groups, in[1] / groups, intmath.Product(weights[1:])},
	}
	if p.InputType == tensor.Float64 {
		p.OutputType = tensor.Float64
	}
	return p
}

// CreateInput stores either operand with its second dimension last.
func (x *convTranspose) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	plan, err := conv.NewMatMul(c.Graph.Target(), x.product(c), planOptions(c))
	if err != nil {
		return nil, err
	}
	shape := c.InShape(input)
	stored := slices.Concat(shape[:1], shape[2:], shape[1:2])
	var matrices *tile.Tensor
	if input == 0 {
		matrices = plan.CreateLeft(c.Graph, "input").Transpose(1, 0, 2)
	} else {
		matrices = plan.CreateRight(c.Graph, "weights")
	}
	t, ok := matrices.Reshape(stored...)
	if !ok {
		t = c.Graph.Linear("operand", c.InType(input), stored...)
	}
	return t.MoveDim(len(shape)-1, 1), nil
}

func (x *convTranspose) Grow(c *opx.Context) error {
	if axes := x.phasedAxes(c); axes != nil {
		x.growPhases(c, axes)
		return nil
	}
	g, p, in, weights := c.Graph, x.product(c), c.InShape(0), c.InShape(1)
	plan, err := conv.NewMatMul(g.Target(), p, planOptions(c))
	if err != nil {
		return err
	}
	last, groups := len(in)-1, x.op.Group
	left := g.Reshape(c.In(0).MoveDim(1, last), p.Left[1], groups, p.Left[2]).Transpose(1, 0, 2)
	blocks := c.Must(plan.Multiply(g, left, g.Reshape(c.In(1).MoveDim(1, last), p.Right...), conv.Tail{}))
	blocks = g.Reshape(blocks, groups, p.Left[1], intmath.Product(weights[2:]), weights[1]).MoveDim(0, 2)
	blocks = g.Reshape(blocks, slices.Concat(in[:1], in[2:], weights[2:], []int{groups * weights[1]})...)
	formula{c}.yieldOverlapped(blocks, formula{c}.wide(forms.BiasInput), x.op.Resolve(in[2:], weights[2:]))
	return nil
}

// yieldOverlapped sets the output to the sum of blocks [batch, positions..., taps..., channels].
func (f formula) yieldOverlapped(blocks, bias *tile.Tensor, w ops.ResolvedWindow) {
	axes := make([]overlap.Axis, len(w.Kernel))
	for d := range axes {
		axes[d] = overlap.Axis{Stride: w.Strides[d], Dilation: w.Dilations[d], PadBefore: w.PadsBefore[d], Output: f.OutShape(0)[2+d]}
	}
	f.yield(0, f.Must(overlap.Add(f.Graph, blocks, bias, axes)).MoveDim(len(axes)+1, 1))
}

func growCol2Im(c *opx.Context, op *ops.Col2Im) error {
	f, shape := formula{c}, c.OutShape(0)
	var block []int
	for _, size := range c.Const(2).Int64s() {
		block = append(block, int(size))
	}
	w := op.Resolve(shape[2:], block)
	columns := c.Graph.Reshape(f.wide(0), shape[0], shape[1], intmath.Product(block), intmath.Product(w.Output)).Transpose(0, 3, 2, 1)
	f.yieldOverlapped(c.Graph.Reshape(columns, slices.Concat(shape[:1], w.Output, block, shape[1:2])...), nil, w)
	return nil
}
