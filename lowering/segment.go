package lowering

import (
	"context"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Segment is the part of a run from one cut to the next.
//
// A run keeps a list of values off the device. It starts as the graph's inputs, and each
// segment appends what it stores and then the outputs of its fallback operator.
type Segment struct {
	// Graph has a Load for each of Loads, and a Store for each of Stores.
	Graph  *tile.Graph
	Loads  []Source
	Stores []tensor.DType

	// Needs are the values whose contents the next segment depends on.
	Needs []Source
	// Fallback is the operator to run before the next segment, or nil.
	Fallback *Fallback
	// Results are the graph's outputs, if this segment is the last. Those tied to state are zero.
	Results []Source
	// States has an entry for each tie.
	States    []State
	Creations []*Creation

	prepared *Prepared
	next     *cursor
	// pending are the values that Next describes.
	pending []int
}

// Source is a constant, or else a place in the run's list of values off the device.
type Source struct {
	Constant *tensor.Tensor
	Slot     int
}

// Fallback is a node that runs between segments.
type Fallback struct {
	Node *ir.Node
	Opx  opx.HostOpx
	// Inputs has nil for an omitted one.
	Inputs []*Source
}

// A cursor is the start of a segment. It is immutable.
type cursor struct {
	graph    *ir.Graph
	position int
	live     map[int]known
	slots    int
	states   []State
}

// IsLast reports whether the segment ends the graph.
func (s *Segment) IsLast() bool { return s.next == nil }

// Next builds the following segment, given the contents of each of the Needs, or
// a description of each output of the Fallback. It counts as a use of the [Prepared].
func (s *Segment) Next(ctx context.Context, learnt []*ir.Info) (*Segment, error) {
	if s.IsLast() || len(learnt) != len(s.pending) {
		return nil, errors.Errorf("no segment follows for %d values", len(learnt))
	}
	c := *s.next
	c.live = maps.Clone(c.live)
	for i, id := range s.pending {
		k := c.live[id]
		k.info = learnt[i]
		if s.Fallback != nil {
			c.slots++
			k.slot = c.slots
		}
		if id != omitted {
			c.live[id] = k
		}
	}
	return s.prepared.grow(ctx, &c)
}

// A growth is the building of one segment.
type growth struct {
	*Prepared
	ctx     context.Context
	graph   *tile.Graph
	segment *Segment
	root    *frame
	// loads go first in the program, whenever they are asked for.
	loads  tile.Sequence
	slots  int
	blamed *ir.Node
	// depth counts the nodes that are growing.
	depth int
}

func (p *Prepared) grow(ctx context.Context, from *cursor) (segment *Segment, err error) {
	g := &growth{Prepared: p, ctx: ctx, graph: tile.NewGraph(p.options.Target), slots: from.slots}
	g.segment = &Segment{Graph: g.graph, prepared: p, States: slices.Clone(from.states)}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			segment, err = nil, g.explain(cause)
		}
	}()
	f := g.newFrame(p.scheduleOf(from.graph), from.position)
	g.root = f
	for id, k := range from.live {
		f.known[id] = k
	}
	stop, err := f.infer()
	if err == nil {
		err = g.checkStates()
	}
	if err != nil {
		return nil, err
	}
	g.openStates()
	ending := g.graph.Record(func() { g.finish(from.graph, stop) })
	g.graph.Add(g.loads)
	f.addSteps()
	g.graph.Add(ending)
	return g.segment, nil
}

func (g *growth) explain(cause any) error {
	err, deliberate := cause.(error)
	if _, crashed := cause.(runtime.Error); crashed || !deliberate {
		err = errors.Errorf("panic: %v", cause)
	}
	if g.blamed == nil || err == g.ctx.Err() {
		return err
	}
	return g.blamed.Blame(err)
}

// finish demands what the segment is for: the outputs that it computes, and whatever outlives it.
func (g *growth) finish(graph *ir.Graph, stop *cut) {
	f, s := g.root, g.segment
	for i, id := range f.outputs {
		if f.known[id].info == nil || g.isTiedOutput(i) {
			if stop == nil {
				s.Results = append(s.Results, Source{})
			}
			continue
		}
		source := g.offDevice(id)
		if stop == nil {
			s.Results = append(s.Results, source)
		}
	}
	if stop == nil {
		g.commitStates()
		return
	}
	resume := stop.position
	if stop.fallback != nil {
		s.Fallback, s.pending, resume = g.fallback(stop), stop.outputs, resume+1
	}
	for _, input := range stop.needs {
		s.Needs, s.pending = append(s.Needs, g.offDevice(stop.inputs[input])), append(s.pending, stop.inputs[input])
	}
	s.next = &cursor{graph: graph, position: resume, live: g.keep(resume), slots: g.slots, states: s.States}
}

func (g *growth) fallback(stop *cut) *Fallback {
	step := &Fallback{Node: stop.Node, Opx: stop.fallback, Inputs: make([]*Source, len(stop.inputs))}
	for i, id := range stop.inputs {
		if id != omitted {
			step.Inputs[i] = new(g.offDevice(id))
		}
	}
	return step
}

// offDevice returns where the run finds a value between segments, storing it if need be.
func (g *growth) offDevice(id int) Source {
	k := &g.root.known[id]
	if k.info.Const != nil {
		return Source{Constant: k.info.Const}
	}
	if k.slot == 0 {
		g.graph.Store(g.root.tensor(id, allUses))
		g.segment.Stores = append(g.segment.Stores, k.info.DType)
		g.slots++
		k.slot = g.slots
	}
	return Source{Slot: k.slot - 1}
}

// keep returns the values that later segments need, and leaves on the device those that are there.
func (g *growth) keep(resume int) map[int]known {
	f, live := g.root, map[int]known{}
	for id, v := range f.values {
		k, read := f.known[id], v.lastUse() >= resume || g.isTied(id)
		if k.info == nil || v.IsConstant() || !read && !v.isOutput {
			continue
		}
		// On the host, loading a value again is free. State must stay where it is updated.
		reloads := k.slot > 0 && (k.tensor == nil || g.options.Target.IsHost() && !g.isState(id))
		if !read || reloads || k.info.Const != nil || slices.Contains(g.segment.pending, id) && !g.isTied(id) {
			k.tensor = nil
		} else {
			k.tensor = f.tensor(id, allUses)
			g.graph.Keep(k.tensor)
		}
		live[id] = k
	}
	return live
}

// load lays out a value that comes from off the device.
func (f *frame) load(id int, source Source) *tile.Tensor {
	t, _ := f.create(id, allUses)
	f.graph.Within(&tile.Scope{}, func() {
		f.loads = append(f.loads, f.graph.Record(func() { f.graph.Load(t) })...)
	})
	f.segment.Loads = append(f.segment.Loads, source)
	return t
}
