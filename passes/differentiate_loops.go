package passes

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// A loopReversal builds the gradient of a Loop or a Scan: a Scan that takes the iterations last first.
// It carries the gradients of the carried values, and the sums of those of the captured ones.
// The forward loop is made to stack the carried values from which each iteration is computed again.
type loopReversal struct {
	*ir.Backward
	op ops.Iterator
	it *ops.Iteration
	// body starts as a copy of the forward one.
	body *ir.Graph
	scan ops.Scan
	// These are the three kinds of the Scan's inputs.
	carried, sliced, captured ports
	// The body goes back from the ys and their seeds to its inputs at the positions in wanted, which are the Scan's outputs.
	ys, seeds []*ir.Value
	wanted    []int
}

// ports pairs some inputs of a node with those of its body.
type ports struct{ outer, inner []*ir.Value }

//go:noinline
func (p *ports) add(outer, inner *ir.Value) {
	p.outer, p.inner = append(p.outer, outer), append(p.inner, inner)
}

func (r *run) loopGradient(b *ir.Backward, op ops.Iterator) error {
	l := &loopReversal{Backward: b, op: op, it: op.Ports(), body: copyBody(op.Bodies()[0], b.Name+"/")}
	if err := l.checkFixed(); err != nil {
		return err
	}
	forward := slices.Clone(l.body.Inputs)
	l.carryGradients()
	l.scanGradients()
	if len(l.wanted) == 0 {
		return nil
	}
	var xs []*ir.Value
	for _, input := range l.wanted {
		xs = append(xs, forward[input])
	}
	if err := r.reverseBody(l.body, l.ys, l.seeds, xs); err != nil {
		return err
	}
	l.passForwardValues(forward)
	l.body.Inputs = slices.Concat(l.carried.inner, l.sliced.inner, l.captured.inner)
	l.scan.Carried = len(l.carried.outer)
	inputs := slices.Concat(l.carried.outer, l.sliced.outer, l.captured.outer)
	for k, gradient := range b.ApplyN(ops.WithBodies(&l.scan, l.body), len(l.wanted), inputs...) {
		b.In[l.wanted[k]] = gradient
	}
	return nil
}

// checkFixed refuses a loop whose length, or whose carried values' shapes, are not settled by the shapes of its inputs.
func (l *loopReversal) checkFixed() error {
	results := infos(l.body.Outputs)
	_, isLoop := l.op.(*ops.Loop)
	if isLoop && l.body.Outputs[0] == l.body.Inputs[ops.ConditionInput] {
		first, _ := l.op.FirstInputs(infos(l.Inputs)) // Infer has passed them
		results[0] = first[ops.ConditionInput]
	}
	if isLoop && l.op.Trips(infos(l.Inputs), results).IsUnknown() {
		return errors.New("it has no gradient, since its number of iterations depends on data: only a constant or a size will do, with a condition that always holds")
	}
	for i := range l.it.Carried {
		before, after := l.body.Inputs[l.it.Input(i)], results[l.it.Result(i)]
		_, isAppended := l.it.Appended[i]
		if isAppended || !before.Info.Ranked || !canDescribeOne(before.Info, after) {
			return errors.Errorf("it has no gradient, since it carries %q, which is not a tensor of one shape in all iterations", before.Name)
		}
	}
	return nil
}

// activeCarried says which carried values depend on a wanted input, and lead to an output that has a gradient.
func (l *loopReversal) activeCarried() []bool {
	varying, needed := map[*ir.Value]bool{}, map[*ir.Value]bool{}
	for i, isWanted := range l.Wanted {
		varying[l.body.Inputs[i]] = isWanted
	}
	for i, gradient := range l.Out {
		if gradient != nil {
			needed[l.body.Outputs[l.it.Result(i)]] = true
		}
	}
	active := make([]bool, l.it.Carried)
	for hasGrown := true; hasGrown; {
		hasGrown = false
		markVarying(l.body.Nodes, varying)
		markNeeded(l.body.Nodes, needed)
		for i := range active {
			before, after := l.body.Inputs[l.it.Input(i)], l.body.Outputs[l.it.Result(i)]
			hasGrown = hasGrown || varying[after] && !varying[before] || needed[before] && !needed[after]
			varying[before] = varying[before] || varying[after]
			needed[after] = needed[after] || needed[before]
			active[i] = varying[before] && needed[after]
		}
	}
	return active
}

