package lowering

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

// A site is one input of one node, which may lie in nested bodies. It holds
// nothing of a frame, so it serves again at other sizes.
type site struct {
	route []call
	use
}

// A call is a step into a body.
type call struct {
	node, body int
}

// find returns the task of a site, or nil if it is not part of the frame.
func (f *frame) find(s site) *task {
	for _, c := range s.route {
		caller := f.task(c.node)
		if caller == nil {
			return nil
		}
		if f = caller.body(c.body); f == nil {
			return nil
		}
	}
	return f.task(s.node)
}

// A hop passes through a node, from an input to an output, or into a body.
type hop struct {
	site
	output int
}

const intoBody = -1

// A candidate is an Opx that offers to lay out some or all of a value.
type candidate struct {
	site
	path     []hop
	priority float64
	coverage int
	// hinted is set if the layout is to be that of another input of the node.
	hinted bool
}

// longestPath keeps the search from following a residual stream through a whole
// network, for each of its weights.
const longestPath = 32

type search struct {
	origin  *frame
	found   []*candidate
	visited map[visit]bool
	// followsTies is set for the layout of state.
	followsTies bool
}

type visit struct {
	task  *task
	input int
}

// candidates returns the creators of a value, best first. They are searched for only once.
func (f *frame) candidates(id int, by use) []*candidate {
	v := f.values[id]
	if found, searched := v.creators[by.onChip(f.graph.Chip())]; searched || f.options.LinearLayouts {
		return found
	}
	s := search{origin: f, visited: map[visit]bool{}, followsTies: f == f.root && f.isState(id)}
	if by == allUses {
		s.value(f, nil, id, nil)
	} else {
		s.use(f, site{use: by}, nil)
	}
	slices.SortStableFunc(s.found, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(b.coverage, a.coverage), slices.Compare(a.when(), b.when()))
	})
	if v.creators == nil {
		v.creators = map[use][]*candidate{}
	}
	v.creators[by.onChip(f.graph.Chip())] = s.found
	return s.found
}

// when orders sites by execution.
func (s site) when() []int {
	var positions []int
	for _, c := range s.route {
		positions = append(positions, c.node)
	}
	return append(positions, s.node)
}

func (s *search) value(f *frame, route []call, id int, path []hop) {
	for _, u := range f.values[id].uses {
		s.use(f, site{route, u}, path)
	}
	if s.followsTies && len(route) == 0 && len(path) > 0 {
		// An output is the next run's input. So an optimiser's moments, which lead to a new weight, lie as the weight does.
		for _, state := range f.segment.States {
			if f.outputs[state.Output] == id {
				s.value(f, nil, f.inputs[state.Input], path)
			}
		}
	}
	if len(route) == 0 || !f.values[id].isOutput {
		return
	}
	// The value leaves a body, so the search resumes after the call that it came in by.
	outer, entered := route[:len(route)-1], route[len(route)-1]
	caller := s.origin.find(site{outer, use{node: entered.node}})
	for i, output := range f.outputs {
		if output != id {
			continue
		}
		if k := caller.opx.(opx.Delegator).NodeOutput(&caller.context, entered.body, i); k >= 0 && caller.outputs[k] != omitted {
			s.value(caller.frame, outer, caller.outputs[k], path)
		}
	}
}

func (s *search) use(f *frame, at site, path []hop) {
	t := f.task(at.node)
	if t == nil || t.opx == nil || t.isElsewhere() || len(path) > longestPath || s.visited[visit{t, at.input}] {
		return
	}
	s.visited[visit{t, at.input}] = true
	var kind opx.CreatorType
	t.answerFor(func() { kind = t.opx.CreatorType(&t.context, at.input) })
	if _, hinted := t.hint(at.input); hinted || kind&opx.CanCreate != 0 {
		s.offer(t, &candidate{site: at, path: path, hinted: kind&opx.CanCreate == 0})
	}
	// Each branch gets a path of its own, so that none inherits the steps of another.
	path = slices.Clip(path)
	if kind&opx.CanDelegate != 0 {
		s.delegate(t, at, append(path, hop{at, intoBody}))
	}
	for output, id := range t.outputs {
		if kind&opx.CanUnwind != 0 && id != omitted {
			s.value(f, at.route, id, append(path, hop{at, output}))
		}
	}
}

func (s *search) delegate(t *task, at site, path []hop) {
	for index := range t.bodyCount() {
		input := t.opx.(opx.Delegator).BodyInput(&t.context, index, at.input)
		if body := t.body(index); input >= 0 && body != nil {
			s.value(body, append(slices.Clip(at.route), call{at.node, index}), body.inputs[input], path)
		}
	}
}

// offer measures a candidate by unwinding a stand-in for its layout.
func (s *search) offer(t *task, c *candidate) {
	t.answerFor(func() { c.priority = t.opx.CreatePriority(&t.context, c.input) })
	layout, ok := s.origin.unwind(c, tile.RowMajor(t.context.InType(c.input), t.context.InShape(c.input)...))
	// An empty value keeps its candidates for the shapes to come.
	if ok && (layout.Coverage() > 0 || layout.Len() == 0) {
		c.coverage = layout.Coverage()
		s.found = append(s.found, c)
	}
}

// unwind takes a layout for a candidate's input back along its path.
func (f *frame) unwind(c *candidate, layout *tile.Tensor) (*tile.Tensor, bool) {
	for _, h := range slices.Backward(c.path) {
		if h.output == intoBody {
			continue
		}
		t := f.find(h.site)
		if t == nil || !slices.Equal(layout.Shape(), t.context.OutShape(h.output)) {
			return nil, false
		}
		var ok bool
		t.answerFor(func() { layout, ok = t.opx.Unwind(&t.context, h.output, layout, h.input) })
		if !ok {
			return nil, false
		}
	}
	return layout, true
}

// hint returns the input whose layout another of the same shape is to take.
func (t *task) hint(input int) (from int, ok bool) {
	from, ok = t.LayoutFrom[input]
	return from, ok && t.context.HasIn(from) && t.context.InInfo[from].Shape.Equal(t.context.InInfo[input].Shape)
}
