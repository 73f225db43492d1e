package builtin

import (
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/tilelib/steps"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Loop) opx.Opx { return iterating{op: op, it: op.Ports(), controlled: true} })
	register(func(op *ops.Scan) opx.Opx { return iterating{op: op, it: op.Ports()} })
}

// iterating lowers a Loop or a Scan.
type iterating struct {
	opx.Base
	op ops.Iterator
	it *ops.Iteration
	// controlled says that there is a trip count and a condition, as in a Loop.
	controlled bool
}

// carriedBy returns the number of the carried value that an input starts, or -1.
func (x iterating) carriedBy(input int) int {
	if i := input - x.it.Input(0); i >= 0 && i < x.it.Carried {
		return i
	}
	return -1
}

func (x iterating) isCaptured(input int) bool {
	return input >= x.it.Input(x.it.Carried+len(x.it.Sliced))
}

func (x iterating) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	switch {
	case x.carriedBy(input) >= 0:
		return opx.CanDelegateOrUnwind
	case x.isCaptured(input):
		return opx.CanDelegate
	}
	return opx.Deadend
}

func (x iterating) Unwind(_ *opx.Context, output int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	return layout, output == x.carriedBy(input)
}

func (x iterating) BodyInputs(c *opx.Context, _ int) []*ir.Info {
	inputs, _ := x.op.FirstInputs(c.InInfo) // Infer has passed them
	return inputs
}

func (x iterating) BodyInput(_ *opx.Context, _, input int) int {
	if x.carriedBy(input) < 0 && !x.isCaptured(input) {
		return -1
	}
	return input
}

func (x iterating) NodeOutput(c *opx.Context, _, output int) int {
	if i := output - x.it.Result(0); i >= 0 && i < x.it.Carried && c.HasOut(i) {
		return i
	}
	return -1
}

func (x iterating) OnHost(c *opx.Context) bool {
	results, grows := c.BodyOutputs(0)
	if !grows || x.heedsCondition(c) && (results[0].DType != tensor.Bool || !results[0].Shape.Len().Is(1)) {
		return true
	}
	var outputs []*ir.Info
	for i := range x.it.Carried {
		first := c.InInfo[x.it.Input(i)]
		if !sameTensorType(first, results[x.it.Result(i)]) {
			return true
		}
		outputs = append(outputs, first.Type())
	}
	for k, axis := range x.it.Stacked {
		one, trips := results[x.it.Result(len(outputs))], x.op.Trips(c.InInfo, results)
		stacked, err := axis.Stack(one, trips)
		if c.HasOut(x.it.Carried+k) && (err != nil || !isAddressable(stacked)) {
			return true
		}
		outputs = append(outputs, stacked)
	}
	copy(c.OutInfo, outputs)
	return false
}

func (x iterating) heedsCondition(c *opx.Context) bool {
	return x.controlled && c.HasIn(ops.ConditionInput)
}

// isAddressable reports whether a tensor has known sizes, whose product is far from overflowing.
func isAddressable(info *ir.Info) bool {
	shape, concrete := info.Shape.Ints()
	elements := 1.0
	for _, size := range shape {
		elements *= float64(size)
	}
	return concrete && elements < 1<<48
}

// A deviceLoop is the variables of a loop that is being grown.
type deviceLoop struct {
	iterating
	c       *opx.Context
	counter *steps.Counter
	// carried has nil for a value that never changes, and proceed is nil if the condition does not matter.
	carried, sliced []*tile.Tensor
	proceed         *tile.Tensor
}

func (x iterating) Grow(c *opx.Context) error {
	results, _ := c.BodyOutputs(0)
	trips, counted := x.op.Trips(c.InInfo, results).Int()
	l := &deviceLoop{iterating: x, c: c, counter: steps.NewCounter(c.Graph)}
	l.prepare()
	switch {
	case !counted:
		l.addWhile()
	case trips > 0:
		c.Graph.Repeat(trips, l.iterate)
	}
	return nil
}

// prepare makes the variables that last from one iteration to the next, which are also the outputs.
func (l *deviceLoop) prepare() {
	c, g := l.c, l.c.Graph
	l.carried = make([]*tile.Tensor, l.it.Carried)
	for i := range l.carried {
		if !l.it.IsFixed(i) {
			l.carried[i] = writableCopy(g, c.In(l.it.Input(i)))
			c.SetOut(i, l.carried[i])
		} else if c.HasOut(i) {
			c.SetOut(i, c.In(l.it.Input(i)))
		}
	}
	for k, sliced := range l.it.Sliced {
		whole := c.In(l.it.Input(l.it.Carried + k))
		l.sliced = append(l.sliced, steps.Readable(g, whole.MoveDim(nonNegative(sliced.Axis, whole.Rank()), 0)))
	}
	for k, stacked := range l.it.Stacked {
		if output := l.it.Carried + k; c.HasOut(output) {
			shape := c.OutShape(output)
			c.Out[output] = steps.NewStack(g, c.OutType(output), shape, nonNegative(stacked.Axis, len(shape)))
		}
	}
}

func writableCopy(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	copied := variableLike(g, t)
	g.Copy(copied, t)
	return copied
}

func (l *deviceLoop) addWhile() {
	c, g := l.c, l.c.Graph
	proceed := c.Scalar(tensor.Bool, 1)
	if l.heedsCondition(c) {
		l.proceed = writableCopy(g, g.Reshape(c.In(ops.ConditionInput)))
		proceed = l.proceed
	}
	g.While(func() *tile.Tensor {
		if !c.HasIn(ops.TripCountInput) {
			return proceed
		}
		within := expr.Arg(1).Less(expr.Arg(2))
		return elementwise.Map(g, within.Apply(expr.And, expr.Arg(0)), proceed, l.counter.Value(), c.In(ops.TripCountInput))
	}, l.iterate)
}

// iterate adds one iteration. The body's results may be views of any of the loop's variables.
func (l *deviceLoop) iterate() {
	c, g := l.c, l.c.Graph
	inputs := make([]*tile.Tensor, len(c.InInfo))
	if l.controlled {
		inputs[ops.TripCountInput] = l.counter.Value()
	}
	copy(inputs[l.it.Input(0):], l.carried)
	for k, whole := range l.sliced {
		inputs[l.it.Input(l.it.Carried+k)] = steps.Read(g, whole, l.counter.Position(whole.Dim(0), l.it.Sliced[k].Reverse))
	}
	results := c.GrowBody(0, inputs)
	for k, stacked := range l.it.Stacked {
		if output := l.it.Carried + k; c.HasOut(output) {
			stack := c.Out[output]
			axis := nonNegative(stacked.Axis, stack.Rank())
			steps.Write(g, stack, axis, l.counter.Position(stack.Dim(axis), stacked.Reverse), results[l.it.Result(output)])
		}
	}
	if l.proceed != nil {
		g.Copy(l.proceed, g.Reshape(results[0]))
	}
	l.handOn(results[l.it.Result(0):][:l.it.Carried])
	l.counter.Advance()
}

// handOn assigns the carried values all at once, so that they may swap.
func (l *deviceLoop) handOn(next []*tile.Tensor) {
	g := l.c.Graph
	for i, t := range next {
		overwritten := func(carried *tile.Tensor) bool { return carried != nil && t.SharesStorage(carried) }
		if l.carried[i] != nil && !t.Equal(l.carried[i]) && slices.ContainsFunc(l.carried, overwritten) {
			next[i] = writableCopy(g, t)
		}
	}
	for i, t := range next {
		if l.carried[i] != nil {
			g.Copy(l.carried[i], t)
		}
	}
}
