package conv

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// MatMulParams describes a matrix product as NumPy's matmul does: the last two
// dimensions are the matrices, those before them broadcast, and an operand may be a vector.
type MatMulParams struct {
	// InputType and OutputType are as in [Params].
	InputType, OutputType tensor.DType
	// Left and Right are the operands' shapes.
	Left, Right []int
	// RightType is as WeightsType in [Params].
	RightType tensor.DType
}

// MatMul is a planned matrix product. It is a pointwise convolution of the left
// operand, whose rows are pixels, with the right one as weights.
type MatMul struct {
	plan   *Plan
	params MatMulParams
	// left, right and out are the shapes brought to one rank, of 2 or more.
	left, right, out []int
	// outputShape is out without the dimension that a vector was given.
	outputShape []int
}

// NewMatMul plans a matrix product.
func NewMatMul(target *tile.Target, params MatMulParams, options Options) (*MatMul, error) {
	params.Left, params.Right = slices.Clone(params.Left), slices.Clone(params.Right)
	m := &MatMul{params: params}
	if err := m.alignShapes(); err != nil {
		return nil, errors.WithMessagef(err, "cannot multiply %v by %v", params.Left, params.Right)
	}
	last := len(m.out) - 1
	p := Params{InputType: params.InputType, OutputType: params.OutputType, Batch: 1, Groups: 1, InChannels: m.left[last], OutChannels: m.out[last]}
	p.WeightsType = params.RightType
	for d, size := range m.out[:last-1] {
		switch m.roleOf(d) {
		case batchLoop:
			p.Batch *= size
		case groupLoop:
			p.Groups *= size
		default:
			p.OutChannels *= size
		}
	}
	// A batch stays apart from the rows, so that blocks of either survive as views.
	if rows := m.out[last-1]; p.Batch > 1 && rows > 1 {
		p.Dims = []Dim{{Input: rows, Kernel: 1}}
	} else {
		p.Batch *= rows
	}
	var err error
	if m.plan, err = NewPlan(target, p, options); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *MatMul) alignShapes() error {
	left, right := m.params.Left, m.params.Right
	if len(left) == 0 || len(right) == 0 || min(slices.Min(left), slices.Min(right)) < 0 {
		return errors.New("an operand is a scalar or has a negative size")
	}
	if len(right) == 1 {
		right = []int{right[0], 1}
	}
	n := max(len(left), len(right))
	sizes := slices.Repeat([]int{1}, 3*n)
	m.left, m.right, m.out = sizes[:n:n], sizes[n:2*n:2*n], sizes[2*n:]
	copy(m.left[n-len(left):], left)
	copy(m.right[n-len(right):], right)
	if m.left[n-1] != m.right[n-2] {
		return errors.Errorf("the inner sizes are %d and %d", m.left[n-1], m.right[n-2])
	}
	for d := range n - 2 {
		m.out[d] = m.left[d]
		if m.left[d] == 1 {
			m.out[d] = m.right[d]
		} else if m.right[d] != 1 && m.right[d] != m.left[d] {
			return errors.New("the batches do not broadcast")
		}
	}
	m.out[n-2], m.out[n-1] = m.left[n-2], m.right[n-1]
	m.outputShape = m.out
	if len(m.params.Right) == 1 {
		m.outputShape = m.out[:n-1]
	}
	if len(m.params.Left) == 1 {
		m.outputShape = slices.Concat(m.out[:n-2], m.outputShape[n-1:])
	}
	return nil
}

// roleOf returns the loop that a batch dimension joins. One that only one
// operand has gives it more rows or columns, so nothing is ever repeated.
func (m *MatMul) roleOf(dim int) int {
	switch {
	case m.right[dim] == 1:
		return batchLoop
	case m.left[dim] == 1:
		return outLoop
	}
	return groupLoop
}

// order returns the permutation that brings an operand's dimensions into the order of the convolution's.
//
//go:noinline
func (m *MatMul) order() []int {
	n := len(m.out)
	order := make([]int, 0, n)
	for _, role := range [...]int{batchLoop, groupLoop, outLoop} {
		for d := range n - 2 {
			if m.roleOf(d) == role {
				order = append(order, d)
			}
		}
		if role == batchLoop {
			order = append(order, n-2)
		}
	}
	return append(order, n-1)
}

