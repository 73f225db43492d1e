package train

import (
	"math"

	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A builder appends nodes of one name and place to a graph. It keeps the first error, after which its values mean nothing.
type builder struct {
	g     *ir.Graph
	name  string
	place *ir.Place
	err   *error
}

// at returns a builder for the same graph.
func (b builder) at(name string, place *ir.Place) builder { return builder{b.g, name, place, b.err} }

func (b builder) apply(op ir.Op, inputs ...*ir.Value) *ir.Value {
	return b.applyN(op, inputs, b.name+"."+op.Type().Name)[0]
}

func (b builder) applyN(op ir.Op, inputs []*ir.Value, outputs ...string) []*ir.Value {
	n, err := b.g.NewNode(b.name, op, inputs, outputs...)
	if *b.err == nil {
		*b.err = err
	}
	n.Place = b.place
	b.g.Nodes = append(b.g.Nodes, n)
	return n.Outputs
}

func (b builder) of(f *pointwise.Function, operands ...*ir.Value) *ir.Value {
	return b.apply(&ops.Elementwise{Name: f.Name}, operands...)
}

func (b builder) add(x, y *ir.Value) *ir.Value { return b.of(pointwise.Add, x, y) }
func (b builder) sub(x, y *ir.Value) *ir.Value { return b.of(pointwise.Sub, x, y) }
func (b builder) mul(x, y *ir.Value) *ir.Value { return b.of(pointwise.Mul, x, y) }
func (b builder) div(x, y *ir.Value) *ir.Value { return b.of(pointwise.Div, x, y) }

func (b builder) where(condition, x, y *ir.Value) *ir.Value {
	return b.of(pointwise.Where, condition, x, y)
}

func (b builder) cast(x *ir.Value, to tensor.DType) *ir.Value {
	if x.Info.DType == to {
		return x
	}
	return b.apply(&ops.Cast{To: to, Saturate: true, RoundMode: "up"}, x)
}

// number returns a scalar of a value's type.
func (b builder) number(like *ir.Value, x float64) *ir.Value {
	return b.cast(b.g.Constant(b.name+".number", tensor.Scalar(x)), like.Info.DType)
}

func (b builder) shapeOf(x *ir.Value) *ir.Value { return b.apply(&ops.Shape{End: math.MaxInt}, x) }

func (b builder) sum(x *ir.Value) *ir.Value { return b.apply(&ops.Reduce{Name: "ReduceSum"}, x) }

func (b builder) sumOfSquares(x *ir.Value) *ir.Value {
	return b.apply(&ops.Reduce{Name: "ReduceSumSquare"}, x)
}

// output makes a value an output of the graph under a name of its own, and returns that.
func (b builder) output(x *ir.Value) string {
	named := b.apply(&ops.Identity{}, x)
	b.g.Outputs = append(b.g.Outputs, named)
	return named.Name
}
