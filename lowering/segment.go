package lowering

import (
	"context"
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
	Stores []*ir.Info

	// Needs are the values whose contents the next segment depends on.
	Needs []Source
	// Fallback is the operator to run before the next segment, or nil.
	Fallback *Fallback
	// Expired lists the slots that nothing reads once the next segment begins.
	Expired []int
	// Results are the graph's outputs, if this segment is the last. Those tied to state are zero.
	Results []Source
	// States has an entry for each tie.
	States    []State
	Creations []*Creation
	// Stages has the chip of each, if the program is a pipeline.
	Stages []int

	prepared *Prepared
	bytes    *int
	next     *cursor
	// pending are the values that Next describes.
	pending []int
}

// Source is a constant, or else a place in the run's list of values off the device.
type Source struct {
	Constant *tensor.Tensor
	Slot     int
	// Stored says that a segment made the value, which therefore shares no memory with an input or a weight.
	Stored bool
}

// Fallback is a node that runs between segments.
type Fallback struct {
	Node *ir.Node
	Opx  opx.HostOpx
	// Inputs has nil for an omitted one.
	Inputs []*Source
	// OutputBytes is the size of the outputs whose shapes are known beforehand, if they are new.
	OutputBytes int
	// Chip is the node's, on which its bodies are to run.
	Chip int
}

// A cursor is the start of a segment. It is immutable.
type cursor struct {
	graph    *ir.Graph
	position int
	known    table
	// resident are the values that are kept on the device.
	resident []int
	slots    int
	states   []State
	// bytes is what the segments so far hold.
	bytes int
}

// IsLast reports whether the segment ends the graph.
func (s *Segment) IsLast() bool { return s.next == nil }

// Bytes returns the memory that the program holds and does not share with those for other
// shapes. Compiling its Graph adds to it.
func (s *Segment) Bytes() int { return *s.bytes }

// Next builds the following segment, given the contents of each of the Needs, or
// a description of each output of the Fallback.
func (s *Segment) Next(ctx context.Context, learnt []*ir.Info) (*Segment, error) {
	if s.IsLast() || len(learnt) != len(s.pending) {
		return nil, errors.Errorf("no segment follows for %d values", len(learnt))
	}
	from := *s.next
	from.bytes += s.Bytes()
	return s.prepared.grow(ctx, &from, func(f *frame) {
		f.known = from.known.fork()
		for i, id := range s.pending {
			if s.Fallback != nil {
				f.slots++
			}
			if id == omitted {
				continue
			}
			k := f.value(id)
			k.info = learnt[i]
			if s.Fallback != nil {
				k.slot = f.slots
			}
			f.inherited = append(f.inherited, id)
		}
	})
}

// A growth is the building of one segment.
type growth struct {
	*Prepared
	ctx     context.Context
	budget  *budget
	graph   *tile.Graph
	segment *Segment
	root    *frame
	// inherited are the values that the previous segment left, on the device or newly off it.
	inherited []int
	// loads go first in the program, whenever they are asked for.
	loads  tile.Sequence
	slots  int
	blamed *ir.Node
	// depth counts the nodes that are growing.
	depth int
	// padded is nil unless the program is for a capacity.
	padded *paddedProgram
	// stages is nil if nothing is placed.
	stages []*stage
}

// segmentBytes is about what a segment holds besides its program.
const segmentBytes = 4 << 10

// grow builds the segment that starts at a cursor. begin tells its frame what is known there.
func (p *Prepared) grow(ctx context.Context, from *cursor, begin func(f *frame)) (segment *Segment, err error) {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	g := &growth{Prepared: p, ctx: ctx, graph: tile.NewGraph(p.options.Target), slots: from.slots, inherited: slices.Clone(from.resident)}
	g.budget = &budget{ctx: ctx, check: p.options.CheckMemory, before: from.bytes, own: new(segmentBytes), shared: p.bytes, mayKeep: p.options.Target.IsHost()}
	g.graph.SetBudget(g.budget)
	g.segment = &Segment{Graph: g.graph, prepared: p, bytes: g.budget.own, States: slices.Clone(from.states)}
	// Weights may lie in a mapped file that has since been cut short.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			segment, err = nil, g.explain(cause)
		}
		p.bytes = g.budget.shared
		<-p.turn
	}()
	f := &frame{growth: g, schedule: g.scheduleOf(from.graph), begin: from.position}
	g.root = f
	begin(f)
	stop, err := f.infer()
	if stop != nil && g.padded != nil {
		return nil, stop.Blame(errors.New("a padded program cannot be cut"))
	}
	if stop != nil && p.options.InPieces != nil {
		return nil, stop.Blame(errors.New("the program must stop here for the host, so it cannot run in micro-batches or replicas"))
	}
	if err == nil {
		err = g.checkStates()
	}
	if err != nil {
		return nil, err
	}
	g.planStages()
	g.openStates()
	f.planSweeps()
	last := g.graph.Record(func() {
		if stop == nil {
			g.finish()
		} else {
			g.stopAt(stop, from)
		}
	})
	g.graph.Add(g.loads)
	g.addStages()
	g.graph.Add(last)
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

// load lays out a value that comes from off the device.
func (f *frame) load(id int, source Source) (t *tile.Tensor) {
	home := f.homeOf(id)
	f.in(home, func() { t, _ = f.create(id, allUses) })
	if f.options.InPieces == nil {
		return f.loadInto(t, source)
	}
	return f.loadInStage(home, t, source)
}

func (f *frame) loadInto(t *tile.Tensor, source Source) *tile.Tensor {
	f.first(&tile.Scope{}, func() { f.graph.Load(t) })
	f.segment.Loads = append(f.segment.Loads, source)
	return t
}

// first puts the steps that add makes ahead of those of every node. It must not be called within add.
func (g *growth) first(scope *tile.Scope, add func()) {
	g.graph.Within(scope, func() { g.loads = append(g.loads, g.graph.Record(add)...) })
}