// Plan returns the plan of the convolution that the product is.
func (m *MatMul) Plan() *Plan { return m.plan }

// OutputShape returns the shape of the product.
func (m *MatMul) OutputShape() []int { return slices.Clone(m.outputShape) }

// fold views an operand, which has one of the aligned shapes, in six dimensions.
func (m *MatMul) fold(g *tile.Graph, t *tile.Tensor, folded box) *tile.Tensor {
	return g.Reshape(t.Transpose(m.order()...), folded[:]...)
}

// unfold undoes fold, and then reshapes. It returns false if no view can.
func (m *MatMul) unfold(t *tile.Tensor, aligned, shape []int) (*tile.Tensor, bool) {
	sizes, inverse := make([]int, len(aligned)), make([]int, len(aligned))
	for to, from := range m.order() {
		sizes[to], inverse[from] = aligned[from], to
	}
	t, ok := t.Reshape(sizes...)
	if !ok {
		return nil, false
	}
	return t.Transpose(inverse...).Reshape(shape...)
}

// created gives a new operand in six dimensions the caller's shape, or else replaces it with a row-major one.
func (m *MatMul) created(g *tile.Graph, name string, t *tile.Tensor, aligned, shape []int) *tile.Tensor {
	view, ok := m.unfold(t, aligned, shape)
	if !ok {
		view = g.Linear(name, t.DType(), shape...)
	}
	return view
}

// CreateLeft returns new, mapped variables for the left operand, laid out as
// the plan reads it. On the host that is row-major.
func (m *MatMul) CreateLeft(g *tile.Graph, name string) *tile.Tensor {
	return withUnitScale(g, m.plan.strategy.createLeft(m, g, name))
}

// CreateRight is CreateLeft for the right operand. On the host it is packed in
// panels, whatever the left operand's rows; a row-major one is used in place too.
func (m *MatMul) CreateRight(g *tile.Graph, name string) *tile.Tensor {
	return withUnitScale(g, m.plan.strategy.createRight(m, g, name))
}

// Multiply adds the product to a graph, as [Plan.Convolution] does.
func (m *MatMul) Multiply(g *tile.Graph, left, right *tile.Tensor, tail Tail) (*tile.Tensor, error) {
	if err := epilogue.CheckOperand("the left operand", left, m.params.InputType, m.params.Left...); err != nil {
		return nil, err
	}
	if err := epilogue.CheckOperand("the right operand", right, m.plan.params.weightsType(), m.params.Right...); err != nil {
		return nil, err
	}
	o, err := tail.operands(left, right, m.plan.problem.out, m.outputShape, m.out[len(m.out)-1])
	if err != nil {
		return nil, err
	}
	o.in, o.weights, o.Residual = g.Reshape(left, m.left...), g.Reshape(right, m.right...), reshape(g, o.Residual, m.out...)
	m.plan.note(g)
	return m.plan.strategy.multiply(m, g, o), nil
}

// convolve multiplies operands of the aligned shapes as the plan's convolution.
func (m *MatMul) convolve(g *tile.Graph, o operands) *tile.Tensor {
	p := &m.plan.problem
	o.in, o.weights = m.fold(g, o.in, p.inputShape()), m.fold(g, o.weights, p.sizes.weights())
	if o.Residual != nil {
		o.Residual = m.fold(g, o.Residual, p.sizes.output())
	}
	if o.Bias != nil {
		groups, channels := p.sizes[groupLoop], p.sizes[outLoop]
		o.Bias = g.Reshape(o.Bias.Broadcast(groups, channels/o.Bias.Len(), o.Bias.Len()), groups, channels)
	}
	out := m.plan.strategy.convolve(m.plan, g, o)
	view, ok := m.unfold(out, m.out, m.outputShape)
	if !ok {
		view, _ = m.unfold(g.Contiguous(out), m.out, m.outputShape)
	}
	return view
}
