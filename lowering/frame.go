package lowering

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A frame is a stretch of one graph at concrete sizes: a segment, a body within one, or a piece of a sweep.
type frame struct {
	*growth
	*schedule
	known table
	// tasks has an entry for each node from begin on, up to the cut. A piece has nil for one outside its sweep.
	begin int
	tasks []*task
}

// known is how far a value has got.
type known struct {
	info   *ir.Info
	tensor *tile.Tensor
	// lines is the true description of a value that follows a cache's length, and packed its form off the device.
	lines  *ir.Info
	packed *tile.Tensor
	// slot is one more than the value's place among the run's values off the device, or 0.
	slot     int
	stored   bool
	creating bool
}

// A task is a node to be grown. It is the opx.Lowerer of its context.
type task struct {
	*node
	frame *frame
	// opx is the node's, or one that stands in for it on padded tensors.
	opx             opx.Opx
	hasStandIn      bool
	trueIn, trueOut []*ir.Info
	context         opx.Context
	growing, grown  bool
	scope           *tile.Scope
	steps           tile.Sequence
	bodies          map[int]*frame
	// sweep, if not nil, grows the node in its stead.
	sweep *sweep
	// stage is nil in a body, and if nothing is placed.
	stage *stage
}

// value returns how far a value has got.
func (f *frame) value(id int) *known {
	k := f.known.at(id)
	if k.info == nil && f.values[id].IsConstant() {
		k.info = f.values[id].Info
	}
	return k
}

func (f *frame) end() int { return f.begin + len(f.tasks) }

// task returns the task at a position of the schedule, or nil if that is outside the frame.
func (f *frame) task(position int) *task {
	if position < f.begin || position >= f.end() {
		return nil
	}
	return f.tasks[position-f.begin]
}

// A cut is a node that the program must stop before: a fallback operator, or one
// that needs the contents of some inputs.
type cut struct {
	*node
	needs       []int
	fallback    opx.HostOpx
	outputBytes int
}

// stepsPerNode is about what it takes to infer one.
const stepsPerNode = 1 << 10

// infer gives sizes to the nodes up to the next cut, which is nil at the end of the graph.
func (f *frame) infer() (*cut, error) {
	for _, n := range f.nodes[f.begin:] {
		f.graph.Tick(stepsPerNode)
		t := &task{node: n, frame: f}
		var stop *cut
		var err error
		t.answerFor(func() { stop, err = t.infer(t.inputInfos()) })
		if err != nil || stop != nil {
			return stop, n.Blame(err)
		}
		for i, id := range n.outputs {
			if id != omitted {
				f.value(id).info = t.context.OutInfo[i]
			}
		}
		f.tasks = append(f.tasks, t)
	}
	return nil, nil
}

func (t *task) inputInfos() []*ir.Info {
	in := make([]*ir.Info, len(t.inputs))
	for i, id := range t.inputs {
		if id != omitted {
			in[i] = t.frame.value(id).info
		}
	}
	return in
}

func (t *task) infer(in []*ir.Info) (*cut, error) {
	var out []*ir.Info
	var needs []int
	var err error
	if t.followsLength() {
		in, out, err = t.inferPadded()
	} else {
		out, needs, err = ir.Infer(t.Op, in, len(t.outputs))
	}
	if t.opx == nil {
		t.opx = t.node.opx
	}
	if err != nil {
		return nil, err
	}
	if len(needs) > 0 {
		return &cut{node: t.node, needs: needs}, nil
	}
	t.context = opx.Context{Graph: t.frame.graph, Node: t.Node, Options: &t.frame.options.Opx, InInfo: in, OutInfo: out, Lowerer: t}
	if t.isKnown() {
		return nil, nil
	}
	if err := t.checkLimits(); err != nil {
		return nil, err
	}
	if t.opx == nil {
		if t.node.opx, err = opx.For(t.Op); err != nil {
			return nil, err
		}
		t.opx = t.node.opx
	}
	if x, ok := t.opx.(opx.HostOpx); ok && x.OnHost(&t.context) {
		return &cut{node: t.node, fallback: x, outputBytes: t.newBytes()}, nil
	}
	if !t.allOutputs((*ir.Info).IsConcrete) {
		return nil, errors.Errorf("inputs %v do not settle the outputs, which are %v", in, out)
	}
	return nil, nil
}

