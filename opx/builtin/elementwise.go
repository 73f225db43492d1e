package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	for _, name := range ops.ElementwiseNames() {
		register(func(op *ops.Elementwise) opx.Opx { return &pointwise{op: op} }, ops.Standard(name))
	}
	register(func(op *ops.FusedElementwise) opx.Opx { return &fusedPointwise{op: op} })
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
	for other := range c.InInfo {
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
func mapOutput(c *opx.Context, e *elementwise.Expr, inputs ...*tile.Tensor) {
	c.Out[0] = pointwiseOutput(c, inputs)
	elementwise.MapInto(c.Graph, c.Out[0], e, inputs...)
}

func pointwiseOutput(c *opx.Context, inputs []*tile.Tensor) *tile.Tensor {
	dtype := c.OutType(0)
	for i := range c.InInfo {
		t := c.InPlace(i)
		// A destination in several pieces would pass them on to every later reader.
		if t != nil && hasOutputShape(c, i) && t.DType().Size() == dtype.Size() && (!c.Graph.Target().IsHost() || isPlainArray(t)) {
			return t.Reinterpret(dtype)
		}
	}
	return elementwise.Output(c.Graph, dtype, c.OutShape(0), inputs...)
}

func isPlainArray(t *tile.Tensor) bool {
	_, plain := t.Strided()
	return plain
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
func argumentsFor(inputs []*tile.Tensor) []*elementwise.Expr {
	args := make([]*elementwise.Expr, len(inputs))
	for i, t := range inputs {
		if t != nil {
			args[i] = elementwise.Arg(i)
		}
	}
	return args
}

type pointwise struct {
	pointwiseLayout
	op   *ops.Elementwise
	expr *elementwise.Expr
}

func (x *pointwise) Grow(c *opx.Context) error {
	inputs := pointwiseInputs(c)
	if len(inputs) > elementwise.MaxInputs {
		c.SetOut(0, x.inBatches(c, inputs))
		return nil
	}
	if x.expr == nil {
		x.expr = elementwiseExpr(x.op, c.OutType(0), argumentsFor(inputs))
	}
	mapOutput(c, x.expr, inputs...)
	return nil
}

// inBatches lowers a variadic operator that has more inputs than an expression can.
func (x *pointwise) inBatches(c *opx.Context, inputs []*tile.Tensor) *tile.Tensor {
	if x.op.Name == "Mean" {
		sum := c.Apply(&ops.Elementwise{Name: "Sum"}, inputs...)
		return elementwise.Map(c.Graph, elementwise.Arg(0).Div(elementwise.Const(float64(len(inputs)))), sum)
	}
	var partials []*tile.Tensor
	for batch := range slices.Chunk(inputs, elementwise.MaxInputs) {
		partials = append(partials, c.Apply(x.op, batch...))
	}
	return c.Apply(x.op, partials...)
}

type fusedPointwise struct {
	pointwiseLayout
	op   *ops.FusedElementwise
	expr *elementwise.Expr
}

func (x *fusedPointwise) Grow(c *opx.Context) error {
	if x.expr == nil {
		x.expr = termExpr(x.op.Result, map[*ops.Term]*elementwise.Expr{})
	}
	mapOutput(c, x.expr, pointwiseInputs(c)...)
	return nil
}

func termExpr(t *ops.Term, known map[*ops.Term]*elementwise.Expr) *elementwise.Expr {
	if t == nil || known[t] != nil {
		return known[t]
	}
	args := make([]*elementwise.Expr, len(t.Operands))
	for i, operand := range t.Operands {
		args[i] = termExpr(operand, known)
	}
	switch op := t.Op.(type) {
	case *ops.Elementwise:
		known[t] = elementwiseExpr(op, t.DType, args)
	case *ops.Cast:
		known[t] = args[0].CastWith(op.To, castRounding(op))
	default:
		known[t] = elementwise.Arg(t.Input)
	}
	return known[t]
}

// elementwiseSynonyms has the operators that are one function under another name.
var elementwiseSynonyms = map[string]elementwise.Func{
	"Sum": elementwise.Add, "BitwiseNot": elementwise.Not,
	"BitwiseAnd": elementwise.And, "BitwiseOr": elementwise.Or, "BitwiseXor": elementwise.Xor,
}

// elementwiseExpr is what an operator with an output of the given type computes.
func elementwiseExpr(op *ops.Elementwise, dtype tensor.DType, args []*elementwise.Expr) *elementwise.Expr {
	x, zero := args[0], elementwise.Const(0)
	switch op.Name {
	case "Sum", "Min", "Max":
		return foldExprs(elementwiseFunc(op), args)
	case "Mean":
		return foldExprs(elementwise.Add, args).Div(elementwise.Const(float64(len(args))))
	case "Greater":
		return args[1].Less(x)
	case "GreaterOrEqual":
		return args[1].Apply(elementwise.LessOrEqual, x)
	case "Where":
		return elementwise.Where(x, args[1], args[2])
	case "Clip":
		return clipExpr(args)
	case "Relu":
		return x.Max(zero)
	case "PRelu":
		return elementwise.Where(x.Less(zero), x.Mul(args[1]), x)
	case "Reciprocal":
		return elementwise.Const(1).Div(x)
	case "IsNaN":
		return x.Apply(elementwise.NotEqual, x)
	case "IsInf":
		return isInfExpr(op, x)
	case "Shrink":
		return shrinkExpr(op, dtype, x)
	case "Erf":
		if dtype.IsInteger() {
			return x.Cast(tensor.Float64).Apply(elementwise.Erf).Cast(dtype)
		}
	}
	if e := composedActivation(op, x.Cast(elementwise.WorkingType(dtype))); e != nil {
		return e.Cast(dtype)
	}
	return x.Apply(elementwiseFunc(op), args[1:]...)
}

func elementwiseFunc(op *ops.Elementwise) elementwise.Func {
	switch {
	case op.Approximate:
		return elementwise.GeluTanh
	case op.Fmod:
		return elementwise.Rem
	case op.Left:
		return elementwise.ShiftLeft
	case op.Name == "BitShift":
		return elementwise.ShiftRight
	case elementwiseSynonyms[op.Name] != "":
		return elementwiseSynonyms[op.Name]
	}
	return elementwise.Func(op.Name)
}

func foldExprs(fn elementwise.Func, args []*elementwise.Expr) *elementwise.Expr {
	e := args[0]
	for _, arg := range args[1:] {
		e = e.Apply(fn, arg)
	}
	return e
}

func clipExpr(args []*elementwise.Expr) *elementwise.Expr {
	x := args[0]
	if len(args) > 1 && args[1] != nil {
		x = x.Max(args[1])
	}
	if len(args) > 2 && args[2] != nil {
		x = x.Min(args[2])
	}
	return x
}

func isInfExpr(op *ops.Elementwise, x *elementwise.Expr) *elementwise.Expr {
	e := elementwise.Const(0).Cast(tensor.Bool)
	if op.DetectPositive {
		e = x.Equal(elementwise.Const(math.Inf(1)))
	}
	if op.DetectNegative {
		e = e.Apply(elementwise.Or, x.Equal(elementwise.Const(math.Inf(-1))))
	}
	return e
}

// shrinkExpr keeps integers exact unless the bias has a fraction.
func shrinkExpr(op *ops.Elementwise, dtype tensor.DType, x *elementwise.Expr) *elementwise.Expr {
	compared, lambda, bias := x, float64(op.Lambda), float64(op.Bias)
	if dtype.IsInteger() {
		compared = x.Cast(tensor.Float64)
	}
	if bias != math.Trunc(bias) {
		x = compared
	}
	above := elementwise.Where(compared.Greater(elementwise.Const(lambda)), x.Sub(elementwise.Const(bias)), elementwise.Const(0))
	return elementwise.Where(compared.Less(elementwise.Const(-lambda)), x.Add(elementwise.Const(bias)), above).Cast(dtype)
}

// composedActivation returns an activation that is made of several functions, or nil.
// Where it can, it takes Max and Min in place of Where, since those are vectorised.
func composedActivation(op *ops.Elementwise, x *elementwise.Expr) *elementwise.Expr {
	zero, one, alpha := elementwise.Const(0), elementwise.Const(1), elementwise.Const(float64(op.Alpha))
	exponential := func(negative *elementwise.Expr) *elementwise.Expr {
		return x.Max(zero).Add(negative.Apply(elementwise.Exp).Sub(one).Mul(alpha))
	}
	switch op.Name {
	case "Celu":
		return exponential(x.Min(zero).Div(alpha))
	case "Elu":
		return exponential(x.Min(zero))
	case "Selu":
		return exponential(x.Min(zero)).Mul(elementwise.Const(float64(op.Gamma)))
	case "HardSigmoid":
		return x.Mul(alpha).Add(elementwise.Const(float64(op.Beta))).Clamp(0, 1)
	case "LeakyRelu":
		if op.Alpha > 0 && op.Alpha <= 1 {
			return x.Max(x.Mul(alpha))
		}
		return elementwise.Where(x.Less(zero), x.Mul(alpha), x)
	case "Mish":
		return x.Mul(softplusExpr(x).Apply(elementwise.Tanh))
	case "Softplus":
		return softplusExpr(x)
	case "Softsign":
		return x.Div(x.Apply(elementwise.Abs).Add(one))
	case "Swish":
		return x.Mul(x.Mul(alpha).Apply(elementwise.Sigmoid))
	case "ThresholdedRelu":
		return elementwise.Where(x.Greater(alpha), x, zero)
	}
	return nil
}

// softplusExpr is max(x, 0) + log(1+u), where u = exp(-|x|) cannot overflow.
// The last term puts back what is lost of a small u in adding 1.
func softplusExpr(x *elementwise.Expr) *elementwise.Expr {
	one := elementwise.Const(1)
	u := x.Min(x.Apply(elementwise.Neg)).Apply(elementwise.Exp)
	sum := u.Add(one)
	return x.Max(elementwise.Const(0)).Add(sum.Apply(elementwise.Log).Add(u.Sub(sum.Sub(one)).Div(sum)))
}

// activationExpr applies to x the activation that was fused into an operator.
func activationExpr(a ops.Activation, x *elementwise.Expr) *elementwise.Expr {
	switch a.Name {
	case "":
		return x
	case "Clip":
		if !math.IsInf(float64(a.Min), -1) {
			x = x.Max(elementwise.Const(float64(a.Min)))
		}
		if !math.IsInf(float64(a.Max), 1) {
			x = x.Min(elementwise.Const(float64(a.Max)))
		}
		return x
	}
	return x.Apply(elementwise.Func(a.Name))
}
