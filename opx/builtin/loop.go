package builtin

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/infer"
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
	_, appended := x.it.Appended[x.carriedBy(input)]
	switch {
	case appended:
		return opx.Deadend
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
	if x.controlled {
		inputs[ops.TripCountInput] = x.boundCounter(inputs[ops.TripCountInput], c.InInfo[ops.TripCountInput])
	}
	return inputs
}

// boundCounter describes the counter as a symbol that stays below a known trip count.
// Inference can then prove that a slice such as x[i:i+1] has one size in all iterations.
func (x iterating) boundCounter(counter, limit *ir.Info) *ir.Info {
	if limit == nil || limit.Const == nil {
		return counter
	}
	trips := limit.Const.Int64s()[0]
	if trips < 1 || trips > ir.MaxSymbol {
		return counter
	}
	// The address tells this loop's counter from that of a loop around it.
	i := ir.Symbol(fmt.Sprintf("i%p", x.it))
	return ir.WithElements(counter.DType, counter.Shape, []ir.Dim{i.Min(ir.Int(int(trips - 1)))})
}

func (x iterating) BodyInput(_ *opx.Context, _, input int) int {
	if x.carriedBy(input) < 0 && !x.isCaptured(input) {
		return -1
	}
	return input
}

func (x iterating) NodeOutput(c *opx.Context, _, output int) int {
	i := output - x.it.Result(0)
	if _, appended := x.it.Appended[i]; i >= 0 && i < x.it.Carried && c.HasOut(i) && !appended {
		return i
	}
	return -1
}

func (x iterating) OnHost(c *opx.Context) bool {
	results, grows := c.BodyOutputs(0)
	if !grows || x.controlled && (results[0].DType != tensor.Bool || !results[0].Shape.Len().Is(1)) {
		return true
	}
	trips := x.op.Trips(c.InInfo, results)
	outputs := make([]*ir.Info, x.it.Carried+len(x.it.Stacked))
	for i := range outputs {
		outputs[i] = x.settle(c, i, results[x.it.Result(i)], trips)
		if outputs[i] == nil && (i < x.it.Carried || c.HasOut(i)) {
			return true
		}
	}
	for i := range c.OutInfo {
		c.OutInfo[i] = cmp.Or(outputs[i], c.OutInfo[i])
	}
	return false
}

// settle describes an output, given what the body gives for it. It returns nil unless its sizes are known before the loop runs.
func (x iterating) settle(c *opx.Context, output int, result *ir.Info, trips ir.Dim) *ir.Info {
	if output >= x.it.Carried {
		return stackOf(result, x.it.Stacked[output-x.it.Carried], trips)
	}
	first := c.InInfo[x.it.Input(output)].Type()
	along, appended := x.it.Appended[output]
	if !appended && sameTensorType(first, result) || appended && trips.Is(0) {
		return first
	}
	axis, err := infer.Axis(along.Axis, result.Rank())
	if !appended || err != nil || stackOf(result, along, trips) == nil {
		return nil
	}
	pieces := ir.TensorInfo(result.DType, infer.WithSize(result.Shape, axis, result.Shape[axis].Mul(trips)))
	joined, _, err := ir.Infer(&ops.Concat{Axis: axis}, inOrder(along, first, pieces), 1)
	if err != nil || first.Rank() > result.Rank() {
		return nil
	}
	return joined[0].Type()
}

// inOrder lists the start of an appended value and its pieces as they are to be joined.
func inOrder[T any](along ops.ScanAxis, first, pieces T) []T {
	if along.Reverse {
		return []T{pieces, first}
	}
	return []T{first, pieces}
}

// stackOf describes so many values like one, or returns nil unless their sizes are known and far from overflowing.
func stackOf(one *ir.Info, along ops.ScanAxis, count ir.Dim) *ir.Info {
	stack, err := along.Stack(one, count)
	if err != nil || !stack.IsConcrete() {
		return nil
	}
	elements := 1.0
	for _, d := range stack.Shape {
		size, _ := d.Int()
		elements *= float64(max(size, 1))
	}
	if elements > min(1<<48, math.MaxInt>>4) {
		return nil
	}
	return stack
}

// A deviceLoop is the variables of a loop that is being grown.
type deviceLoop struct {
	iterating
	c     *opx.Context
	steps *steps.Loop
	// carried has nil for a value that is not handed on, and proceed is nil if the condition always holds.
	carried []*tile.Tensor
	proceed *tile.Tensor
	// stacks has an entry for each output, which is nil unless that is stacked or appended to.
	sliced, stacks []*steps.Tape
}

func (x iterating) Grow(c *opx.Context) error {
	results, _ := c.BodyOutputs(0)
	trips, counted := x.op.Trips(c.InInfo, results).Int()
	l := &deviceLoop{iterating: x, c: c, steps: steps.NewLoop(c.Graph)}
	l.prepare(results, trips)
	if counted {
		l.steps.Repeat(trips, l.iterate)
	} else {
		l.addWhile()
	}
	for output := range x.it.Carried {
		if along, appended := x.it.Appended[output]; appended && l.stacks[output] != nil {
			l.join(output, along)
		}
	}
	return nil
}

