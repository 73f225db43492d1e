package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Elementwise) opx.Opx { return &singlePointwise{op: op} })
	register(func(op *forms.Elementwise) opx.Opx { return &fusedPointwise{op: op} })
}

// pointwiseLayout is the base of an Opx whose output is laid out like its inputs that are not broadcast.
type pointwiseLayout struct{ opx.Base }

func hasOutputShape(c *opx.Context, input int) bool {
	return c.HasIn(input) && c.InInfo[input].Shape.Equal(c.OutInfo[0].Shape)
}

func (x pointwiseLayout) CreatorType(c *opx.Context, input int) opx.CreatorType {
	switch {
	case !hasOutputShape(c, input):
		return opx.Deadend
	case len(x.MustExistBeforeCreate(c, input)) > 0:
		return opx.CanCreateOrUnwind
	}
	return opx.CanUnwind
}

// MustExistBeforeCreate lets a weight follow an activation, which saves an
// exchange. On the host a weight's layout must serve every shape of activation.
func (pointwiseLayout) MustExistBeforeCreate(c *opx.Context, input int) (alternatives [][]int) {
	if c.Graph.Target().IsHost() || c.Const(input) == nil {
		return nil
	}
	// Each input asks, so a search of them all would be quadratic.
	for other := range min(len(c.InInfo), expr.MaxInputs) {
		if hasOutputShape(c, other) && c.Const(other) == nil {
			return [][]int{{other}}
		}
	}
	return nil
}

func (x pointwiseLayout) CreateInput(c *opx.Context, input int) (*tile.Tensor, error) {
	activation := c.In(x.MustExistBeforeCreate(c, input)[0][0])
	return elementwise.Output(c.Graph, c.InType(input), c.InShape(input), activation), nil
}

// mapOutput sets the output to e of the inputs, over one of the node's own if it may.
func mapOutput(c *opx.Context, e *expr.Expr, inputs ...*tile.Tensor) {
	c.Out[0] = pointwiseOutput(c, inputs)
	elementwise.MapInto(c.Graph, c.Out[0], e, inputs...)
}

func pointwiseOutput(c *opx.Context, inputs []*tile.Tensor) *tile.Tensor {
	dtype := c.OutType(0)
	for i := range c.InInfo {
		t := c.InPlace(i)
		// A destination in several pieces would pass them on to every later reader. But the next value of state must go there anyway.
		if t != nil && hasOutputShape(c, i) && t.DType().Size() == dtype.Size() && (!c.Graph.Target().IsHost() || isPlainArray(t) || isState(t)) {
			return t.Reinterpret(dtype)
		}
	}
	return elementwise.Output(c.Graph, dtype, c.OutShape(0), inputs...)
}

func isPlainArray(t *tile.Tensor) bool {
	_, plain := t.Strided()
	return plain
}

func isState(t *tile.Tensor) bool {
	for v := range t.Variables {
		if v.Storage() != tile.Persistent {
			return false
		}
	}
	return true
}

// pointwiseInputs returns all the inputs, with those of one element as scalars, whose rank then has no bearing.
func pointwiseInputs(c *opx.Context) []*tile.Tensor {
	inputs := make([]*tile.Tensor, len(c.InInfo))
	for i := range inputs {
		if inputs[i] = c.In(i); inputs[i] != nil && inputs[i].Rank() > c.OutInfo[0].Rank() {
			inputs[i] = c.Graph.Reshape(inputs[i])
		}
	}
	return inputs
}

// argumentsFor returns an argument for each input that is not omitted.
func argumentsFor(inputs []*tile.Tensor) []*expr.Expr {
	args := make([]*expr.Expr, len(inputs))
	for i, t := range inputs {
		if t != nil {
			args[i] = expr.Arg(i)
		}
	}
	return args
}

type singlePointwise struct {
	pointwiseLayout
	op   *ops.Elementwise
	expr *expr.Expr
}

func (x *singlePointwise) Grow(c *opx.Context) error {
	inputs := pointwiseInputs(c)
	if len(inputs) > expr.MaxInputs {
		x.growInBatches(formula{c}, inputs)
		return nil
	}
	if x.expr == nil {
		x.expr = pointwise.Op(*x.op).Expr(c.OutType(0), argumentsFor(inputs)...)
	}
	mapOutput(c, x.expr, inputs...)
	return nil
}

// growInBatches lowers a variadic operator that has more inputs than an expression can.
func (x *singlePointwise) growInBatches(f formula, inputs []*tile.Tensor) {
	function, count := pointwise.Op(*x.op).Function(), len(inputs)
	averages := function == pointwise.Mean
	if averages {
		function = pointwise.Sum
	}
	working := expr.WorkingType(f.OutType(0))
	var partials []*tile.Tensor
	for batch := range slices.Chunk(inputs, expr.MaxInputs) {
		f.Graph.Tick(stepsPerOperand * len(batch))
		args := argumentsFor(batch)
		for i, arg := range args {
			args[i] = arg.Cast(working)
		}
		partial := pointwise.Op{Name: function.Name}.Expr(working, args...)
		partials = append(partials, elementwise.Map(f.Graph, partial, batch...))
	}
	result := f.of(function, partials...)
	if averages {
		result = f.with(pointwise.Div, result, float64(count))
	}
	f.yield(0, result)
}

// stepsPerOperand is about the work of laying out and connecting one operand.
const stepsPerOperand = 1 << 10

type fusedPointwise struct {
	pointwiseLayout
	op   *forms.Elementwise
	expr *expr.Expr
}

func (x *fusedPointwise) Grow(c *opx.Context) error {
	if x.expr == nil {
		x.expr = termExpr(x.op.Result, map[*forms.Term]*expr.Expr{})
	}
	mapOutput(c, x.expr, pointwiseInputs(c)...)
	return nil
}

func termExpr(t *forms.Term, known map[*forms.Term]*expr.Expr) *expr.Expr {
	if t == nil || known[t] != nil {
		return known[t]
	}
	args := make([]*expr.Expr, len(t.Operands))
	for i, operand := range t.Operands {
		args[i] = termExpr(operand, known)
	}
	switch op := t.Op.(type) {
	case *ops.Elementwise:
		known[t] = pointwise.Op(*op).Expr(t.DType, args...)
	case *ops.Cast:
		known[t] = args[0].CastWith(op.To, castRounding(op))
	default:
		known[t] = expr.Arg(t.Input)
	}
	return known[t]
}
