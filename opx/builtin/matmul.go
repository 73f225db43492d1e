package builtin

import (
	"math"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

func init() {
	opx.Register(new(ops.MatMul).Type(), func(op ir.Op) opx.Opx {
		fused, _ := forms.AsMatMul(op)
		return matMul{newMatrixProduct(false, false), fused}
	})
	register(func(op *ops.Gemm) opx.Opx { return gemm{newMatrixProduct(op.TransA, op.TransB), op} })
}

// matrixProduct multiplies the first two inputs, either of which may be a transposed matrix.
type matrixProduct struct {
	createsOperands
	transposed [2]bool
	sparse     *sparseChoice
}

func newMatrixProduct(transposeLeft, transposeRight bool) matrixProduct {
	return matrixProduct{transposed: [2]bool{transposeLeft, transposeRight}, sparse: &sparseChoice{}}
}

func (x matrixProduct) shapes(c *opx.Context) [2][]int {
	shapes := [2][]int{c.InShape(0), c.InShape(1)}
	for i, shape := range shapes {
		if x.transposed[i] {
			shapes[i] = []int{shape[1], shape[0]}
		}
	}
	return shapes
}

func (x matrixProduct) plan(c *opx.Context) (*conv.MatMul, error) {
	shapes := x.shapes(c)
	params := conv.MatMulParams{InputType: c.InType(0), RightType: c.InType(1), Left: shapes[0], Right: shapes[1]}
	return conv.NewMatMul(c.Graph.Target(), params, planOptions(c))
}

// turned goes between an input and the operand that it stands for, either way.
func (x matrixProduct) turned(input int, t *tile.Tensor) *tile.Tensor {
	if x.transposed[input] {
		return t.Transpose(1, 0)
	}
	return t
}

func (x matrixProduct) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	if c.Graph.Target().IsHost() && c.Const(input) == nil && !stemsFromConstant(c.Node.Inputs[input]) {
		// The caller's own memory can then serve.
		return c.Graph.Variable("operand", c.InType(input), c.InShape(input)...), nil
	}
	if s := x.chooseSparse(c); s != nil && input != s.weight {
		return x.turned(input, s.createDense(c, x.shapes(c)[input])), nil
	}
	plan, err := x.plan(c)
	if err != nil {
		return nil, err
	}
	if input == 0 {
		return x.turned(0, plan.CreateLeft(c.Graph, "left")), nil
	}
	return x.turned(1, plan.CreateRight(c.Graph, "right")), nil
}

// stemsFromConstant follows first inputs, as a layout is unwound, back to their source.
func stemsFromConstant(v *ir.Value) bool {
	const farthest = 64 // which keeps a long chain of products linear
	for steps := 0; steps < farthest && v.Producer != nil && v.Producer.Input(0) != nil; steps++ {
		v = v.Producer.Input(0)
	}
	return v.IsConstant()
}

func (x matrixProduct) multiply(c *opx.Context, tail conv.Tail) *tile.Tensor {
	s := x.chooseSparse(c)
	x.sparse.note(c)
	if s != nil {
		return s.multiply(c, x.turned(1-s.weight, c.In(1-s.weight)), tail)
	}
	plan, err := x.plan(c)
	if err != nil {
		panic(err)
	}
	return c.Must(plan.Multiply(c.Graph, x.turned(0, c.In(0)), x.turned(1, c.In(1)), tail))
}

type matMul struct {
	matrixProduct
	op *forms.MatMul
}

func (x matMul) Grow(c *opx.Context) error {
	tail := convTail(c, x.op.Activation)
	tail.Alpha = &x.op.Alpha
	c.SetOut(0, x.multiply(c, tail))
	return nil
}

type gemm struct {
	matrixProduct
	op *ops.Gemm
}

func (x gemm) Grow(c *opx.Context) error {
	f, dtype := formula{c}, c.OutType(0)
	scalesAddend := c.HasIn(2) && x.op.Beta != 0 && x.op.Beta != 1
	switch {
	case dtype.IsInteger() && (!isWhole(x.op.Alpha) || scalesAddend && !isWhole(x.op.Beta)):
		c.SetOut(0, x.withFractions(c))
		return nil
	case dtype.Size() == 2 && scalesAddend:
		// Neither beta nor its product with C need fit 16 bits.
		f.yield(0, c.Apply(x.op, f.wide(0), f.wide(1), f.wide(2)))
		return nil
	}
	tail, shape := conv.Tail{Alpha: &x.op.Alpha}, c.OutShape(0)
	if c.HasIn(2) && x.op.Beta != 0 {
		addend := scaledBy(c, c.In(2), x.op.Beta)
		if addend.Rank() < 2 || addend.Dim(0) == 1 {
			tail.Bias = addend.Broadcast(1, shape[1]).Squeeze(0)
		} else {
			tail.Residual = addend.Broadcast(shape...)
		}
	}
	c.SetOut(0, x.multiply(c, tail))
	return nil
}

// isWhole reports whether x is an integer that an int32 holds.
func isWhole(x float32) bool {
	return math.Abs(float64(x)) <= math.MaxInt32 && float32(int32(x)) == x
}

// withFractions scales an exact product of integers as real numbers, and truncates only the sum.
func (x gemm) withFractions(c *opx.Context) *tile.Tensor {
	widen := &ops.Cast{To: tensor.Float64}
	sum := scaledBy(c, c.Apply(widen, x.multiply(c, conv.Tail{})), x.op.Alpha)
	if c.HasIn(2) {
		sum = c.Apply(&ops.Elementwise{Name: pointwise.Add.Name}, sum, scaledBy(c, c.Apply(widen, c.In(2)), x.op.Beta))
	}
	return c.Apply(&ops.Cast{To: c.OutType(0)}, sum)
}

func scaledBy(c *opx.Context, t *tile.Tensor, factor float32) *tile.Tensor {
	if factor == 1 {
		return t
	}
	return c.Apply(&ops.Elementwise{Name: pointwise.Mul.Name}, t, c.Scalar(t.DType(), float64(factor)))
}
