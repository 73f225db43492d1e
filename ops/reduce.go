package ops

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// reductions gives each Reduce operator's types and, if its elements are followed, how two combine.
var reductions = map[string]struct {
	types   infer.Types
	combine func(a, b ir.Dim) ir.Dim
}{
	"ReduceSum":       {infer.WideNumbers, ir.Dim.Add},
	"ReduceProd":      {infer.WideNumbers, ir.Dim.Mul},
	"ReduceMax":       {infer.WideNumbers | infer.Bytes | infer.Bool, ir.Dim.Max},
	"ReduceMin":       {infer.WideNumbers | infer.Bytes | infer.Bool, ir.Dim.Min},
	"ReduceMean":      {types: infer.WideNumbers},
	"ReduceL1":        {types: infer.WideNumbers},
	"ReduceL2":        {types: infer.WideNumbers},
	"ReduceLogSum":    {types: infer.WideNumbers},
	"ReduceLogSumExp": {types: infer.WideNumbers},
	"ReduceSumSquare": {types: infer.WideNumbers},
}

func init() {
	for name := range reductions {
		opdef.Define(opdef.Standard(name), opdef.Arity{Required: 1, Inputs: 2, Outputs: 1}, func(a *opdef.Attributes) *Reduce {
			return &Reduce{Name: name, KeepDims: a.Bool("keepdims", true), NoopWithEmptyAxes: a.Bool("noop_with_empty_axes", false)}
		})
	}
	parse := func(a *opdef.Attributes) *ArgMax {
		return &ArgMax{Axis: a.Int("axis", 0), KeepDims: a.Bool("keepdims", true), SelectLastIndex: a.Bool("select_last_index", false)}
	}
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("ArgMax"), unary, func(a *opdef.Attributes) ir.Op { return parse(a) })
	opdef.Define(opdef.Standard("ArgMin"), unary, func(a *opdef.Attributes) ir.Op { return (*ArgMin)(parse(a)) })
}

// Reduce is any of the Reduce operators, over the axes that its second input lists.
type Reduce struct {
	// Name is the operator's, such as "ReduceSum".
	Name     string
	KeepDims bool
	// NoopWithEmptyAxes makes an empty list mean no axis, and not all of them.
	// Steps other than the reduction, such as squaring, still apply.
	NoopWithEmptyAxes bool
}

func (op *Reduce) Type() ir.OpType { return opdef.Standard(op.Name) }

// Axes returns the reduced axes in ascending order, for inputs that Infer accepts.
// It is nil only if they are not known.
func (op *Reduce) Axes(in []*ir.Info) []int {
	axes, _, _ := op.axes(&ir.Inference{In: in})
	return axes
}

func (op *Reduce) axes(c *ir.Inference) (axes []int, count int, err error) {
	rank := c.In[0].Rank()
	if c.Input(1) != nil {
		axes, count, err = needAxes(c, 1, func(int) int { return rank })
	}
	switch {
	case count != 0 || err != nil:
		slices.Sort(axes)
		return axes, count, err
	case op.NoopWithEmptyAxes:
		return []int{}, 0, nil
	}
	return firstAxes(rank), rank, nil
}

func (op *Reduce) Infer(c *ir.Inference) error {
	x := c.In[0]
	reduction, known := reductions[op.Name]
	if !known {
		return errors.Errorf("there is no reduction %q", op.Name)
	}
	axes, count, err := op.axes(c)
	if err = cmp.Or(err, reduction.types.CheckOperands(x)); err != nil {
		return err
	}
	switch {
	case axes == nil && op.KeepDims:
		c.Set(0, rankOnly(x, true, x.Rank()))
	case axes == nil:
		c.Set(0, rankOnly(x, count >= 0, x.Rank()-count))
	default:
		c.Set(0, reduced(x, axes, reducedShape(x.Shape, axes, op.KeepDims), reduction.combine))
	}
	return nil
}