// isKnown reports whether the node has nothing to compute, so that it reads only the shapes of its inputs.
func (t *task) isKnown() bool {
	return t.allOutputs(func(info *ir.Info) bool { return info.Const != nil })
}

func (t *task) allOutputs(holds func(*ir.Info) bool) bool {
	for i, id := range t.outputs {
		if id != omitted && !holds(t.context.OutInfo[i]) {
			return false
		}
	}
	return true
}

// tensor returns a value on the device, growing or creating it on first demand.
// So nodes are grown in the order that layouts call for, not that of execution,
// and those whose contents nothing reads are not grown at all.
func (f *frame) tensor(id int, by use) *tile.Tensor {
	k, v := f.value(id), f.values[id]
	switch {
	case k.tensor != nil:
	case k.info.Const != nil && k.info.DType == tensor.String:
		k.tensor = f.load(id, Source{Constant: k.info.Const})
	case v.IsConstant():
		return f.weight(id, by)
	case k.info.Const != nil:
		k.tensor = f.graph.Constant(v.Name, k.info.Const)
	case k.slot > 0 && k.lines != nil:
		k.tensor = f.loadPadded(id)
	case k.slot > 0:
		k.tensor = f.load(id, Source{Slot: k.slot - 1})
	case v.producer < 0:
		return f.stateInput(id)
	default:
		f.produce(id)
	}
	return k.tensor
}

func (t *task) grow() {
	if t.sweep != nil {
		t.sweep.grow()
		return
	}
	f := t.frame
	t.growing = true
	t.context.Out = make([]*tile.Tensor, len(t.outputs))
	t.scope = t.newScope()
	// An Opx makes what it keeps for all shapes when it is first used.
	isOwn := !t.hasStandIn
	f.budget.keepWhile(isOwn && !t.wasGrown, func() {
		f.graph.Within(t.scope, func() {
			f.in(t.stage, func() {
				t.steps = f.graph.Record(func() { t.answerFor(t.growOutputs) })
			})
		})
	})
	t.growing, t.grown = false, true
	t.wasGrown = t.wasGrown || isOwn
}

func (n *node) newScope() *tile.Scope {
	return &tile.Scope{Name: n.Name, Type: n.typeName, Owner: n.Node}
}

func (t *task) growOutputs() {
	f := t.frame
	must(f.ctx.Err())
	must(t.context.Grow(t.opx))
	t.separateOutputs()
	for i, id := range t.outputs {
		if id == omitted {
			continue
		}
		f.value(id).tensor = f.appendToState(id, t.context.Out[i])
		if lengths.IsPadded(f.value(id).lines) && f.values[id].isOutput && f.isReturned(id) {
			f.packOutput(id)
		}
	}
}

// must abandons the segment. Growth nests deeply, through code
// that has no use for the error, so it travels as a panic.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// answerFor makes a call into the node's Opx. A panic on its way out is attributed to the innermost such node.
func (t *task) answerFor(call func()) {
	returned := false
	defer func() {
		if !returned && t.frame.blamed == nil {
			t.frame.blamed = t.Node
		}
	}()
	call()
	returned = true
}

// addSteps appends what the tasks grew, in the order of execution.
func (f *frame) addSteps() {
	for _, t := range f.tasks {
		if t != nil && len(t.steps) > 0 {
			f.graph.Add(t.steps)
		}
	}
}

// Input looks at the context last, since a node does its work once it has its inputs.
func (t *task) Input(i int) *tile.Tensor {
	input := t.frame.tensor(t.inputs[i], use{t.position, i})
	if t.stage != nil {
		input = t.frame.receive(t.stage, t.inputs[i], input)
	}
	must(t.frame.ctx.Err())
	return input
}

func (t *task) Release(value *tensor.Tensor) { t.frame.release(value.Bytes()) }