// prepare makes the variables that last from one iteration to the next, which are also the outputs.
func (l *deviceLoop) prepare(results []*ir.Info, trips int) {
	c, g := l.c, l.c.Graph
	l.carried, l.stacks = make([]*tile.Tensor, l.it.Carried), make([]*steps.Tape, l.it.Carried+len(l.it.Stacked))
	stack := func(output int, along ops.ScanAxis, rank int) {
		one := results[l.it.Result(output)]
		shape, _ := one.Shape.Ints()
		axis := nonNegative(along.Axis, rank)
		l.stacks[output] = l.steps.Output(opx.DeviceType(one.DType), slices.Insert(shape, axis, trips), axis, along.Reverse)
		c.Out[output] = l.stacks[output].Whole()
	}
	for i := range l.carried {
		along, appended := l.it.Appended[i]
		switch {
		case !appended && !l.it.IsFixed(i):
			l.carried[i] = writableCopy(g, c.In(l.it.Input(i)))
			c.SetOut(i, l.carried[i])
		case !c.HasOut(i):
		case appended && trips > 0:
			stack(i, along, c.OutInfo[i].Rank())
		default:
			c.SetOut(i, c.In(l.it.Input(i)))
		}
	}
	for k, sliced := range l.it.Sliced {
		whole := c.In(l.it.Input(l.it.Carried + k))
		l.sliced = append(l.sliced, l.steps.Input(whole.MoveDim(nonNegative(sliced.Axis, whole.Rank()), 0), sliced.Reverse))
	}
	for k, along := range l.it.Stacked {
		if output := l.it.Carried + k; c.HasOut(output) {
			stack(output, along, c.OutInfo[output].Rank())
		}
	}
}

// join turns the stacked pieces of an appended value into the whole of it.
func (l *deviceLoop) join(output int, along ops.ScanAxis) {
	c, stack := l.c, l.stacks[output].Whole()
	axis := nonNegative(along.Axis, stack.Rank()-1)
	shape := slices.Replace(slices.Clone(stack.Shape()), axis, axis+2, stack.Dim(axis)*stack.Dim(axis+1))
	parts := inOrder(along, c.In(l.it.Input(output)), c.Graph.Reshape(stack, shape...))
	c.Out[output] = c.Apply(&ops.Concat{Axis: axis}, parts...)
}

func writableCopy(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	copied := variableLike(g, t)
	g.Copy(copied, t)
	return copied
}

func (l *deviceLoop) addWhile() {
	c, g := l.c, l.c.Graph
	starts := c.In(ops.ConditionInput)
	if starts == nil {
		starts = c.Scalar(tensor.Bool, 1)
	}
	l.proceed = writableCopy(g, g.Reshape(starts))
	l.steps.While(func() *tile.Tensor {
		if !c.HasIn(ops.TripCountInput) {
			return l.proceed
		}
		within := expr.Arg(1).Less(expr.Arg(2))
		return elementwise.Map(g, within.Apply(expr.And, expr.Arg(0)), l.proceed, l.steps.Counter(), c.In(ops.TripCountInput))
	}, l.iterate)
}

// iterate adds one iteration. The body's results may be views of any of the loop's variables.
func (l *deviceLoop) iterate() {
	c, g := l.c, l.c.Graph
	inputs := make([]*tile.Tensor, len(c.InInfo))
	if l.controlled {
		shape, _ := l.BodyInputs(c, 0)[ops.TripCountInput].Shape.Ints()
		inputs[ops.TripCountInput] = g.Reshape(l.steps.Counter(), shape...)
	}
	copy(inputs[l.it.Input(0):], l.carried)
	for k, tape := range l.sliced {
		inputs[l.it.Input(l.it.Carried+k)] = tape.Read()
	}
	results := c.GrowBody(0, inputs)
	for output, tape := range l.stacks {
		if tape != nil {
			tape.Write(results[l.it.Result(output)])
		}
	}
	if l.proceed != nil {
		g.Copy(l.proceed, g.Reshape(results[0]))
	}
	l.handOn(results[l.it.Result(0):][:l.it.Carried])
}

// handOn assigns the carried values all at once, so that they may swap.
func (l *deviceLoop) handOn(next []*tile.Tensor) {
	g := l.c.Graph
	overwritten := map[*tile.Variable]bool{}
	for _, t := range l.carried {
		if t != nil {
			for v := range t.Variables {
				overwritten[v] = true
			}
		}
	}
	for i, t := range next {
		if l.carried[i] == nil || t.Equal(l.carried[i]) {
			continue
		}
		if slices.ContainsFunc(slices.Collect(t.Variables), func(v *tile.Variable) bool { return overwritten[v] }) {
			next[i] = writableCopy(g, t)
		}
	}
	for i, t := range next {
		if l.carried[i] != nil {
			g.Copy(l.carried[i], t)
		}
	}
}