func markNeeded(nodes []*ir.Node, needed map[*ir.Value]bool) {
	for _, n := range slices.Backward(nodes) {
		if slices.ContainsFunc(n.Outputs, func(y *ir.Value) bool { return y != nil && needed[y] }) {
			for _, x := range n.Inputs {
				needed[x] = true
			}
		}
	}
}

// seed returns a new input of the body, which is the gradient of y.
func (l *loopReversal) seed(y *ir.Value) *ir.Value {
	seed := addSeed(l.body, y)
	l.ys, l.seeds = append(l.ys, y), append(l.seeds, seed)
	return seed
}

func (l *loopReversal) carryGradients() {
	carry := func(input int, y, start *ir.Value) {
		if start == nil {
			start = filledLike(l.Backward, l.Inputs[input], 0)
		}
		l.carried.add(start, l.seed(y))
		l.wanted = append(l.wanted, input)
	}
	for i, isActive := range l.activeCarried() {
		if isActive {
			carry(l.it.Input(i), l.body.Outputs[l.it.Result(i)], l.outputGradient(i))
		}
	}
	// A captured value is as one that is handed on unchanged.
	for input := l.it.Input(l.it.Carried + len(l.it.Sliced)); input < len(l.Inputs); input++ {
		if l.Wanted[input] {
			carry(input, l.body.Inputs[input], nil)
		}
	}
}

func (l *loopReversal) outputGradient(output int) *ir.Value {
	if output >= len(l.Out) {
		return nil
	}
	return l.Out[output]
}

// scanGradients reads those of the stacked outputs, and stacks those of the sliced inputs.
func (l *loopReversal) scanGradients() {
	for k, along := range l.it.Stacked {
		output := l.it.Carried + k
		if gradient := l.outputGradient(output); gradient != nil {
			l.slice(gradient, l.seed(l.body.Outputs[l.it.Result(output)]), along)
		}
	}
	for k, along := range l.it.Sliced {
		if input := l.it.Input(l.it.Carried + k); l.Wanted[input] {
			l.scan.Stacked, l.wanted = append(l.scan.Stacked, opposite(along)), append(l.wanted, input)
		}
	}
}

func opposite(along ops.ScanAxis) ops.ScanAxis {
	return ops.ScanAxis{Axis: along.Axis, Reverse: !along.Reverse}
}

// slice has the Scan go back through a tensor that the forward loop went along.
func (l *loopReversal) slice(outer, inner *ir.Value, along ops.ScanAxis) {
	l.sliced.add(outer, inner)
	l.scan.Sliced = append(l.scan.Sliced, opposite(along))
}

// passForwardValues gives the Scan those inputs of the forward body that its own still reads.
func (l *loopReversal) passForwardValues(forward []*ir.Value) {
	readers, firstSliced := countReaders(l.body), l.it.Input(l.it.Carried)
	// A Scan must slice something: the first sliced input, or else the counter.
	if len(l.it.Sliced) > 0 {
		readers[forward[firstSliced]]++
	} else {
		readers[forward[ops.TripCountInput]]++
	}
	for input, inner := range forward {
		carried, sliced := input-l.it.Input(0), input-firstSliced
		switch {
		case readers[inner] == 0:
		case sliced >= len(l.it.Sliced), carried >= 0 && sliced < 0 && l.it.IsFixed(carried):
			l.captured.add(l.Inputs[input], inner)
		case sliced >= 0:
			l.slice(l.Inputs[input], inner, l.it.Sliced[sliced])
		default:
			l.slice(l.record(input), inner, ops.ScanAxis{})
		}
	}
}

// record gives the forward node one more output, which stacks an input of its body.
func (l *loopReversal) record(input int) *ir.Value {
	stack := addScanOutput(l.Graph, l.Node, l.op.Bodies()[0].Inputs[input], ops.ScanAxis{})
	if err := l.Infer(); err != nil {
		panic(errors.Unwrap(err)) // the node is blamed once
	}
	return stack
}

// addScanOutput has a loop stack a value of its body. The loop must then be inferred again.
func addScanOutput(g *ir.Graph, loop *ir.Node, inner *ir.Value, along ops.ScanAxis) *ir.Value {
	it := loop.Op.(ops.Iterator).Ports()
	body := it.Bodies()[0]
	unlisted := len(body.Outputs) - it.Result(len(loop.Outputs))
	stack := g.NewValue(inner.Name+"/stacked", &ir.Info{})
	stack.Producer = loop
	body.Outputs = append(body.Outputs, inner)
	it.Stacked = append(slices.Clip(it.Stacked), along)
	loop.Outputs = slices.Concat(loop.Outputs, make([]*ir.Value, unlisted), []*ir.Value{stack})
	return stack
}
