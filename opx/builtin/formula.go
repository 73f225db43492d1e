package builtin

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A formula composes an op from pointwise operators and reductions.
type formula struct{ *opx.Context }

// registerFormula is registerGrow for a formula, which fails only through its Context.
//
//go:noinline
func registerFormula[Op ir.Op](grow func(f formula, op Op)) {
	registerGrow(func(c *opx.Context, op Op) error {
		grow(formula{c}, op)
		return nil
	})
}

// of applies a pointwise operator that has no attributes.
//
//go:noinline
func (f formula) of(function *pointwise.Function, operands ...*tile.Tensor) *tile.Tensor {
	return f.Apply(&ops.Elementwise{Name: function.Name}, operands...)
}

// with applies a binary operator to x and a number.
func (f formula) with(function *pointwise.Function, x *tile.Tensor, number float64) *tile.Tensor {
	return f.of(function, x, f.Scalar(x.DType(), number))
}

// plus adds a term that may be nil.
func (f formula) plus(x, term *tile.Tensor) *tile.Tensor {
	if term == nil {
		return x
	}
	return f.of(pointwise.Add, x, term)
}

// as converts x, which may be nil.
func (f formula) as(dtype tensor.DType, x *tile.Tensor) *tile.Tensor {
	if x == nil || x.DType() == dtype {
		return x
	}
	return f.Apply(&ops.Cast{To: dtype}, x)
}

// wide returns an input, with floats of 16 bits widened to float32.
func (f formula) wide(input int) *tile.Tensor {
	x := f.In(input)
	if x != nil && x.DType().IsFloat() && x.DType().Size() < 4 {
		noteOnTiles(f.Context, "works on a float32 copy of its "+x.DType().String()+" operand, which a real device would read as it is")
		return f.as(tensor.Float32, x)
	}
	return x
}

// over reduces some axes to size 1.
func (f formula) over(op reduce.Op, x *tile.Tensor, axes ...int) *tile.Tensor {
	return reduce.Apply(f.Graph, op, x, axes)
}

// yield sets an output, if it is wanted, to t in the output's type and shape.
func (f formula) yield(output int, t *tile.Tensor) {
	if f.HasOut(output) {
		f.SetOut(output, f.Graph.Reshape(f.as(f.OutType(output), t), f.OutShape(output)...))
	}
}

// axisRange lists the axes [first, end).
//
//go:noinline
func axisRange(first, end int) []int {
	axes := make([]int, 0, max(end-first, 0))
	for axis := first; axis < end; axis++ {
		axes = append(axes, axis)
	}
	return axes
}