func (op *Reduce) Gradient(b *ir.Backward) error {
	t := tape{b}
	x, axes := b.Inputs[0], b.Input(1)
	g, y := b.Out[0], b.Outputs[0]
	if !op.KeepDims && axes != nil && !(axes.Info.Ranked && axes.Info.Shape.Len().Is(0)) {
		g, y = b.Apply(&Unsqueeze{}, g, axes), b.Apply(&Unsqueeze{}, y, axes)
	}
	over := func(name string, v *ir.Value) *ir.Value {
		return b.Apply(&Reduce{Name: name, KeepDims: true, NoopWithEmptyAxes: op.NoopWithEmptyAxes}, v, axes)
	}
	switch op.Name {
	case "ReduceMean":
		results := t.of(pointwise.Max, b.Apply(&Size{}, y), t.scalar(tensor.Int64, 1))
		g = t.spell(arg0.Div(arg1), g, t.of(pointwise.Div, b.Apply(&Size{}, x), results))
	case "ReduceProd":
		product, zeros := over(op.Name, t.withoutZeros(x)), over("ReduceSum", t.matches(x, t.number(x, 0)))
		g = t.factorGradient(g, x, product, zeros)
	case "ReduceMax", "ReduceMin":
		hits := t.matches(x, over(op.Name, x)) // not y, which an x that is computed again may miss by a rounding
		g = t.spell(arg0.Div(arg2).Mul(arg1), g, hits, over("ReduceSum", hits))
	case "ReduceL1":
		g = t.spell(arg0.Mul(arg1.Apply(expr.Sign)), g, x)
	case "ReduceL2":
		g = t.spell(expr.Where(arg2.Equal(number0), number0, arg0.Div(arg2)).Mul(arg1), g, x, y)
	case "ReduceLogSum":
		g = t.spell(arg0.Div(arg1), g, over("ReduceSum", t.converted(x, expr.WorkingType(x.Info.DType))))
	case "ReduceLogSumExp":
		g = t.spell(arg0.Mul(arg1.Sub(arg2).Apply(expr.Exp)), g, x, y)
	case "ReduceSumSquare":
		g = t.spell(arg0.Add(arg0).Mul(arg1), g, x)
	}
	b.In[0] = b.Apply(&Expand{}, g, t.shapeOf(x))
	return nil
}

// matches is 1 where two values are equal and else 0, in a type that can count them.
//
//go:noinline
func (t tape) matches(x, y *ir.Value) *ir.Value {
	return t.converted(t.of(pointwise.Equal, x, y), expr.WorkingType(x.Info.DType))
}

// withoutZeros has 1 for each 0.
//
//go:noinline
func (t tape) withoutZeros(x *ir.Value) *ir.Value {
	return t.spell(expr.Where(arg0.Equal(number0), number1, arg0), x)
}

// factorGradient is g times the other factors of a product, given the product of those that are not 0 and the count of the rest.
//
//go:noinline
func (t tape) factorGradient(g, factor, product, zeros *ir.Value) *ir.Value {
	isZero := arg1.Equal(number0)
	isAlone := arg3.Equal(expr.Where(isZero, number1, number0))
	return t.spell(expr.Where(isAlone, arg0.Mul(expr.Where(isZero, arg2, arg2.Div(arg1))), number0), g, factor, product, zeros)
}

func reducedShape(shape ir.Shape, axes []int, keep bool) ir.Shape {
	result := make(ir.Shape, 0, len(shape))
	for axis, size := range shape {
		if !slices.Contains(axes, axis) {
			result = append(result, size)
		} else if keep {
			result = append(result, ir.Int(1))
		}
	}
	return result
}

// reduced describes a reduction's output, with what is known of its elements.
func reduced(x *ir.Info, axes []int, shape ir.Shape, combine func(a, b ir.Dim) ir.Dim) *ir.Info {
	elems, _ := x.Elements()
	if len(elems) == 0 || combine == nil {
		return ir.TensorInfo(x.DType, shape)
	}
	sizes, _ := x.Shape.Ints()
	index := make([]int, len(sizes))
	var results []ir.Dim
	for flat, d := range elems {
		unflatten(flat, sizes, index)
		to := 0
		for axis, size := range sizes {
			if !slices.Contains(axes, axis) {
				to = to*size + index[axis]
			}
		}
		if to == len(results) {
			results = append(results, d)
		} else {
			results[to] = combine(results[to], d)
		}
	}
	return describeElements(x.DType, shape, results)
}

// ArgMax finds the greatest element along an axis, which may be negative.
type ArgMax struct {
	Axis                      int
	KeepDims, SelectLastIndex bool
}

func (*ArgMax) Type() ir.OpType { return opdef.Standard("ArgMax") }

func (op *ArgMax) Infer(c *ir.Inference) error {
	x := c.In[0]
	axis, err := infer.Axis(op.Axis, x.Rank())
	if err = cmp.Or(err, infer.Numbers.CheckOperands(x)); err != nil {
		return err
	}
	if x.Shape[axis].Is(0) {
		return errors.Errorf("axis %d of shape %v has no element to choose", axis, x.Shape)
	}
	c.SetTensor(0, tensor.Int64, reducedShape(x.Shape, []int{axis}, op.KeepDims))
	return nil
}

// ArgMin finds the least element along an axis.
type ArgMin ArgMax

func (*ArgMin) Type() ir.OpType                { return opdef.Standard("ArgMin") }
func (op *ArgMin) Infer(c *ir.Inference) error { return (*ArgMax)(op).Infer(c) }
